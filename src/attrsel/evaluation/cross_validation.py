"""The plan of an outer cross-validation on one table, and its results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from attrsel.config import SelectionConfig
from attrsel.data.dataset import Dataset, apply_class_weight
from attrsel.evaluation.runner import CrossValidation, Runner
from attrsel.evaluation.scoring import ScoringConfig
from attrsel.evaluation.test_set import TestSet, read_test_set
from attrsel.evaluation.trial import Trial, TrialFit, TrialResult
from attrsel.learners.base import Learner, Predictor
from attrsel.learners.registry import BASELINES, get_baselines
from attrsel.learners.sklearn_adapter import SklearnLearner, get_weight_keyword
from attrsel.metrics.decisions import Predictions
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.preparation.costs import AcquisitionCosts
from attrsel.preparation.table import PreparedTable
from attrsel.selectors.base import KeepAll, OrderingSelector, Selector
from attrsel.selectors.problem import Constraints
from attrsel.selectors.selection import Selection
from attrsel.stats.scoring import Difference, Scorer, Scores
from attrsel.stats.significance import SIGNIFICANCE_LEVEL, compute_chance_p_value
from attrsel.utils.cluster import Job
from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.monitor import Notice, RunMonitor

CV_STAGE = "cross-validating"
PROBABILITY_METRICS = ("log_loss", "neg_log_loss", "neg_brier_score")
# The names of the learner's two trials in `select`.
SELECTED = "selected"
ALL = "all"
# A dummy prediction from earlier rows can be stale for long by chance, so in time order the
# significance level of a gain over it is divided by this.
TIME_ORDER_STRICTNESS = 10
# Testing all attributes is a second test for any signal, so its level is stricter.
ALL_ATTRIBUTES_LEVEL = SIGNIFICANCE_LEVEL / 5


@dataclass
class EvaluationPlan:
    """Trials that share the outer folds of one table."""

    table: PreparedTable
    folds: OuterFolds
    scoring: ScoringConfig
    monitor: RunMonitor  # holds the notices on this table
    trials: dict[str, Trial] = field(default_factory=dict)
    test_set: TestSet | None = None
    costs: AcquisitionCosts = field(default_factory=AcquisitionCosts)

    def check_learner(self, learner: Learner[Predictor]) -> None:
        """Check that a scikit-learn estimator supports the metric, and note if it is resampled."""
        if not isinstance(learner, SklearnLearner):
            return
        needs_probabilities = self.scoring.metrics.primary_metric in PROBABILITY_METRICS
        if needs_probabilities and not hasattr(learner.estimator, "predict_proba"):
            raise InputError(
                f"{learner.title} gives no probabilities. Choose another "
                f"{format_option('metric')}, or wrap it in CalibratedClassifierCV."
            )
        is_weighted = self.table.data.weights is not None or self.scoring.class_weight is not None
        if is_weighted and get_weight_keyword(learner.estimator) is None:
            self.monitor.add_notice("resampled_by_weight", learner=learner.title)

    def add_test_set(self, source: Any, config: SelectionConfig) -> None:
        if source is not None:
            self.test_set = read_test_set(source, self.table, config, self.scoring.metrics)
            self.monitor.notices += self.test_set.notices

    def add_baselines(self, seed: int) -> None:
        """Add a trial for each baseline that suits the data, the dummy baseline first."""
        weighted = apply_class_weight(self.folds.data, self.scoring.class_weight)
        members = {name for trial in self.trials.values() for name in trial.member_names}
        for name, learner in get_baselines(weighted).items():
            if name not in members:
                self.trials[name] = create_trial(
                    KeepAll(), learner, Constraints(), self.scoring, seed
                )

    def get_baseline_title(self, name: str) -> str:
        if name == "majority" and isinstance(self.scoring.class_weight, tuple):
            return str(Notice("weighted_majority"))
        if name == "majority" and self.scoring.decision_metric is not None:
            return str(Notice("best_constant_class"))
        return BASELINES[name].title

    @property
    def validations(self) -> list[CrossValidation]:
        return [CrossValidation(trial, self.folds) for trial in self.trials.values()]

    @property
    def final_trial_names(self) -> list[str]:
        """The trials that also run on all rows, for the model or for the test set."""
        return [name for name in self.trials if name == SELECTED or self.test_set]

    @property
    def final_fit_names(self) -> list[str]:
        """Those that are fitted for the test set. The model itself is fitted after the folds."""
        is_model_only = ALL in self.trials or not self.test_set
        return [name for name in self.final_trial_names if name != SELECTED or not is_model_only]

    def count_jobs(self) -> int:
        n_fold_jobs = sum(len(validation.create_jobs()) for validation in self.validations)
        return n_fold_jobs + len(self.final_trial_names)


def create_trial(
    selector: Selector,
    learner: Learner[Predictor],
    constraints: Constraints,
    scoring: ScoringConfig,
    seed: int,
) -> Trial:
    has_tolerance = isinstance(selector, OrderingSelector) and selector.tolerance
    return Trial(
        selector,
        learner,
        constraints,
        seed,
        metric=scoring.get_tolerance_metric() if has_tolerance else scoring.selection_metric,
        class_weight=scoring.class_weight,
        selection_learner=learner,
        decision_metric=scoring.decision_metric,
    )


@dataclass(frozen=True)
class CVResults:
    """The out-of-fold results of a plan's trials, and their runs on all rows, by trial name.

    Each of a trial's `member_names` has an entry too.
    """

    plan: EvaluationPlan
    trials: dict[str, TrialResult]
    final_selections: dict[str, Selection]
    final_fits: dict[str, TrialFit]  # of `EvaluationPlan.final_fit_names`

    @property
    def with_selection(self) -> TrialResult:
        return self.trials[SELECTED]

    @property
    def all_name(self) -> str:
        """The trial on all attributes. For the method "none", one trial serves as both."""
        return ALL if ALL in self.trials else SELECTED

    @property
    def with_all(self) -> TrialResult:
        return self.trials[self.all_name]

    @property
    def baseline_names(self) -> list[str]:
        """The dummy baseline is the first."""
        return [name for name in self.trials if name in BASELINES]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.plan.folds.data, self.plan.folds.splits, self.plan.scoring.metrics)

    @cached_property
    def scores(self) -> dict[str, Scores]:
        compute_scores = self.scorer.compute_scores
        return {name: compute_scores(*trial.held_out) for name, trial in self.trials.items()}

    @cached_property
    def chance_p_value(self) -> float:
        return compute_chance_p_value(self.scorer.jackknife, self.with_selection.predictions)

    @cached_property
    def only_all_beat_dummy(self) -> bool:
        """Whether all attributes predict significantly, although the selected ones do not."""
        if self.beats_dummy:
            return False
        p_value = compute_chance_p_value(self.scorer.jackknife, self.with_all.predictions)
        return p_value < ALL_ATTRIBUTES_LEVEL

    @cached_property
    def beats_dummy(self) -> bool:
        """Whether the selected attributes predict significantly better than no attribute."""
        if self.chance_p_value < SIGNIFICANCE_LEVEL:
            return True
        n_comparisons = 1 if self.plan.folds.data.times is None else TIME_ORDER_STRICTNESS
        return self.compare_with(self.baseline_names[0], n_comparisons).low > 0

    def compare_with(self, name: str, n_comparisons: int = 1) -> Difference:
        """Return the advantage of the selected attributes over the trial `name`."""
        predicted = self.with_selection.predictions
        return self.scorer.compare(predicted, self.trials[name].predictions, n_comparisons)

    def predict_test_set(self, name: str) -> Predictions:
        assert self.plan.test_set is not None
        selection, fit = self.final_selections[name], self.final_fits[name]
        outputs = fit.predictor.predict(selection.reduce(self.plan.test_set.data).values)
        return Predictions.from_outputs(outputs, fit.decision_weights)


def cross_validate(plans: Sequence[EvaluationPlan], runner: Runner) -> list[CVResults]:
    """Run the trials of all plans as one batch of jobs."""
    validations = [validation for plan in plans for validation in plan.validations]
    final_jobs = [
        Job(
            partial(_run_on_all_rows, plan.trials[name], name in plan.final_fit_names),
            plan.table.data,
        )
        for plan in plans
        for name in plan.final_trial_names
    ]
    trials, runs = map(iter, runner.cross_validate(CV_STAGE, validations, final_jobs))
    all_results = []
    for plan in plans:
        results = {name: next(trials) for name in plan.trials}
        final_runs = {name: next(runs) for name in plan.final_trial_names}
        selections = {name: selection for name, (selection, _) in final_runs.items()}
        fits = {name: fit for name, (_, fit) in final_runs.items() if fit is not None}
        for name, trial in plan.trials.items():
            for index, member in enumerate(trial.member_names):
                results[member] = results[name].get_member(index)
                if name in fits:
                    selections[member] = selections[name]
                    fits[member] = fits[name]._replace(predictor=fits[name].members[member])
        all_results.append(CVResults(plan, results, selections, fits))
    return all_results


def _run_on_all_rows(
    trial: Trial, needs_fit: bool, data: Dataset, n_jobs: int
) -> tuple[Selection, TrialFit | None]:
    selection = trial.select(data, n_jobs)
    return selection, trial.fit(selection, data, n_jobs) if needs_fit else None
