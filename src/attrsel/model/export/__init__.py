"""Export a model as an Excel calculator or an ONNX file."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from attrsel.io.options import ReadOptions
from attrsel.model.base import BaseModel
from attrsel.model.formula import check_formula_record
from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.files import (
    check_not_exists,
    check_not_inputs,
    get_input_paths,
    write_atomically,
)


def export_model(
    model: BaseModel, path: Path, rows: Any, options: ReadOptions, coverage: float, overwrite: bool
) -> list[str]:
    """Do as `Model.export`, and return the notes on `rows`."""
    suffix = path.suffix.lower()
    if suffix not in (".xlsx", ".onnx"):
        raise InputError(f"Cannot export to {path}: its suffix must be .xlsx or .onnx.")
    if model.has_external_estimator:
        raise InputError(
            "This model is your own estimator, whose code attrsel cannot translate. Convert it "
            "with a tool for its library, or run select with the default learner and "
            f"{format_option('only')}."
        )
    check_not_inputs([path], get_input_paths([rows]))
    if not overwrite:
        check_not_exists(path)

    notes: list[str] = []
    if suffix == ".onnx":
        _check_onnx_export(model, rows)
        from attrsel.model.export.onnx.model import build_onnx_file

        contents = build_onnx_file(model)
    else:
        check_formula_record(model)
        from attrsel.model.export.calculator.workbook import build_workbook

        contents, notes = build_workbook(model, rows, options, coverage)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(contents)
    return notes


def _check_onnx_export(model: BaseModel, rows: Any) -> None:
    if rows is not None:
        raise InputError(f"{format_option('rows')} fills in a workbook; an ONNX file has no rows.")
    if model.ensemble is None:
        raise InputError(
            "Only the learners 'ensemble' and 'network' can be exported to ONNX, because the "
            f"others have no stored form. Choose one as {format_option('learner')}, or export "
            "the formula to .xlsx."
        )
    if find_spec("onnx") is None:
        raise InputError("Exporting to ONNX needs attrsel's extra 'onnx'. Run: pip install onnx")
