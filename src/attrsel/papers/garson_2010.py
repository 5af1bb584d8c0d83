"""Papatheocharous and Andreou (2010): backward elimination by Garson's algorithm, as published.

For each split and each input count p, from all inputs down to half, networks of every hidden size
from p to 2p are trained from several starts. The best network loses its least salient input.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from attrsel.config import Config2010
from attrsel.data.conversion import to_values
from attrsel.data.dataset import Dataset
from attrsel.data.schema import Attribute, find_column
from attrsel.evaluation.runner import Runner
from attrsel.io.options import ReadOptions
from attrsel.io.read import load_attributes
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.networks import NetworkBatch
from attrsel.learners.mlp.saliency import compute_saliency
from attrsel.learners.mlp.training import TrainingConfig, TrainingResult, train_networks
from attrsel.metrics.scores import PRED_LEVEL, compute_relative_errors
from attrsel.model_selection.splits import Split
from attrsel.report.sections import papers as sections
from attrsel.results import reproductions as records
from attrsel.studies.records import build_run_record
from attrsel.studies.saving import run_and_save
from attrsel.utils.exceptions import InputError
from attrsel.utils.options import expand_config
from attrsel.utils.parallel import resolve_n_jobs
from attrsel.utils.randomness import RandomStream, create_rng

N_SPLITS = 10
N_STARTS = 10
MATLAB_DEFAULTS = TrainingConfig(max_iter=1000, tol=0.0, n_iter_no_change=6)
WEIGHT_DECAY = 0.0
MIN_PROJECTS = 20  # so that each fifth has a few rows
SELECTION_SETS = "test", "validation"  # The paper does not say which chooses the best network.


class PaperDataset(NamedTuple):
    """The fields of a `PaperTable` that are known before the run."""

    title: str
    effort: str  # the target column
    inputs: dict[str, str]  # column names, by the paper's abbreviations
    paper: list[float]  # the published scores
    rated: bool = False  # whether only rows of quality A or B are used


_TABLE_2 = [0.439, 0.938, 0.538, 0.940, 0.490, 0.907, 0.511, 0.907]
_TABLE_3 = [0.297, 0.977, 0.349, 0.972, 0.325, 0.959, 0.374, 0.950]
_FUNCTION_COUNTS = {
    "INC": "Input",
    "OC": "Output",
    "EC": "Enquiry",
    "FC": "File",
    "IFC": "Interface",
    "AC": "Added",
    "CC": "Changed",
    "DC": "Deleted",
}
DESHARNAIS = PaperDataset(
    sections.DESHARNAIS_TITLE,
    "Effort",
    {
        "TE": "TeamExp",
        "ME": "ManagerExp",
        "DU": "Length",
        "TR": "Transactions",
        "EN": "Entities",
        # The public file swaps the names of the adjusted and unadjusted points.
        "PA": "PointsNonAjust",
        "SC": "Envergure",
        "PNA": "PointsAdjust",
    },
    _TABLE_2,
)
CHINA = PaperDataset(
    sections.CHINA_TITLE,
    "Effort",
    {"AFP": "AFP", "PET": "Duration", "RL": "Resource", **_FUNCTION_COUNTS},
    _TABLE_3,
)
ISBSG = PaperDataset(
    sections.ISBSG_TITLE,
    "Summary Work Effort",
    {
        "FS": "Functional Size",
        "AFP": "Adjusted Function Points",
        "PET": "Project Elapsed Time",
        "PIT": "Project Inactive Time",
        "RL": "Resource Level",
        "MTS": "Max Team Size",
        **{key: f"{name} count" for key, name in _FUNCTION_COUNTS.items()},
    },
    _TABLE_3,
    rated=True,
)


@expand_config(Config2010)
def reproduce_2010(config: Config2010) -> records.Paper2010Result:
    """Run the experiment behind Tables 2 and 3 of Papatheocharous and Andreou (2010).

    It needs the public examples "desharnais" and "china". The reading options apply to `isbsg`.

    Parameters
    ----------
    {options}

    Returns
    -------
    Paper2010Result
        Each split's order of removal and scores, beside the paper's means.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.reproduce_2010().summary.tables[0].rows  # doctest: +SKIP
    77
    """
    return run_and_save(partial(_run_experiment, config), config, [config.isbsg])


def _run_experiment(config: Config2010, runner: Runner) -> records.Paper2010Result:
    monitor = runner.monitor
    monitor.report_progress("preparing the data")
    isbsg = None if config.isbsg is None else read_projects(config.isbsg, ISBSG, config)
    datasets = []
    try:
        desharnais = read_projects("example:desharnais", DESHARNAIS, ReadOptions())
        datasets.append(("reproducing Table 2", DESHARNAIS, desharnais))
    except InputError as error:
        if isbsg is None:
            raise
        monitor.add_notice("paper_table_2_omitted", cause=str(error))
    projects = read_projects("example:china", CHINA, ReadOptions()) if isbsg is None else isbsg
    datasets.append(("reproducing Table 3", CHINA if isbsg is None else ISBSG, projects))

    monitor.plan_stages({stage: len(SELECTION_SETS) for stage, _, _ in datasets})
    n_jobs = resolve_n_jobs(config.n_jobs)
    tables = []
    for stage, dataset, data in datasets:
        runs = {}
        for index, rows in enumerate(SELECTION_SETS):
            monitor.report_progress(stage, index, len(SELECTION_SETS))
            runs[rows] = run_protocol(data, list(dataset.inputs), rows, config.seed, n_jobs)
        tables.append(records.PaperTable(**dataset._asdict(), rows=data.n_rows, chosen_on=runs))
    run = build_run_record("reproduce", ["2010"], config)
    summary = records.Summary2010(tables=tables, notes=list(map(str, monitor.notices)), run=run)
    return records.Paper2010Result(summary, sections.REPORT_2010)


def read_projects(table: Any, dataset: PaperDataset, options: ReadOptions) -> Dataset:
    """Read the complete rows that have no negative value and a positive effort."""
    schema = [Attribute(name, "numeric") for name in (*dataset.inputs.values(), dataset.effort)]
    if dataset.rated:  # Any other rating reads as missing, which drops the row.
        schema.append(Attribute("Data Quality Rating", "nominal", ("A", "B")))
    projects = load_attributes(table, options, schema)
    columns = [find_column(attribute.name, projects.names) for attribute in schema]
    values = to_values(projects.frame[columns], schema).values

    n_inputs = len(dataset.inputs)
    inputs, effort = values[:, :n_inputs], values[:, n_inputs]
    is_usable = (values >= 0).all(axis=1) & (effort > 0)
    if is_usable.sum() < MIN_PROJECTS:
        raise InputError(
            f"Only {is_usable.sum()} projects are complete and of quality A or B; "
            f"the protocol needs at least {MIN_PROJECTS}."
        )
    return Dataset(inputs[is_usable], np.zeros(n_inputs, np.intp), effort[is_usable])


def run_protocol(
    data: Dataset, names: list[str], selection_set: str, seed: int = 0, n_jobs: int = 1
) -> list[records.SplitRecord]:
    """Eliminate half of the inputs. The best network has the lowest MMRE on `selection_set`."""
    folds = EncodedFolds.from_splits(data, _make_holdout_splits(data.n_rows, seed), "range")
    rng = create_rng(seed, RandomStream.PAPER_2010, 1)
    masks = np.ones((N_SPLITS, data.n_attributes), bool)
    removed: list[list[str]] = [[] for _ in range(N_SPLITS)]
    best_by_step = []
    n_networks = 0

    n_final = data.n_attributes - data.n_attributes // 2
    for n_inputs in range(data.n_attributes, n_final - 1, -1):
        sizes = np.repeat(np.arange(n_inputs, 2 * n_inputs + 1), N_STARTS)
        n_networks += len(sizes)
        fold_ids = np.repeat(np.arange(N_SPLITS), len(sizes))
        batch = folds.initialize_networks(np.tile(sizes, N_SPLITS)[:, None], rng, linear_gain=None)
        trained = train_networks(
            folds, batch, fold_ids, WEIGHT_DECAY, MATLAB_DEFAULTS, masks[fold_ids], n_jobs
        )
        best_by_step.append(_choose_best_networks(folds, trained, fold_ids, selection_set))
        if n_inputs == n_final:
            break
        for fold, network in enumerate(best_by_step[-1]):
            (saliency,) = compute_saliency("garson", folds.build_saliency_inputs(network, fold))
            index = int(np.argmin(np.where(masks[fold], saliency, np.inf)))
            masks[fold, index] = False
            removed[fold].append(names[index])

    def score_elimination(fold: int, rows: np.ndarray) -> records.EliminationScores:
        return records.EliminationScores(
            initial=_score_network(folds, fold, best_by_step[0][fold], rows),
            final=_score_network(folds, fold, best_by_step[-1][fold], rows),
        )

    return [
        records.SplitRecord(
            removed=removed[fold],
            networks=n_networks,
            train=score_elimination(fold, split.train),
            test=score_elimination(fold, split.test),
        )
        for fold, split in enumerate(folds.splits)
    ]


def _make_holdout_splits(n_rows: int, seed: int) -> list[Split]:
    """Split the rows at random into 60% training, 20% validation and 20% test."""
    rng = create_rng(seed, RandomStream.PAPER_2010)
    fifth = round(n_rows / 5)
    parts = (np.split(rng.permutation(n_rows), [fifth, 2 * fifth]) for _ in range(N_SPLITS))
    return [Split(train, test, validation) for test, validation, train in parts]


def _choose_best_networks(
    folds: EncodedFolds, trained: TrainingResult, fold_ids: np.ndarray, selection_set: str
) -> list[NetworkBatch]:
    best = []
    for fold, split in enumerate(folds.splits):
        members = np.flatnonzero(fold_ids == fold)
        held_out = folds.encoders[fold].decode_target(trained.outputs[members, :, 0])
        on_validation, on_test = np.split(held_out, [len(split.validation)], axis=1)
        predicted = on_test if selection_set == "test" else on_validation  # (n_members, n_rows)
        actual = folds.data.target[getattr(split, selection_set)]
        mmre = compute_relative_errors(actual, predicted).mean(axis=1)
        best.append(trained.networks[[members[np.argmin(mmre)]]])
    return best


def _score_network(
    folds: EncodedFolds, fold: int, network: NetworkBatch, rows: np.ndarray
) -> records.EffortScores:
    data, encoder = folds.data, folds.encoders[fold]
    outputs = network.compute_outputs(*encoder.encode(data.values[rows]))[0, :, 0]
    predicted = encoder.decode_target(outputs)
    errors = np.abs(data.target[rows] - predicted)
    relative_errors = compute_relative_errors(data.target[rows], predicted)
    return records.EffortScores(
        mmre=float(np.mean(relative_errors)),
        pred25=float(np.mean(relative_errors <= PRED_LEVEL)),
        pred25_of_range=float(np.mean(errors <= PRED_LEVEL * np.ptp(data.target))),
    )
