"""Shell quoting in messages."""

import shlex

from attrsel.utils import exceptions

ARGUMENTS = ["attrsel", r"C:\my data\a.csv", "a,b", "Cost $", "it's", "--keep"]


def test_format_command_quotes_for_platform(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert shlex.split(exceptions.format_command(ARGUMENTS)) == ARGUMENTS
    monkeypatch.setattr("sys.platform", "win32")
    expected = r"""attrsel "C:\my data\a.csv" "a,b" 'Cost $' "it's" --keep"""
    assert exceptions.format_command(ARGUMENTS) == expected
