"""Write and read the model's zip archive."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from attrsel import __version__
from attrsel.data.schema import count_levels
from attrsel.intervals.error_model import IntervalCovariates
from attrsel.intervals.forecast import DEFAULT_COVERAGE
from attrsel.model.base import BaseModel
from attrsel.model.serialization.conversion import ModelT, dump_model, restore_model
from attrsel.model.serialization.format_1 import migrate_model
from attrsel.model.serialization.schema import FORMAT_NAME, FORMAT_VERSION, StoredModel
from attrsel.utils.exceptions import InputError
from attrsel.utils.files import write_atomically

MAX_UNPACKED_BYTES = 1_000_000_000  # far above any model's size; guards against zip bombs
READABLE_VERSIONS = (1, 6, FORMAT_VERSION)  # Only development versions wrote formats 2 to 5.


def write_model(model: BaseModel, path: Path) -> None:
    arrays: dict[str, bytes] = {}

    def add_array(array: np.ndarray) -> str:
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = buffer.getvalue()
        return name

    document = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "attrsel": __version__}
    document["model"] = msgspec.to_builtins(dump_model(model), enc_hook=add_array)
    entries = {"model.json": json.dumps(document, indent=1).encode(), **arrays}
    with write_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in entries.items():
            # A bare ZipInfo has a fixed timestamp, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: Path, model_class: type[ModelT]) -> ModelT:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
            document = json.loads(archive.read("model.json"))
            if document["format"] != FORMAT_NAME:
                raise ValueError(f"its format is {document['format']!r}, not {FORMAT_NAME!r}")
            version = document["version"]
            if version in READABLE_VERSIONS:
                model = restore_model(_decode_model(document, archive), model_class)
                _check_consistency(model)
                return model
            is_newer = version > FORMAT_VERSION
    # Corruption can raise nearly any exception of zipfile, zlib, json or NumPy.
    except Exception as error:
        raise InputError(
            f"{path} is damaged or is not an attrsel model ({error}). Make it again with select."
        ) from error
    if is_newer:
        raise InputError(
            f"{path} has format version {version}, which is newer than attrsel {__version__} "
            "can read. Upgrade attrsel."
        )
    raise InputError(
        f"{path} has format version {version}, which no release of attrsel wrote; the readable "
        f"versions are {', '.join(map(str, READABLE_VERSIONS))}. Run select again."
    )


def _decode_model(document: dict[str, Any], archive: zipfile.ZipFile) -> StoredModel:
    def read_array(name: str) -> np.ndarray:
        return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)

    fields = document["model"]
    if document["version"] == 1:
        return migrate_model(fields, read_array)
    return msgspec.convert(fields, StoredModel, dec_hook=lambda _, name: read_array(name))


def _check_consistency(model: BaseModel) -> None:
    """Predict three rows, so that a corrupt model fails on loading and not on first use."""
    rows = np.stack(model.ranges)
    outputs = model.predict_values(rows)
    if model.errors is not None:
        optional = np.zeros((len(rows), len(model.errors.optional_attributes)))
        ones = np.ones(rows.shape)
        n_levels = count_levels(model.attributes)
        covariates = IntervalCovariates(rows, n_levels, ones > 0, ones, optional, optional > 0)
        forecast = model.errors.build_forecast(outputs, covariates)
        outputs = forecast.compute_interval(DEFAULT_COVERAGE)
    n_outputs = len(model.classes_) if model.errors is None else 2
    if rows.shape[1:] != (len(model.attributes),) or outputs.shape[1:] != (n_outputs,):
        raise ValueError("its array shapes are inconsistent")
    if len(model.decision_weights) not in (0, len(model.classes_)):
        raise ValueError("it does not have one decision weight for each class")
    if not np.isfinite(outputs).all():
        raise ValueError("its predictions are not finite")
