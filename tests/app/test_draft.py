import pytest

from attrsel import InputError
from attrsel.app.draft import Draft, list_form_fields
from attrsel.app.workspace import Workspace
from attrsel.config import CompareConfig, SelectConfig

COLUMNS = {"a", "b", "c, d", "y"}


def test_roles_and_options_become_keywords():
    draft = Draft(source="t.csv", options={"folds": "3", "screen": "true", "bundle": "both=a, b"})
    for column, role in ("a", "identifier"), ("c, d", "ignore"), ("b", "baseline"), ("x", "time"):
        draft.set_role(column, role)
    draft.apply_suggestion("missing", "-1")
    draft.apply_suggestion("missing", "?")
    draft.apply_suggestion("independent", True)
    common = {"folds": 3, "missing": ["-1", "?"], "independent": True}
    expected = {"ignore": ["a", "c, d"], "baseline": ["b"], "bundle": {"both": ["a", "b"]}}
    assert draft.build_keywords(SelectConfig, COLUMNS) == common | expected
    assert draft.build_keywords(CompareConfig, COLUMNS) == common | {"ignore": ["a", "c, d", "b"]}


def test_unique_role_returns_to_previous_column():
    draft = Draft(source="t.csv")
    draft.set_role("y", "target")
    draft.set_role("a", "target")
    assert draft.get_roles(COLUMNS) == {"a": "target"}
    draft.set_role("a", "weight")
    assert draft.get_roles(COLUMNS) == {"y": "target", "a": "weight"}
    with pytest.raises(InputError, match="no choice 'owner'"):
        draft.set_role("a", "owner")


def test_form_cannot_set_paths_or_hosts():
    draft = Draft(source="t.csv", options={"out": "x", "scheduler": "x", "overwrite": "true"})
    assert draft.build_keywords(SelectConfig, COLUMNS) == {}
    assert {"keep", "costs", "decimal"} < {field.name for field in list_form_fields(SelectConfig)}


def test_new_version_of_file_inherits_only_roles(tmp_path):
    workspace, path = Workspace(tmp_path / "app"), tmp_path / "t.csv"
    path.write_text("a,y\n1,2\n")
    first_id = workspace.add_file(path, path.name)
    with workspace.update_draft(first_id) as draft:
        draft.set_role("a", "ignore")
        draft.set_option("decimal", ",")
    assert workspace.add_file(path, path.name) == first_id
    path.write_text("a,y\n1,3\n")
    second = workspace.load_draft(workspace.add_file(path, path.name))
    assert (second.roles, second.options) == ({"a": "ignore"}, {})
    assert workspace.load_draft(first_id) == draft
