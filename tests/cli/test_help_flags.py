"""The display of flags in `--help`."""

import pytest


@pytest.mark.parametrize("command", [[], ["select"], ["compare"], ["predict"], ["reproduce"]])
def test_help_omits_type_of_boolean_flag(run_cli, command):
    code, out, _ = run_cli(*command, "--help")
    assert code == 0 and "--help" in out and "bool" not in out.lower()
