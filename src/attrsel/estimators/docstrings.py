"""Docstring entries that several estimators share."""

from attrsel.utils.options import substitute_docstring

_ENTRIES = {
    "X": """
        X : DataFrame or array-like of shape (n_samples, n_features)
            The attributes. They may contain strings, categories, dates and missing values.
        """,
    "y": """
        y : array-like of shape (n_samples,)
            The target. Rows where it is missing are dropped.
        """,
    "returns_self": """
        Returns
        -------
        object
            The fitted estimator itself.
        """,
    "n_features_to_select": """
        n_features_to_select : int or float, optional
            The number or fraction of attributes to select. By default, the smallest subset whose
            expected loss increase is negligible, by inner cross-validation.
        """,
    "tolerance": """
        tolerance : float, default=0
            The percentage points of accuracy or standardised accuracy to trade for fewer
            attributes. If a class is rare, they are hundredths of the AUC.
        """,
    "search": """
        search : str, default="best_first"
            "best_first", "greedy" or "floating", which start from the empty set; any of them
            with "_backward", to start from all; "best_first_both"; or "genetic".
        """,
    "genetic_parameters": """
        population_size, n_generations : int, default=20
            The population size and the number of generations of the genetic search.
        """,
    "learner": """
        learner : str or scikit-learn estimator, optional
            The learner that will use the selected attributes, and so determines the subset size,
            as in `select`. The default is attrsel's network.
        """,
    "cv": """
        cv : int, splitter or list of (train, test) indices, optional
            The inner folds. By default five, or fewer on large tables.
        """,
    "require": """
        require : list of str or int, optional
            The names or indices of attributes that are never dropped.
        """,
    "network": """
        network : NetworkRegressor or NetworkClassifier, optional
            Fixes the size, weight decay or iterations of the networks used for selection. Setting
            its `early_stopping`, or `n_estimators` above 1, raises an error.
        """,
    "sample_weight": """
        sample_weight : array-like of shape (n_samples,), optional
            Row weights. A weight of 2 is equivalent to a repeated row. For fractional or large
            weights, only the ratios matter.
        """,
    "class_weight": """
        class_weight : "balanced" or dict, optional
            Class weights, keyed by the labels in `y`. An unlisted class has weight 1.
        """,
    "task": """
        task : {"classification", "regression"}, optional
            By default, labels, two distinct numbers or a few close integers mean classification.
        """,
    "n_jobs": """
        n_jobs : int, default=-1
            The number of threads; -1 means all cores, or a joblib worker's allocation. It never
            changes the result, and a study overrides it.
        """,
    "random_state": """
        random_state : int, RandomState instance or None, default=0
            Seeds all randomness, such as the inner folds and the networks' initial weights.
        """,
    "input_attributes": """
        n_features_in_ : int
            The number of columns seen in `fit`.
        feature_names_in_ : ndarray of shape (n_features,)
            Their names, if all were strings.
        attributes_ : tuple of Attribute
            Each column's name, kind and levels.
        """,
    "classes_": """
        classes_ : ndarray of shape (n_classes,)
            The classes, in the order of the columns of `predict_proba`.
        """,
    "support_": """
        support_ : ndarray of shape (n_features,)
            The mask of the selected attributes.
        selection_ : Selection
            The full result, as arrays.
        """,
    "path_attributes": """
        scores_ : ndarray of shape (n_features,)
            The importances before any attribute was dropped.
        ranking_ : ndarray of shape (n_features,)
            1 for the selected attributes, 2 for the last to be dropped, and so on.
        path_ : DataFrame
            A row for each step. Its scores chose the subset, so they do not estimate accuracy.
        """,
    "ranker_attributes": """
        scores_ : ndarray of shape (n_features,)
            Each attribute's score. Reading it trains no network.
        ranking_ : ndarray of shape (n_features,)
            1 for the best attribute. Ties are broken by univariate fit to the target.
        """,
    "subset_attributes": """
        scores_ : ndarray of shape (n_features,)
            The merit of each attribute alone, minus that of the empty subset.
        merit_ : float
            The search objective. It chose the subset, so it does not estimate accuracy.
        """,
    "network_parameters": """
        hidden_layer_sizes : int, sequence of int or "auto", default="auto"
            Units in each hidden layer. "auto" is one small layer, blended with four deeper
            ReLU networks where inner cross-validation favours them.
        alpha : float or "auto", default="auto"
            Weight decay: ``alpha / 2 * Σw²`` is added to the summed loss. "auto" is
            cross-validated. If both this and the size are specified, nothing is tuned.
        max_iter : int, default=60
            The maximum iterations of L-BFGS, or of scaled conjugate gradient if stopping early.
        tol : float, default=1e-3
            Training stops when five iterations lower the objective by less than this fraction.
        n_estimators : int, default=10
            The number of tanh networks in the ensemble.
        linear_path : bool, default=True
            Add a linear path from inputs to outputs, so that trends and power laws extrapolate.
        logarithms : bool, default=True
            Take logarithms of skewed non-negative inputs and targets.
        robust : bool, default=True
            For a numeric target, penalise large errors linearly instead of quadratically.
        early_stopping : bool, default=False
            Stop on a validation set instead of tuning; "auto" then means no weight decay.
        validation_fraction : float, default=0.2
            The fraction of rows in that validation set: at most 0.5, and rounded to 1/2, 1/3,
            1/4 and so on.
        n_iter_no_change : int, default=6
            Early stopping ends after this many steps without a lower validation loss.
        """,
    "network_attributes": """
        feature_importances_ : ndarray of shape (n_features,)
            Garson's importance of each attribute, averaged over the tanh networks.
        ensemble_ : Ensemble
            The networks, and the encoding of their inputs.
        hyperparameters_ : list of Hyperparameters
            Each network's size and weight decay.
        n_iter_ : int
            The maximum iteration count over the networks.
        loss_ : float
            The networks' mean training objective.
        """,
    "ensemble_attributes": """
        weights_ : Series
            The weight of the networks, the formula and the trees. They sum to 1.
        ensemble_ : BlendedEnsemble
            The members, and the encoding of their inputs.
        """,
    "perceptron_parameters": """
        hidden_layers : str, int or sequence, default="a"
            Weka's -H: each layer's size, or "a" for half of inputs plus outputs, "i" for
            inputs, "o" for outputs and "t" for both. 0 means no hidden layer.
        learning_rate : float, default=0.3
            Weka's -L. A network that diverges restarts at half the rate.
        momentum : float, default=0.2
            Weka's -M, from 0 to 1.
        epochs : int, default=500
            Weka's -N: the passes over the rows.
        random_state : int, RandomState instance or None, default=0
            Weka's -S, which seeds the initial weights and the order of the rows.
        """,
    "perceptron_": """
        perceptron_ : Perceptron
            Its `layers` are weights of shape (n_sources + 1, n_units), with the biases last.
        """,
}
_ENTRIES["run_parameters"] = "".join(
    _ENTRIES[name].rstrip() for name in ("class_weight", "task", "n_jobs", "random_state")
)

substitute_docs = substitute_docstring(_ENTRIES)
