"""Hyperparameter tuning of the tanh networks by inner cross-validation.

A full grid would be too slow to repeat in every outer fold, so the search has three stages:

1. A small grid of weight decay (`alpha`), linear gain, and with or without reweighting.
2. Larger or smaller `alpha`, while the best value is at an end of the range tried.
3. The best candidates without the log transform, if any column has one.

Given enough rows, each stage uses successive halving with two rounds: all candidates train on the
first fold or two, and only the best train on the remaining folds.

A loss is the mean log loss, or absolute error of the encoded target, on held-out rows. It is used
for selection, so it overstates accuracy. NLL is the negative log-likelihood per row.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import joblib
import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.learners.base import MAX_TUNING_ROWS, RunContext
from attrsel.learners.mlp import training
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.training import Hyperparameters, NetworkSettings
from attrsel.model_selection.splits import Split, make_inner_splits, sample_rows

# Scores on few rows are noisy and need more splits. These limits trade time against that noise,
# and were set empirically on the benchmark tables.
MIN_ROWS_FOR_ONE_REPEAT = 150
MAX_ROWS_FOR_FIVE_FOLDS = 400
MAX_ROWS_FOR_THREE_FOLDS = 6000

# Fewer held-out rows cannot separate a bad candidate from noise: a first round on 100 rows lost up
# to three points on the effort datasets.
MIN_FIRST_ROUND_ROWS = 250
N_SURVIVORS = 2  # the candidates that reach the second round
ENSEMBLE_TEMPERATURE = 2.0  # divides the noisy held-out log-likelihood in `sample_members`

INITIAL_ALPHAS = (10.0, 3.0, 1.0, 0.3)
REDUCED_BUDGET_ALPHAS = (10.0, 1.0)
ALPHA_STEP = 3.0  # a factor; the loss changes little within one step
MIN_ALPHA = 0.02  # Less has no effect within the iteration limit.
MAX_ALPHA = 500.0  # More drives every weight to 0.
# Gains of the linear skip connection, which then decays like the hidden units, or hardly at all.
LINEAR_GAINS = (0.5, 3.0)
N_CANDIDATES_WITHOUT_LOG = 3
# Odds of 20 to 1, summed over held-out rows. They are required to drop the log transform, which
# the skewness supports.
MIN_LOG_LIKELIHOOD_RATIO = 3.0


class CandidateResult(NamedTuple):
    outputs: np.ndarray  # (n_held_out, n_outputs)
    sensitivities: np.ndarray  # (n_folds, n_attributes)


Results = dict[Hyperparameters, CandidateResult]


@dataclass(eq=False)
class HyperparameterSearch:
    """The candidates evaluated so far on one set of folds."""

    folds: EncodedFolds
    settings: NetworkSettings
    context: RunContext
    initial_scales: np.ndarray | None = None  # as for `tune_hyperparameters`

    def __post_init__(self) -> None:
        self.tried: list[Hyperparameters] = []  # including those eliminated in the first round
        self.results: Results = {}  # of the candidates that were trained on every fold
        self.losses: dict[Hyperparameters, float] = {}  # likewise
        self._first_round = first = self.folds.take_first_folds(MIN_FIRST_ROUND_ROWS)
        # Halving saves time only if the first round has under half of the rows and of the folds.
        has_few_rows = 2 * sum(first.held_out_counts) < self.folds.n_distinct_held_out
        self.uses_halving = has_few_rows and 2 * len(first) < len(self.folds)

    @property
    def best(self) -> Hyperparameters:
        return min(self.losses, key=self.losses.__getitem__)

    @property
    def best_nll(self) -> float:
        """Infinite if no candidate has survived the first round."""
        return float(self.folds.to_target_nll(min(self.losses.values(), default=math.inf)))

    def is_significantly_better(self, incumbent_nll: float) -> bool:
        log_ratio = (incumbent_nll - self.best_nll) * self.folds.n_distinct_held_out
        return log_ratio >= MIN_LOG_LIKELIHOOD_RATIO

    def evaluate(self, candidates: list[Hyperparameters], incumbent: Self | None = None) -> None:
        """Cross-validate `candidates`, and as a by-product each with fewer reweightings.

        To survive the first round, a candidate must beat the best of the `incumbent` search.
        """
        self.tried += candidates
        if not self.uses_halving:
            self.record(self._train(self.folds, candidates, first_fold=0))
            return
        first_results = self._train(self._first_round, candidates, first_fold=0)
        if survivors := self._select_survivors(first_results, incumbent):
            n_done = len(self._first_round)
            results = self._train(self.folds[n_done:], survivors, first_fold=n_done)
            for candidate, result in results.items():
                both_rounds = zip(first_results[candidate], result, strict=True)
                results[candidate] = CandidateResult(*map(np.concatenate, both_rounds))
            self.record(results)

    def _train(
        self, folds: EncodedFolds, candidates: list[Hyperparameters], first_fold: int
    ) -> Results:
        scales = None if self.initial_scales is None else self.initial_scales[first_fold:]
        passes = training.train_candidates(folds, candidates, self.settings, self.context, scales)
        results = {}
        for n_reweightings, trained in enumerate(passes):
            outputs = folds.pool_outputs(trained.outputs)  # (n_candidates, n_held_out, n_outputs)
            for index, candidate in enumerate(candidates):
                result = CandidateResult(outputs[index], trained.sensitivity[index :: len(outputs)])
                results[candidate._replace(n_reweightings=n_reweightings)] = result
        return results

    def _select_survivors(self, results: Results, incumbent: Self | None) -> list[Hyperparameters]:
        """Rank each candidate by its best number of reweightings; a survivor runs all of them."""
        threshold = math.inf
        if incumbent is not None:
            (threshold,) = incumbent._compute_first_round_nll([incumbent.results[incumbent.best]])
        nlls = self._compute_first_round_nll(list(results.values()))
        max_reweightings = max(candidate.n_reweightings for candidate in results)
        ranked = [
            candidate._replace(n_reweightings=max_reweightings)
            for nll, candidate in sorted(zip(nlls.tolist(), results, strict=True))
            if not nll >= threshold
        ]
        return list(dict.fromkeys(ranked))[:N_SURVIVORS]

    def _compute_first_round_nll(self, results: list[CandidateResult]) -> np.ndarray:
        folds = self._first_round
        outputs = np.stack([result.outputs[: sum(folds.held_out_counts)] for result in results])
        return folds.to_target_nll(folds.compute_mean_loss(outputs))

    def record(self, results: Results) -> None:
        outputs = np.stack([result.outputs for result in results.values()])
        self.results |= results
        self.losses |= zip(results, self.folds.compute_mean_loss(outputs).tolist(), strict=True)

    def sample_members(self, n_members: int) -> list[Hyperparameters]:
        """Sample candidates in proportion to their tempered held-out likelihood, best first."""
        candidates = sorted(self.losses, key=self.losses.__getitem__)
        nlls = self.folds.to_target_nll(np.array(sorted(self.losses.values())))
        odds = np.exp((nlls[0] - nlls) * self.folds.n_distinct_held_out / ENSEMBLE_TEMPERATURE)
        # Systematic sampling: evenly spaced points on the cumulative odds.
        points = np.arange(n_members) / n_members * odds.sum()
        return [candidates[index] for index in np.searchsorted(np.cumsum(odds), points)]

    def average_outputs(self, members: list[Hyperparameters]) -> np.ndarray:
        """Return the (n_held_out, n_outputs) outputs of an ensemble of `members`."""
        return np.asarray(np.mean([self.results[member].outputs for member in members], axis=0))


def make_tuning_splits(data: Dataset, context: RunContext) -> list[Split]:
    if data.n_rows > MAX_ROWS_FOR_THREE_FOLDS:
        splits = make_inner_splits(data, 4, context.seed)[-1:]  # One quarter is held out.
    elif data.n_rows > MAX_ROWS_FOR_FIVE_FOLDS:
        splits = make_inner_splits(data, 3, context.seed)
    else:
        n_repeats = 2 if data.n_rows < MIN_ROWS_FOR_ONE_REPEAT else 1
        splits = make_inner_splits(data, 5, context.seed, n_repeats=n_repeats)
    return splits[-1:] if context.has_reduced_budget else splits


def build_tuning_folds(
    data: Dataset, settings: NetworkSettings, context: RunContext
) -> EncodedFolds:
    data = sample_rows(data, MAX_TUNING_ROWS, context.seed)
    return EncodedFolds.from_splits(
        data, make_tuning_splits(data, context), settings.scaling_method
    )


def tune_hyperparameters(
    folds: EncodedFolds,
    settings: NetworkSettings,
    context: RunContext,
    initial_scales: np.ndarray | None = None,
    *,
    tune_scaling: bool = True,
) -> HyperparameterSearch:
    """Search `settings.alpha` if it is None, and the log transform if `tune_scaling`.

    `initial_scales` is (n_folds, n_attributes) attribute scales, which replace reweighting.
    """
    search = HyperparameterSearch(folds, settings, context, initial_scales)
    search.evaluate(_build_initial_grid(search))
    extend_alpha_range(search)
    if tune_scaling and folds.encoders.has_log_transform and not context.is_past_deadline:
        search = try_without_log_transform(search)
    return search


def _build_initial_grid(search: HyperparameterSearch) -> list[Hyperparameters]:
    folds, settings = search.folds, search.settings
    is_reduced = search.context.has_reduced_budget
    has_many_rows = search.uses_halving or folds.held_out_counts[0] >= MIN_FIRST_ROUND_ROWS
    sizes = settings.hidden_layer_sizes or training.get_min_layer_sizes(folds.n_outputs)
    alphas: tuple[float, ...] = REDUCED_BUDGET_ALPHAS if is_reduced else INITIAL_ALPHAS
    if settings.alpha is not None:
        alphas = (settings.alpha,)
    # Only a number gains from a freer linear path, with which a power law keeps its exponent.
    tunes_gain = settings.linear_path and not (is_reduced or folds.data.is_classification)
    gains = LINEAR_GAINS if tunes_gain else LINEAR_GAINS[:1]
    is_reweighted = folds.data.n_attributes > 1 and search.initial_scales is None and not is_reduced
    return [
        Hyperparameters(sizes, alpha, gain, n_reweightings=int(is_reweighted))
        for alpha in alphas
        for gain in gains
        # On many rows, only the largest alpha constrains the linear path enough for gain to matter.
        if not has_many_rows or gain == gains[0] or alpha == alphas[0]
    ]


def extend_alpha_range(search: HyperparameterSearch) -> None:
    while search.settings.alpha is None and not search.context.is_past_deadline:
        best = search.best
        alphas = [tried.alpha for tried in search.tried]
        if best.alpha == min(alphas) and best.alpha > MIN_ALPHA * ALPHA_STEP:
            search.evaluate([best._replace(alpha=best.alpha / ALPHA_STEP)], incumbent=search)
        elif best.alpha == max(alphas) and best.alpha < MAX_ALPHA / ALPHA_STEP:
            search.evaluate([best._replace(alpha=best.alpha * ALPHA_STEP)], incumbent=search)
        else:
            return


def try_without_log_transform(incumbent: HyperparameterSearch) -> HyperparameterSearch:
    """Return a search on standardised columns if it is significantly better, else `incumbent`."""
    folds = EncodedFolds.from_splits(incumbent.folds.data, incumbent.folds.splits, "standard")
    search = replace(incumbent, folds=folds)  # It starts with no results.
    candidates = incumbent.sample_members(N_CANDIDATES_WITHOUT_LOG)
    search.evaluate(list(dict.fromkeys(candidates)), incumbent)
    if not search.is_significantly_better(incumbent.best_nll):
        return incumbent
    extend_alpha_range(search)
    return search


def tune_and_cache(
    folds: EncodedFolds, settings: NetworkSettings, context: RunContext
) -> HyperparameterSearch:
    """Tune, and store the results in `context.tuning_cache` for a later fit to the same rows.

    Tuning depends only on the rows, settings and seed, so the cache changes no result.
    """
    search = tune_hyperparameters(folds, settings, context)
    if context.tuning_cache is not None and not context.is_past_deadline:
        # The encoded folds are not stored, as they are large and fast to rebuild.
        results = {candidate: search.results[candidate] for candidate in search.losses}
        entries = context.tuning_cache.setdefault(folds.data.values.shape, {})
        entries[_compute_cache_key(folds, settings, context)] = search.folds.scaling_method, results
    return search


def load_or_tune(
    data: Dataset, settings: NetworkSettings, context: RunContext
) -> HyperparameterSearch:
    """Restore the search on `data` from `context.tuning_cache`, or else tune."""
    folds = build_tuning_folds(data, settings, context)
    # The first key is the shape, so that most other datasets need no hash.
    entries = (context.tuning_cache or {}).get(folds.data.values.shape)
    entry = entries and entries.get(_compute_cache_key(folds, settings, context))
    if not entry:
        return tune_hyperparameters(folds, settings, context)
    scaling_method, results = entry
    if scaling_method != folds.scaling_method:
        folds = EncodedFolds.from_splits(folds.data, folds.splits, scaling_method)
    search = HyperparameterSearch(folds, settings, context)
    search.record(results)
    return search


def _compute_cache_key(folds: EncodedFolds, settings: NetworkSettings, context: RunContext) -> str:
    data = folds.data
    rows = data.values, data.n_levels, data.calendar, data.target, data.n_classes, data.row_weights
    options = settings, context.seed, context.has_reduced_budget
    return str(joblib.hash((rows, folds.pooled_indices, folds.held_out_counts, options)))
