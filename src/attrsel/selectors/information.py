"""The rankers that use contingency tables: `InfoGain` by attribute, and `MRMR` by pairs too."""

from dataclasses import dataclass

import numpy as np

from attrsel.metrics.scores import TIE_DECIMALS
from attrsel.selectors import contingency
from attrsel.selectors.base import Ranker, compute_tie_breaker
from attrsel.selectors.contingency import measure_association
from attrsel.selectors.discretization import discretize
from attrsel.selectors.greedy_information import create_state, run_steps
from attrsel.selectors.problem import SelectionProblem, rank_descending
from attrsel.utils.exceptions import get_choice

# Each measure's title, and its row in the result of `measure_association`.
MEASURES: dict[str, tuple[str, int]] = {
    "infogain": ("information gain", contingency.INFORMATION_GAIN),
    "gainratio": ("gain ratio", contingency.GAIN_RATIO),
    "symmetrical_uncertainty": ("symmetrical uncertainty", contingency.UNCERTAINTY),
    "chi2": ("the chi-squared statistic", contingency.CHI_SQUARED),
}
CRITERIA: dict[str, str] = {
    "mrmr": "relevance less redundancy (mRMR)",
    "jmi": "joint mutual information",
    "cmim": "the least conditional mutual information",
}
# Each step scans the whole table. With no requested size, the rest keep their order at this step.
DEFAULT_STEP_COUNT = 100


@dataclass(frozen=True, kw_only=True)
class InfoGain(Ranker):
    measure: str = "infogain"

    def __post_init__(self) -> None:
        super().__post_init__()
        get_choice(MEASURES, self.measure, "measure")

    @property
    def description(self) -> str:
        return f"Rank by {MEASURES[self.measure][0]}"

    def score_problem(self, problem: SelectionProblem) -> np.ndarray:
        table = discretize(problem.data, problem.context.n_jobs)
        _, row = MEASURES[self.measure]
        return measure_association(table, table.labels, table.n_classes)[row]


@dataclass(frozen=True, kw_only=True)
class MRMR(Ranker):
    """Greedy selection by mutual information I, as unified by Brown and others (2012).

    The first attribute maximizes I(X; Y). Given the selected set S, the next maximizes

    - mrmr (Peng, Long and Ding 2005): I(X; Y) minus the mean of I(X; s) over S;
    - jmi (Yang and Moody 1999): the mean of I(X; Y | s);
    - cmim (Fleuret 2004): the minimum of I(X; Y | s).

    The score is the reciprocal rank, because the criterion is not monotone over the steps.
    """

    criterion: str = "mrmr"

    def __post_init__(self) -> None:
        super().__post_init__()
        get_choice(CRITERIA, self.criterion, "criterion")

    @property
    def description(self) -> str:
        return f"Add one at a time by {CRITERIA[self.criterion]}"

    def score_problem(self, problem: SelectionProblem) -> np.ndarray:
        data = problem.data
        is_conditional = self.criterion != "mrmr"
        n_jobs = problem.context.n_jobs
        table = discretize(data, n_jobs, keep_discrete=True, use_terciles=is_conditional)
        measures = measure_association(table, table.labels, table.n_classes)
        relevance = measures[contingency.INFORMATION_GAIN].round(TIE_DECIMALS)
        size = self.resolve_subset_size(data.n_attributes) or data.n_attributes
        n_steps = size if size < data.n_attributes else DEFAULT_STEP_COUNT
        state = create_state(table, relevance, problem.required, is_conditional)

        arguments = table, state, n_steps, self.criterion == "cmim"
        is_complete = run_steps(*arguments)
        unselected = state.criterion[state.steps < 0].tolist()
        if not is_complete or len(set(unselected)) < len(unselected):  # Ties take long to break.
            tie_breaker = compute_tie_breaker(data, relevance)
            state.tie_ranks[:] = rank_descending(relevance, then_by=tie_breaker)
            run_steps(*arguments)
        steps = np.where(state.steps < 0, data.n_attributes, state.steps)
        order = np.lexsort((state.tie_ranks, -state.criterion, table.n_values < 2, steps))
        return 1 / (1 + np.argsort(order))
