"""The methods by name, and the syntax of their parameters, as in `relieff:n_neighbors=5`."""

from attrsel.learners.mlp.saliency import SALIENCY_MEASURES
from attrsel.selectors import auto, boruta, cfs, consistency, information, pca, relieff, wrapper
from attrsel.selectors.base import KeepAll, Selector
from attrsel.selectors.elimination import SaliencyElimination
from attrsel.selectors.selection import NO_SELECTION
from attrsel.utils.exceptions import InputError, get_choice
from attrsel.utils.options import format_parameter, get_parameters, replace_parameters

METHODS: dict[str, Selector] = {
    "auto": auto.Auto(),
    **{name: SaliencyElimination(importance=name) for name in SALIENCY_MEASURES},
    **{name: information.InfoGain(measure=name) for name in information.MEASURES},
    "relieff": relieff.ReliefF(),
    **{name: information.MRMR(criterion=name) for name in information.CRITERIA},
    "boruta": boruta.Boruta(),
    "cfs": cfs.CFS(),
    "consistency": consistency.Consistency(),
    "wrapper": wrapper.Wrapper(),
    "pca": pca.PrincipalComponents(),
    NO_SELECTION: KeepAll(),
}


def get_registered_selector(method: str) -> Selector:
    """Return the selector that `method` names, with its default parameters."""
    name, _, _ = method.partition(":")
    return get_choice(METHODS, name.strip().lower(), "method")


def parse_method(method: str) -> Selector:
    name, *assignments = method.split(":")
    pairs = [assignment.split("=", 1) for assignment in assignments if "=" in assignment]
    values = {key.strip().replace("-", "_"): value.strip() for key, value in pairs}
    if "=" in name or len(values) < len(assignments):
        raise InputError(
            f"Cannot read the method {method!r}. Write each parameter once, after a colon, as in "
            "relieff:n_neighbors=5:max_rows=1000."
        )
    return replace_parameters(get_registered_selector(name), values, owner=f"The method {name}")


def format_method(selector: Selector) -> str:
    """Return the text with the fewest parameters that `parse_method` reads as `selector`."""
    parameters = get_parameters(selector)
    forms = []
    for name, registered in METHODS.items():
        if type(registered) is type(selector):
            defaults = get_parameters(registered)
            changed = [key for key, value in parameters.items() if value != defaults[key]]
            forms.append([name, *(f"{key}={format_parameter(parameters[key])}" for key in changed)])
    if not forms:
        raise InputError(f"The selector {type(selector).__name__} is not a registered method.")
    shortest = min(forms, key=len)
    return ":".join(shortest)
