"""The options of each study, from which its keywords, flags and run record are generated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from attrsel.io.options import ReadOptions
from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.files import PathLike
from attrsel.utils.monitor import RunMonitor
from attrsel.utils.options import (
    Options,
    Splits,
    are_splits,
    declare_option,
    get_parameters,
    get_text_parameters,
)

if TYPE_CHECKING:
    from attrsel.estimators.selector import SelectorAdapter

MethodLike: TypeAlias = "str | SelectorAdapter"

DEFAULT_METHODS = ("auto", "garson", "infogain", "relieff", "cfs")
# The options of a search for a subset, which the option `only` excludes.
SEARCH_OPTIONS = ("method", "keep", "tolerance", "search", "max_cost")
# The study option for each estimator parameter that has another name.
ESTIMATOR_KEYWORDS = {"random_state": "seed", "n_features_to_select": "keep"}


@dataclass(frozen=True)
class _TableAndTarget(Options):
    table: Any
    target: Any = declare_option(
        None,
        "Columns",
        "The column to predict. Default: the last.",
        "COL",
        python_help="Or, with a table X in memory, the values y.",
        type_text="str or array-like",
    )


@dataclass(frozen=True, kw_only=True)
class TableConfig(ReadOptions, _TableAndTarget):
    """The reading options and the column roles, which are all that `inspect` takes."""

    task: str | None = declare_option(
        None, "Columns", "Either classification or regression. Default: from the target.", "TASK"
    )
    ignore: Sequence[str] = declare_option(
        (), "Columns", "Leave a column out.", "COL", is_list=True
    )
    require: Sequence[str] = declare_option(
        (), "Columns", "Always keep a column.", "COL", is_list=True
    )
    group: Any = declare_option(
        None,
        "Columns",
        "Keep rows that share this value on one side of each split.",
        "COL",
        type_text="str or array-like",
    )
    time: Any = declare_option(
        None,
        "Columns",
        "Train only on rows that are earlier by this column. A trend along it is still modelled.",
        "COL",
        type_text="str or array-like",
    )
    weight: Any = declare_option(
        None,
        "Columns",
        "Let each row count by this column, in learning and in scores.",
        "COL",
        type_text="str or array-like",
    )
    independent: bool = declare_option(
        False, "Columns", "Look for no groups or time order, beyond those that are given."
    )
    screen: bool = declare_option(
        True,
        "Columns",
        "Look for identifiers, leaks, outliers, integer categories and dependent rows.",
    )


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    seed: int = declare_option(0, "Running", "The same seed gives the same result.", "N", minimum=0)
    n_jobs: int | None = declare_option(
        -1, "Running", "Cores to use; -1 is all of them.", "N", is_recorded=False
    )


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(Options):
    scheduler: str | None = declare_option(
        None, "Running", "Run on this Dask cluster.", "ADDRESS", is_recorded=False
    )


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    """The options of a long study that saves files."""

    progress: RunMonitor | Callable[[int, int], None] | None = declare_option(
        None,
        "Running",
        "A RunMonitor, or a function of the number of steps that are done and their total.",
        type_text="RunMonitor or callable",
        is_flag=False,
        is_recorded=False,
    )
    out: PathLike | None = declare_option(
        None,
        "Output",
        "The directory for the result's files.",
        "DIR",
        python_help="Without it, none are written.",
        type_text="str or path-like",
        is_recorded=False,
    )
    overwrite: bool = declare_option(
        False, "Output", "Replace an earlier result.", is_recorded=False
    )
    plots: str | None = declare_option(
        None,
        "Output",
        "Also save each plot as a file: svg, pdf or png.",
        "TYPE",
        choices=("svg", "pdf", "png"),
        is_recorded=False,
    )


@dataclass(frozen=True, kw_only=True)
class FoldOptions(Options):
    folds: int | Splits | None = declare_option(
        None,
        "Validation",
        "Outer folds. Default: 10; 5 from 150 rows, 3 from 1,000, and 2 from 50,000.",
        "N",
        python_help="Or a scikit-learn splitter, or a list of training and test positions.",
        type_text="int, splitter or list of (train, test)",
        minimum=2,
    )
    repeats: int | None = declare_option(
        None, "Validation", "Rounds of them. Default: 1.", "N", minimum=1
    )
    test: Any = declare_option(
        None,
        "Validation",
        "Also score on this separate table, after training on all of the first.",
        "FILE",
        python_help="With X and y, it may be a pair like them.",
        type_text="str, path-like, DataFrame or other table",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if are_splits(self.folds) and self.repeats is not None:
            raise InputError(
                f"Given splits cannot be shuffled for {format_option('repeats')}. Omit it, and "
                "give a splitter that repeats, such as RepeatedKFold."
            )


@dataclass(frozen=True, kw_only=True)
class SelectionConfig(RunOptions, TableConfig):
    """The options of a study with selectors, which `keep`, `tolerance` and `search` configure."""

    keep: int | None = declare_option(
        None,
        "Selection",
        "Keep this many. Default: the fewest that are expected to lose next to nothing.",
        "N",
        minimum=1,
    )
    tolerance: float | None = declare_option(
        None,
        "Selection",
        "Give up this much of the metric for fewer attributes: hundredths of a share or an index, "
        "or else the metric's own units.",
        "POINTS",
        minimum=0,
    )
    search: str | None = declare_option(
        None,
        "Selection",
        "For cfs, consistency and wrapper: best_first (the default), greedy, floating or genetic.",
        "NAME",
    )
    learner: Any = declare_option(
        None,
        "Selection",
        "What learns from the kept attributes, and so decides how many are needed: ensemble, "
        "network, weka, linear, forest or boosting. Only the first two are saved as a model. "
        "Default: ensemble, or network for compare.",
        "NAME",
        python_help="Or any scikit-learn classifier or regressor.",
        type_text="str or estimator",
    )
    metric: Any = declare_option(
        None,
        "Validation",
        "The primary metric: sa, mae, rmse, r2, mmre or pred25; accuracy, "
        "balanced_accuracy, f1, kappa, auc or log_loss; or the name of a scikit-learn scorer. "
        "Default: sa, accuracy, or auc where a class is rare.",
        "NAME",
        python_help="Or a scikit-learn scorer.",
        type_text="str or callable",
    )
    class_weight: Any = declare_option(
        None,
        "Validation",
        "How much each class counts: balanced, or such as sick=5.",
        "WEIGHTS",
        python_help="Or a mapping from your labels. A class that is not listed has a weight of 1.",
        type_text="str or mapping",
        is_repeated=True,
    )

    @classmethod
    def get_keyword_hint(cls, keyword: str) -> str | None:
        """Say where a keyword belongs if it is a parameter of an estimator or a method."""
        from attrsel.selectors.registry import METHODS

        if keyword in ESTIMATOR_KEYWORDS:
            return f"Did you mean {ESTIMATOR_KEYWORDS[keyword]!r}?"
        for name, selector in METHODS.items():
            if keyword in get_text_parameters(selector):
                return (
                    "It is a parameter of a method: pass a configured selector, or text such as "
                    f"'{name}:{keyword}=VALUE'."
                )
            if keyword in get_parameters(selector):
                return f"It is a parameter of the method {name}: pass a configured selector."
        return None


@dataclass(frozen=True, kw_only=True)
class _MethodOptions(Options):
    method: MethodLike = declare_option(
        "auto",
        "Selection",
        "A method that `attrsel methods` lists, such as garson or relieff:n_neighbors=5.",
        "NAME",
        python_help="Or a configured selector, such as ``ReliefF(n_neighbors=5)``.",
        type_text="str or selector",
    )


@dataclass(frozen=True, kw_only=True)
class _CompareOptions(Options):
    methods: Sequence[MethodLike] | str | None = declare_option(
        None,
        "Selection",
        f"Methods to compare with no selection. Default: {', '.join(DEFAULT_METHODS)}.",
        "A,B",
        python_help="Each is a name or a configured selector, as for the `method` of `select`.",
        type_text="list, or str with commas",
    )
    network: str = declare_option(
        "default",
        "Selection",
        "With weka, Weka's perceptron scores what attrsel's networks choose. "
        "Give the learner weka for it to choose too.",
        "NAME",
    )


@dataclass(frozen=True, kw_only=True)
class RankConfig(SelectionConfig, _MethodOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class SelectConfig(FoldOptions, OutputOptions, ClusterOptions, RankConfig):
    only: Sequence[str] = declare_option(
        (),
        "Selection",
        "Select nothing: score these attributes, with their bundles, against all.",
        "COL",
        is_list=True,
    )
    baseline: Sequence[str] = declare_option(
        (),
        "Columns",
        "Score the existing estimates in this column. It is an attribute only if also required.",
        "COL",
        is_list=True,
    )
    bundle: Mapping[str, Sequence[str]] | None = declare_option(
        None,
        "Selection",
        "Attributes that are collected together: kept, dropped, counted and paid for as one.",
        "NAME=A,B",
        type_text="mapping of str to list of str",
    )
    costs: Any = declare_option(
        None,
        "Selection",
        "A table of attributes or bundles, and what each costs to collect. A column named bundle "
        "may put attributes in one.",
        "FILE",
        python_help="Or a mapping. An attribute that is not listed costs 1.",
        type_text="str, path-like, DataFrame or mapping",
    )
    max_cost: float | None = declare_option(
        None, "Selection", "The most that the kept attributes may cost.", "COST", minimum=0
    )
    time_budget: float | None = declare_option(
        None, "Selection", "Search less, to finish in about this time.", "SECONDS", minimum=0.001
    )
    format: str = declare_option(
        "csv",
        "Output",
        "The reduced table's file type, such as csv, tsv, xlsx, parquet or arff.",
        "TYPE",
        is_recorded=False,
    )


@dataclass(frozen=True, kw_only=True)
class CompareConfig(FoldOptions, OutputOptions, ClusterOptions, SelectionConfig, _CompareOptions):
    target: Any = declare_option(
        None,
        "Columns",
        "The column to predict: one for all tables, one for each in turn, or TABLE=COL for some. "
        "Default: the last.",
        "COL",
        python_help="Or a mapping from tables' names, or the values y for a single table X.",
        type_text="str, list, mapping or array-like",
        is_repeated=True,
        is_positional=True,
    )
    test: Any = declare_option(
        None,
        "Validation",
        "Also score on a separate table: one for each that is compared, in the same order.",
        "FILE",
        type_text="table or list of tables",
        is_repeated=True,
    )


@dataclass(frozen=True)
class Config2010(OutputOptions, RunOptions, ReadOptions):
    isbsg: Any = declare_option(
        None,
        "Reading",
        "For 2010: your own ISBSG export, in place of the public stand-in.",
        "FILE",
        type_text="str, path-like or DataFrame",
    )


@dataclass(frozen=True, kw_only=True)
class Config2014(OutputOptions, ClusterOptions, RunOptions):
    pass
