"""Exports, and the verdict on training again: python -m benchmarks.export [files] [monitoring]"""

import os
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from joblib import Parallel, delayed

import attrsel
from attrsel.io.options import ReadOptions
from attrsel.model.prediction import PredictionBatch
from benchmarks.accuracy import EFFORT, read_effort_table
from benchmarks.measure import measure_command, run_parts
from benchmarks.roles import read_roles
from benchmarks.suite import IDENTIFIERS, get_path, list_tables

MAX_HALF_ROWS = 1000
BATCH_SIZES = (20, 100)
N_BATCHES = 10
SHIFT_IN_MEAN_ERRORS = 1.0
SHUFFLED_FRACTION = 0.3


def _build_feed(model, path):
    """Return the graph's inputs, with labels as the file spells them, and the parsed table."""
    rows = PredictionBatch(model, path, ReadOptions()).rows
    feed = {}
    for attribute, values in zip(model.attributes, rows.values.T, strict=True):
        if attribute.levels:
            cells = rows.table.get_original_cells([attribute.name], "text")[attribute.name]
            values = cells.astype(object).fillna("").map(str).to_numpy(object)
        feed[attribute.name] = np.ascontiguousarray(values[:, None])
    return feed, rows.table.frame


def _measure_files(path, target, directory):
    model = attrsel.select(path, target).model
    model.save(model_path := directory / f"{path.stem}.attrsel")
    record = {"table": path.stem}
    for title, name, *options in (
        (".onnx", "a.onnx"),
        (".xlsx", "a.xlsx"),
        ("--rows", "a.xlsx", "--rows", path),
    ):
        arguments = "export", model_path, "--out", directory / name, "--overwrite", *options
        record[f"{title} seconds"] = min(measure_command(*arguments).seconds for _ in range(2))

    session = onnxruntime.InferenceSession(directory / "a.onnx")
    feed, frame = _build_feed(model, path)
    expected = model.predict_proba(path) if model.target.levels else model.predict(path)
    errors = np.abs(session.run(None, feed)[-1] - expected)
    record["error"] = np.max(errors / np.maximum(np.abs(expected), np.median(np.abs(expected))))
    first_feed, first_row = {name: cells[:1] for name, cells in feed.items()}, frame.head(1)
    ours, theirs = (
        np.median(timeit.repeat(call, number=1, repeat=50))
        for call in (lambda: session.run(None, first_feed), lambda: model.predict(first_row))
    )
    return record | {"rows": len(frame), "ms for a row": 1000 * ours, "ratio": theirs / ours}


def report_files():
    roles = read_roles(Path(os.environ["ATTRSEL_DATA"]))
    with tempfile.TemporaryDirectory() as directory:
        records = [_measure_files(path, target, Path(directory)) for path, target, _ in roles]
    table = pd.DataFrame(records).set_index("table")
    print(pd.concat([table, table.agg(["min", "median", "max"])]).to_string(float_format="%.3g"))


def _make_outcomes(model, rows, rng):
    """Return the outcomes of `rows` under each change, by its name."""
    actual = rows[model.target.name].to_numpy()
    if model.target.levels:
        is_shuffled = rng.random(len(rows)) < SHUFFLED_FRACTION
        return {"none": actual, "shuffled": np.where(is_shuffled, rng.permutation(actual), actual)}
    transform, predicted = model.errors.transform, model.predict(rows)
    errors = transform.compute_errors(actual, predicted)
    shift = SHIFT_IN_MEAN_ERRORS * np.abs(errors).mean()
    changed = {"doubled": 2 * errors, "shifted": errors + shift}
    return {"none": actual} | {k: transform.add_errors(predicted, e) for k, e in changed.items()}


def _count_verdicts(source):
    """Train on half of a table. Return records for batches of the rest, and coverages."""
    warnings.simplefilter("ignore")
    if source in EFFORT:
        table, target = read_effort_table(source)
    else:
        table = attrsel.read_table(source).drop(columns=IDENTIFIERS, errors="ignore")
        target = table.columns[-1]
    table = table.dropna(subset=target).sample(frac=1, random_state=0)[: 2 * MAX_HALF_ROWS]
    training, new = table[: len(table) // 2], table[len(table) // 2 :]
    model = attrsel.select(training, target, n_jobs=1).model
    rng, records = np.random.default_rng(0), []
    for change, outcomes in _make_outcomes(model, new, rng).items():
        for size in filter(len(new).__ge__, BATCH_SIZES):
            for _ in range(N_BATCHES):
                rows = new.assign(**{target: outcomes}).sample(size, random_state=rng)
                monitoring = model.estimate(rows).attrs["monitoring"]
                verdict = "retrain" if monitoring["retrain"] else monitoring["verdict"]
                records.append((bool(model.target.levels), change, size, verdict))
    if model.target.levels:
        return records, None
    bounds = model.formula.predict_interval(new), model.predict_interval(new)
    return records, [new[target].between(*pair.T).mean() for pair in bounds]


def report_monitoring():
    sources = [*EFFORT, *map(get_path, list_tables())]
    results = Parallel(-1)(map(delayed(_count_verdicts), sources))
    keys = ["classes", "change", "rows"]
    table = pd.DataFrame([row for rows, _ in results for row in rows], columns=[*keys, "verdict"])
    print(table.groupby(keys)["verdict"].value_counts(normalize=True).unstack().round(3))
    coverages = [coverage for _, coverage in results if coverage]
    print(pd.DataFrame(coverages, columns=["formula", "model"]).describe().round(3))


if __name__ == "__main__":
    run_parts(files=report_files, monitoring=report_monitoring)
