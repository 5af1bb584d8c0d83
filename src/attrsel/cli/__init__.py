"""The command line. Each command imports its dependencies lazily, so that `--help` is fast."""

import atexit
import gc
import os
import sys

from attrsel.utils.exceptions import MEMORY_MESSAGE, InputError, describe_os_error, use_cli_names

BAD_INPUT_STATUS = 2
GUI_IDLE_MINUTES = 8 * 60
# Loading the libraries and kernels allocates about half as many objects, which live until exit.
GC_THRESHOLD = 2_000_000


def main(arguments: list[str] | None = None) -> None:
    """Run a command. If `arguments` is None, read `sys.argv` and configure the whole process."""
    if arguments is None:
        _configure_process()
    from attrsel.cli.commands import app

    try:
        with use_cli_names():
            try:
                # On Windows, Click would expand *, ~ and %NAME% in the names of columns too.
                app(arguments, prog_name="attrsel", windows_expand_args=False)
            finally:
                if sys.stdout is not None:
                    sys.stdout.flush()
    except InputError as error:
        _print_error_and_exit(str(error))
    except MemoryError:
        _print_error_and_exit(MEMORY_MESSAGE)
    except OSError as error:
        if arguments is None:  # Python would flush the buffer again at exit, and fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):  # The reader, such as head, has exited.
            sys.exit(1)
        _print_error_and_exit(describe_os_error(error, "the output"))


def launch_app() -> None:
    """Run `attrsel app` from an icon. With no terminal to close, it stops when idle."""
    sys.argv[1:1] = ["app", "--idle-timeout", str(GUI_IDLE_MINUTES)]
    main()


def _configure_process() -> None:
    # attrsel's thread pool uses every core, so BLAS threads would only delay the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Garbage collection during imports and at exit would add up to 25% to a short command.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)


def _print_error_and_exit(message: str) -> None:
    from attrsel.report.text import escape_controls

    print("Error:", escape_controls(message), file=sys.stderr)
    sys.exit(BAD_INPUT_STATUS)
