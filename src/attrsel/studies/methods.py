"""Turn a study's options into selectors, constraints and a learner."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from attrsel.config import SEARCH_OPTIONS, MethodLike, SelectConfig, SelectionConfig
from attrsel.learners.base import Learner, Predictor
from attrsel.learners.registry import DEFAULT_LEARNER, LEARNERS, get_learner
from attrsel.preparation.costs import AcquisitionCosts
from attrsel.preparation.table import PreparedTable
from attrsel.selectors.base import KeepRequired, OrderingSelector, Selector, SubsetSelector
from attrsel.selectors.problem import Constraints, SelectionProblem
from attrsel.selectors.registry import METHODS, format_method, parse_method
from attrsel.selectors.search.subsets import get_search
from attrsel.utils.exceptions import InputError, format_option

Config = TypeVar("Config", bound=SelectionConfig)

# For each study option that configures a selector: the class that takes it, and its parameter.
SELECTOR_OPTIONS: dict[str, tuple[type[Selector], str]] = {
    "tolerance": (OrderingSelector, "tolerance"),
    "keep": (OrderingSelector, "n_features_to_select"),
    "search": (SubsetSelector, "search"),
}
# If one estimator sets one of these, all must, since it would apply to the other methods too.
SHARED_OPTIONS = ("require", "class_weight", "learner")


class Method(NamedTuple):
    name: str  # as a result shows it, and the command line takes it
    selector: Selector


def resolve_learner(learner: Any, default: str = DEFAULT_LEARNER) -> Learner[Predictor]:
    if learner is None or isinstance(learner, str):
        return get_learner(learner or default)
    from attrsel.estimators.networks import convert_to_learner  # It imports scikit-learn.

    return convert_to_learner(learner)


def get_learner_name(learner: Learner[Predictor], default: str = DEFAULT_LEARNER) -> str | None:
    """Return the name that a result records, or None for the study's `default`."""
    name = next((name for name, named in LEARNERS.items() if named == learner), learner.short_title)
    return None if name == default else name


def resolve_method(config: SelectConfig) -> tuple[SelectConfig, Method]:
    """Resolve the one method of `select`, which the option `only` replaces."""
    if not config.only:
        config, (method,) = resolve_methods(config, [config.method])
        return replace(config, method=method.name), method
    for keyword in SEARCH_OPTIONS:
        if getattr(config, keyword) != getattr(SelectConfig, keyword):
            raise InputError(
                f"{format_option('only')} leaves nothing to choose; omit {format_option(keyword)}."
            )
    return _merge_options(config, _get_learner_options(config.learner)), Method(
        "only", KeepRequired()
    )


def resolve_methods(config: Config, specs: Sequence[MethodLike]) -> tuple[Config, list[Method]]:
    """Return `config` with the study options that estimators set, and the methods."""
    if config.search is not None:
        get_search(config.search)  # It raises for an unknown name.
    methods = []
    options_by_method: list[dict[str, Any]] = []
    for spec in specs:
        if isinstance(spec, str):
            selector, options = parse_method(spec), {}
        elif hasattr(spec, "_to_selector") and not isinstance(spec, type):
            selector, options = spec._to_selector(), spec._get_study_keywords()
        else:
            raise InputError(
                "A method is a name, or one of attrsel's selectors such as ReliefF(n_neighbors=5), "
                f"not {spec!r}."
            )
        methods.append(Method(format_method(selector), _configure_selector(selector, config)))
        options_by_method.append(options)
    _check_options_used(config, methods)
    for options in options_by_method:
        config = _merge_options(config, options, options_by_method)
    return _merge_options(config, _get_learner_options(config.learner)), methods


def _configure_selector(selector: Selector, config: SelectionConfig) -> Selector:
    if isinstance(selector, OrderingSelector) and config.tolerance and config.keep is not None:
        raise InputError(f"Give {format_option('keep')} or {format_option('tolerance')}, not both.")
    for keyword, (selector_class, parameter) in SELECTOR_OPTIONS.items():
        value = getattr(config, keyword)
        if value and isinstance(selector, selector_class):
            current = getattr(selector, parameter)
            if current not in (getattr(selector_class, parameter), value):
                raise InputError(
                    f"Give {format_option(keyword)} to the study or {parameter} to the method, "
                    f"not both; got {value!r} and {current!r}."
                )
            selector = replace(selector, **{parameter: value})
    return selector


def _check_options_used(config: SelectionConfig, methods: list[Method]) -> None:
    for keyword, (selector_class, _) in SELECTOR_OPTIONS.items():
        is_used = any(isinstance(method.selector, selector_class) for method in methods)
        if getattr(config, keyword) and not is_used:
            names = ", ".join(method.name for method in methods)
            suitable = [name for name in METHODS if isinstance(METHODS[name], selector_class)]
            raise InputError(
                f"{format_option(keyword)} does nothing for {names}. "
                f"Omit it, or use one of: {', '.join(suitable)}."
            )


def _get_learner_options(learner: Any) -> dict[str, Any]:
    """Return the study options that an estimator sets: its task, weights, metric and seed."""
    if learner is None or isinstance(learner, str):
        return {}
    from attrsel.estimators.base import get_task, resolve_seed
    from attrsel.estimators.networks import get_run_overrides

    resolve_learner(learner)  # It raises unless this is an estimator.
    overrides = get_run_overrides(learner)
    options: dict[str, Any] = {"task": get_task(learner)}
    options |= {name: overrides[name] for name in ("class_weight", "metric") if name in overrides}
    if "random_state" in overrides:
        options["seed"] = resolve_seed(overrides["random_state"])
    return options


def _merge_options(
    config: Config, options: dict[str, Any], options_by_method: Sequence[dict[str, Any]] = ()
) -> Config:
    """Adopt an estimator's `options`, unless they conflict with the study or another method."""
    defaults = {field.name: field.default for field in fields(config)}
    for keyword, value in options.items():
        current = getattr(config, keyword)
        if current == value:
            continue
        is_unanimous = all(keyword in others for others in options_by_method)
        if current != defaults[keyword] or (keyword in SHARED_OPTIONS and not is_unanimous):
            raise InputError(
                f"A selector or learner asks for {format_option(keyword, value)}, but a study has "
                f"one {format_option(keyword)} for all of its methods, and here that is "
                f"{current!r}. Give it to the study alone."
            )
        config = replace(config, **{keyword: value})
    return config


def build_constraints(
    table: PreparedTable,
    method: Method,
    config: SelectionConfig,
    costs: AcquisitionCosts | None = None,
) -> Constraints:
    """Collect the required attributes, costs and bundles, and check that `method` can meet them."""
    selector = method.selector
    costs = costs or AcquisitionCosts()
    max_cost = config.max_cost if isinstance(config, SelectConfig) else None
    max_cost_option = format_option("max_cost")
    required = table.get_mask(table.roles.required)
    bundle_ids = costs.get_bundle_ids(len(table.names))
    constraints = Constraints(required, costs.costs, max_cost, bundle_ids)
    if not isinstance(selector, OrderingSelector):
        has_costs = costs.costs is not None or max_cost is not None
        if has_costs and not isinstance(selector, KeepRequired):
            raise InputError(
                f"The method {method.name} determines its own subset size, so it takes no "
                f"{format_option('costs')} or {max_cost_option}. "
                "Use auto, a saliency measure or a ranker."
            )
        return constraints

    problem = SelectionProblem(table.data, constraints)
    size = selector.resolve_subset_size(problem.n_items)
    size_option = "n_features_to_select" if config.keep is None else format_option("keep")
    if size is not None and max_cost is not None:
        raise InputError(f"Give {size_option} or {max_cost_option}, not both.")
    if size is not None and not problem.n_required <= size <= problem.n_items:
        items = "attributes and bundles" if costs.bundles else "attributes"
        raise InputError(
            f"{size_option} is {selector.n_features_to_select}, but {table.name} has "
            f"{problem.n_items} {items} to choose from, of which {problem.n_required} are required."
        )
    if not problem.is_feasible.any():
        item_costs = problem.reduce_groups(problem.costs, np.add)
        min_cost = problem.costs @ problem.required or item_costs.min()
        raise InputError(
            f"{max_cost_option} is {max_cost:g}, but the cheapest subset costs {min_cost:g}."
        )
    return constraints
