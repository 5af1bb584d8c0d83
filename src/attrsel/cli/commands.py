"""The commands, with flags generated from the fields of their configuration classes."""

import glob
from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand, TyperGroup

import attrsel
from attrsel.config import (
    CompareConfig,
    Config2010,
    Config2014,
    RankConfig,
    SelectConfig,
    TableConfig,
)
from attrsel.io.options import ReadOptions
from attrsel.utils.exceptions import InputError, format_flag, get_choice
from attrsel.utils.options import SECTIONS, OptionField, Options

Command = Callable[..., None]

_PAPER_CONFIGS: dict[str, type[Options]] = {"2010": Config2010, "2014": Config2014}
_DATA_HELP = "A CSV, Excel, ODS, Parquet or ARFF file, - for standard input, or example:NAME."
Data = Annotated[str, Argument(metavar="DATA", help=_DATA_HELP)]
_OutputOption = partial(Option, rich_help_panel="Output")
Json = Annotated[bool, _OutputOption("--json", help="Print JSON in place of the summary.")]
Verbose = Annotated[bool, _OutputOption("--verbose", help="Print the report's text and tables.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model.attrsel, or its directory.")]
Coverage = Annotated[
    float, Option(metavar="SHARE", help="The fraction of rows that intervals cover.")
]
Overwrite = Annotated[bool, _OutputOption("--overwrite", help="Replace that file.")]


def _clear_flag_metavars(parameters: list[Any]) -> list[Any]:
    """Show boolean flags in `--help` by name alone, without Typer's <bool>."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class PlainCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _clear_flag_metavars(super().get_params(ctx))


class PlainGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _clear_flag_metavars(super().get_params(ctx))


app = typer.Typer(
    cls=PlainGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def register_command(
    *configs: type[Options], name: str | None = None
) -> Callable[[Command], Command]:
    """Add a command to `app`, with the fields of `configs` as flags that fill its `**options`."""
    by_name = {field.name: field for config in configs for field in config.get_option_fields()}
    fields = [field for field in by_name.values() if field.spec.is_flag]
    fields.sort(key=lambda field: SECTIONS.index(field.spec.section))

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run_command(**options: Any) -> None:
            for field in fields:
                if field.is_mapping:
                    options[field.name] = field.parse_mapping(options[field.name])
            command(**options)

        declared = signature(command).parameters.values()
        parameters = [item for item in declared if item.kind == Parameter.POSITIONAL_OR_KEYWORD]
        parameters += map(_build_parameter, fields)
        parameters += [item for item in declared if item.kind == Parameter.KEYWORD_ONLY]
        run_command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {item.name: item.annotation for item in parameters}
        return app.command(name, cls=PlainCommand)(run_command)

    return decorate


def _build_parameter(field: OptionField) -> Parameter:
    """Convert `field` to a Typer parameter."""
    spec = field.spec
    flag = format_flag(field.name)
    default = field.default
    help_text = spec.help
    value_type: Any
    if field.annotation is bool:
        value_type = bool
        if default:
            flag += "/" + format_flag(f"no_{field.name}")
    elif field.is_repeatable:
        value_type = list[str] | None
        default = None
        accepts_commas = spec.is_list and spec.metavar == "COL"
        help_text += " Repeat for more, or write A,B." if accepts_commas else " Repeat for more."
    else:
        value_type = field.scalar_type | None
    option = Option(flag, metavar=spec.metavar, help=help_text, rich_help_panel=spec.section)
    annotation = Annotated[value_type, option]
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print("attrsel", attrsel.__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find which attributes of a table a neural network needs, and what is lost otherwise."""


@register_command(SelectConfig)
def select(data: Data, *, json: Json = False, verbose: Verbose = False, **options: Any) -> None:
    """Choose attributes, and measure on unseen rows what is lost without the rest."""
    from attrsel.cli.output import run_study
    from attrsel.io.read import get_table_name
    from attrsel.report.workers import start_figure_workers
    from attrsel.utils.parallel import resolve_n_jobs

    with start_figure_workers(resolve_n_jobs(options["n_jobs"])):
        study = partial(attrsel.select, data)
        run_study("Selecting", study, get_table_name(data), json, verbose, **options)


@register_command(RankConfig)
def rank(data: Data, *, json: Json = False, **options: Any) -> None:
    """Rank the attributes on all rows, with no estimate of accuracy."""
    from attrsel.cli.output import print_result, show_progress

    with show_progress("Ranking"):
        result = attrsel.rank(data, **options)
    print_result(result, json)


@register_command(CompareConfig)
def compare(
    data: Annotated[list[str], Argument(metavar="DATA...", help=_DATA_HELP)],
    *,
    json: Json = False,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Compare methods on shared folds, over one or more tables."""
    from attrsel.cli.output import run_study
    from attrsel.io.read import get_table_name

    data = [match for pattern in data for match in _expand_glob(pattern)]
    stem = get_table_name(data[0]) if len(data) == 1 else "comparison"
    run_study("Comparing", partial(attrsel.compare, data), stem, json, verbose, **options)


def _expand_glob(pattern: str) -> list[str]:
    """Expand a pattern such as *.arff, which Windows shells pass on unexpanded."""
    if Path(pattern).exists():
        return [pattern]
    return sorted(glob.glob(pattern)) or [pattern]  # noqa: PTH207 (Path.glob must be relative.)


@register_command(ReadOptions)
def predict(
    model: ModelPath,
    data: Data,
    *,
    coverage: Coverage = 0.8,
    total: Annotated[
        bool, Option("--total", help="Print the rows' total, and add it to a workbook.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Add contributions.")] = False,
    training: Annotated[
        str | None, Option(metavar="FILE", help="The training table, to name similar rows.")
    ] = None,
    out: Annotated[
        Path | None, _OutputOption(metavar="FILE", help="Write the predictions here.")
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Predict new rows with a saved model, as CSV on standard output or to --out.

    Rows that hold the target are compared with the study, to say whether to train again.
    """
    from attrsel.cli import output, predictions
    from attrsel.report.estimates import list_notes, save_predictions
    from attrsel.utils.files import check_not_exists, check_not_inputs, get_input_paths

    suffix = "csv"
    if out is not None:
        inputs = get_input_paths([data, training, model, model / "model.attrsel"])
        check_not_inputs([out], inputs)
        if not overwrite:
            check_not_exists(out)
        suffix = out.suffix.removeprefix(".").lower()
    format = None if json else suffix  # JSON needs the values, not formatted strings.
    loaded = attrsel.load_model(model)
    options |= {"coverage": coverage, "total": total, "explain": explain, "training": training}
    estimates = loaded.estimate(data, format=format, **options)
    for note in list_notes(estimates):
        output.print_message(note)
    if out is not None:
        save_predictions(estimates, out, overwrite, loaded, coverage)
        output.print_message(f"Saved in {out}")
    if total:
        predictions.print_total(estimates, json, loaded, coverage)
    elif json or out is None:
        predictions.print_predictions(estimates, json)


@register_command(ReadOptions)
def export(
    model: ModelPath,
    *,
    out: Annotated[Path, _OutputOption(metavar="FILE", help="An .xlsx or .onnx file to write.")],
    rows: Annotated[
        str | None, Option(metavar="DATA", help="Cases that fill in the workbook.")
    ] = None,
    coverage: Coverage = 0.8,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Write the formula as an Excel calculator, or the full model as an ONNX file."""
    from attrsel.cli.output import print_message
    from attrsel.model.export import export_model
    from attrsel.report.model_scores import describe_formula_scores
    from attrsel.utils.files import check_not_inputs

    check_not_inputs([out], [model, model / "model.attrsel"])
    loaded = attrsel.load_model(model)
    read_options = ReadOptions.from_call(loaded.export, **options)
    for note in export_model(loaded, out, rows, read_options, coverage, overwrite):
        print_message(note)
    if out.suffix.lower() == ".xlsx" and loaded.held_out is not None:
        print_message(str(describe_formula_scores(loaded.held_out)))
    print_message(f"Saved in {out}")


@register_command(TableConfig)
def inspect(data: Data, *, json: Json = False, **options: Any) -> None:
    """Show how each column is read, and what screening would exclude."""
    from attrsel.cli.output import print_result

    print_result(attrsel.inspect(data, **options), json)


@register_command(Config2010, Config2014)
def reproduce(
    paper: Annotated[str, Argument(metavar="2010|2014", help="The paper's year.")],
    *,
    json: Json = False,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Run one of the two papers' experiments, beside its printed figures."""
    from attrsel.cli.output import run_study

    config_class = get_choice(_PAPER_CONFIGS, paper, "paper")
    applicable = {field.name for field in config_class.get_option_fields()}
    for name in options.keys() - applicable:
        if options.pop(name):
            raise InputError(f"{format_flag(name)} does not apply to the paper of {paper}.")
    study = getattr(attrsel, f"reproduce_{paper}")
    run_study("Reproducing", study, f"paper-{paper}", json, verbose, **options)


@register_command(name="app")
def serve_app(
    data: Annotated[
        str | None, Argument(metavar="[FILE]", help="A table to open, or example:NAME.")
    ] = None,
    *,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port; 0 picks a free one.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the app in the default browser.")] = True,
    directory: Annotated[
        Path | None,
        Option(metavar="DIR", help="Save tables and studies here. Default: your data directory."),
    ] = None,
    idle_timeout: Annotated[
        float | None, Option(metavar="MINUTES", min=0, help="Stop after this long without use.")
    ] = None,
) -> None:
    """Open a local web app, to go from a spreadsheet to a decision without commands."""
    from attrsel.app.server import run_app

    run_app(data, port, directory, idle_timeout, browser)


@register_command()
def methods(
    method: Annotated[
        str | None, Argument(metavar="[NAME]", help="Show this method's parameters.")
    ] = None,
) -> None:
    """List the selection methods, or one method's parameters."""
    from attrsel.selectors.registry import METHODS, format_method, parse_method
    from attrsel.utils.options import format_parameter, get_text_parameters

    if method is None:
        for name, selector in METHODS.items():
            print(f"{name:<26}{selector.description}")
        return
    selector = parse_method(method)
    print(f"{format_method(selector)}: {selector.description}.")
    if parameters := get_text_parameters(selector):
        print("Set a parameter as in --method NAME:PARAMETER=VALUE. These are its values:")
        for name, value in parameters.items():
            print(f"  {name}={format_parameter(value)}")
