"""Every learner that a study can name. Studies and the contract tests loop over these."""

from attrsel.data.dataset import Dataset, compute_class_priors
from attrsel.learners import boosting, dummy, linear
from attrsel.learners.base import Learner, Predictor
from attrsel.learners.ensemble.learner import EnsembleLearner
from attrsel.learners.lasso import LassoLearner
from attrsel.learners.mlp.learner import NetworkLearner
from attrsel.learners.trees.learner import ForestLearner
from attrsel.learners.weka_mlp import WekaMLPLearner
from attrsel.utils.exceptions import get_choice

DEFAULT_LEARNER = "ensemble"
# The values of `--learner`.
LEARNERS: dict[str, Learner[Predictor]] = {
    DEFAULT_LEARNER: EnsembleLearner(),
    "network": NetworkLearner(),
    "weka": WekaMLPLearner(),
    "linear": linear.LinearLearner(),
    "forest": ForestLearner(),
    "boosting": boosting.BoostingLearner(),
}
# The values of `compare --network`, which scores the subsets; the default network selects them.
NETWORKS = {"default": LEARNERS["network"], "weka": LEARNERS["weka"]}

# The dummy baselines, which use no attribute, come first.
BASELINES: dict[str, Learner[Predictor]] = {
    "median": dummy.MedianLearner(),
    "majority": dummy.MajorityLearner(),
    "atlm": linear.ATLM(),
    "lp4ee": linear.LP4EE(),
    "logistic": linear.LogisticLearner(),
    "lasso": LassoLearner(),
    "forest": ForestLearner(),
}
DUMMY_BASELINES = ("median", "majority")


def get_learner(name: str) -> Learner[Predictor]:
    return get_choice(LEARNERS, name.strip().lower(), "learner")


def get_baselines(data: Dataset) -> dict[str, Learner[Predictor]]:
    """Return the baselines to cross-validate on `data`."""
    baselines = {name: learner for name, learner in BASELINES.items() if learner.supports(data)}
    if data.is_classification and data.times is None:
        # Holding rows out makes their class rarer in training. With balanced classes, a per-fold
        # majority would score far below chance, and bias every comparison with it.
        baselines["majority"] = dummy.MajorityLearner(compute_class_priors(data))
    return baselines
