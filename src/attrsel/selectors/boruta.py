"""Boruta (Kursa and Rudnicki 2010), with network sensitivities in place of forest importances.

A shadow is a shuffled copy of an attribute. Each round trains a network on the attributes and new
shadows, and an attribute scores a hit if it is more important than every shadow. It is confirmed
if it hits in significantly more than half of the rounds, and rejected if in significantly fewer.

A network ignores a relevant attribute that has a better correlate. So, like the trees of a forest,
further networks train on random partitions of the columns, and a hit among those counts too.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from attrsel.data.dataset import Dataset, compute_canonical_order
from attrsel.learners.base import RunContext
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.training import Hyperparameters, NetworkSettings, train_candidates
from attrsel.learners.mlp.tuning import build_tuning_folds, tune_hyperparameters
from attrsel.model_selection.splits import make_train_only_split, sample_rows
from attrsel.selectors.base import Selector
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.selection import Selection
from attrsel.utils.exceptions import InputError, check_at_least
from attrsel.utils.parallel import map_on_threads
from attrsel.utils.randomness import RandomStream, create_rng

MAX_ROWS = 5000  # More would only confirm attributes that are too weak to matter.
ROUNDS_PER_BATCH = 4  # A batch runs in parallel, and the tests follow it.
# The surviving attributes are the luckiest of many, and would beat a few shadows. So rejected
# attributes still supply shadows, up to this total.
PADDED_SHADOW_COUNT = 50
MIN_SHADOWS = 5  # as in the paper
# Two partitions into three parts separate a given pair of attributes in eight rounds of nine.
N_PARTITIONS = 2
N_PARTS = 3
PARTITION_MAX_ITER = 15  # Main effects are learned first.


@dataclass(frozen=True, kw_only=True)
class Boruta(Selector):
    alpha: float = 0.05  # the family-wise significance level
    max_iter: int = 100  # rounds
    network: NetworkSettings = field(default_factory=NetworkSettings)

    description = "Keep all that the networks prefer to shuffled copies (Boruta)"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_at_least(1, self.max_iter, "max_iter")
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must be above 0 and below 1, not {self.alpha}.")

    def select(self, problem: SelectionProblem) -> Selection:
        context = problem.context
        order = compute_canonical_order(problem.data)
        data = sample_rows(problem.data, MAX_ROWS, context.seed).reorder_attributes(order)
        is_confirmed = problem.required[order]
        is_undecided = ~is_confirmed
        hits = np.zeros(data.n_attributes, int)
        history: list[np.ndarray] = []  # each round's importances; NaN once rejected
        n_tuned = np.inf
        while is_undecided.any() and len(history) < self.max_iter:
            if history and context.is_past_deadline:
                break
            is_active = is_confirmed | is_undecided
            if is_active.sum() <= n_tuned / 2:  # Tune again after half have been rejected.
                n_tuned = is_active.sum()
                folds = build_tuning_folds(data.select_attributes(is_active), self.network, context)
                tuned = tune_hyperparameters(folds, self.network, context)
                settings = replace(self.network, logarithms=tuned.folds.scaling_method == "log")
            rounds = range(len(history), min(len(history) + ROUNDS_PER_BATCH, self.max_iter))
            rngs = [create_rng(context.seed, RandomStream.SHADOWS, index) for index in rounds]
            run_round = partial(_run_round, data, is_active, settings, tuned.best)
            for importance, is_hit in map_on_threads(run_round, rngs, context.n_jobs):
                hits[is_active] += is_hit
                history.append(np.full(data.n_attributes, np.nan))
                history[-1][is_active] = importance
            is_high, is_low = run_binomial_tests(hits, len(history), self.alpha / data.n_attributes)
            is_confirmed = is_confirmed | (is_undecided & is_high)
            is_undecided = is_undecided & ~(is_high | is_low)

        importance = np.nanmean(history or [np.ones(data.n_attributes)], axis=0)
        mask = is_confirmed.copy()
        if not mask.any():  # A model needs at least one attribute.
            mask[np.argmax(importance)] = True
        return Selection(
            mask,
            importance,
            finds_signal=bool(is_confirmed.any()),
            is_undecided=is_undecided & ~mask,
            n_rounds=len(history),
        ).restore_order(order)


def run_binomial_tests(hits: np.ndarray, n_rounds: int, level: float) -> tuple[np.ndarray, ...]:
    """Return the masks of `hits` significantly above, and below, half of `n_rounds`."""
    from scipy.special import bdtr

    return bdtr(n_rounds - hits, n_rounds, 0.5) < level, bdtr(hits, n_rounds, 0.5) < level


def _run_round(
    data: Dataset,
    is_active: np.ndarray,
    settings: NetworkSettings,
    params: Hyperparameters,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n_active,) importances, and a mask of the active attributes that hit."""
    data = _append_shadows(data, is_active, rng)
    folds = EncodedFolds.from_splits(data, [make_train_only_split(data)], settings.scaling_method)
    context = RunContext(seed=int(rng.integers(2**31)))
    *_, full_fit = train_candidates(folds, [params], settings, context)

    partitions = [rng.permutation(data.n_attributes) % N_PARTS for _ in range(N_PARTITIONS)]
    masks = np.array([partition == part for partition in partitions for part in range(N_PARTS)])
    candidates = [params._replace(n_reweightings=0)] * len(masks)
    settings = replace(settings, max_iter=min(settings.max_iter, PARTITION_MAX_ITER))
    (part_fits,) = train_candidates(folds, candidates, settings, context, masks=masks)

    sensitivities = np.array([full_fit.sensitivity[0], part_fits.sensitivity.mean(axis=0)])
    originals, shadows = np.split(sensitivities, [is_active.sum()], axis=1)
    return originals.mean(axis=0), (originals > shadows.max(axis=1, keepdims=True)).any(axis=0)


def _append_shadows(data: Dataset, is_active: np.ndarray, rng: np.random.Generator) -> Dataset:
    """Return the active attributes, followed by the shadows."""
    active = np.flatnonzero(is_active)
    rejected = rng.permutation(np.flatnonzero(~is_active))
    n_shadows = max(len(active), min(data.n_attributes, PADDED_SHADOW_COUNT), MIN_SHADOWS)
    sources = np.resize(np.concatenate([active, rejected]), n_shadows)
    values = np.hstack([data.values[:, is_active], rng.permuted(data.values[:, sources], axis=0)])
    return replace(data.reorder_attributes(np.concatenate([active, sources])), values=values)
