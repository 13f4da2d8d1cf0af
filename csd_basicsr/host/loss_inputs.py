"""Calling a loss with what its parameters name, such as the dark input for `forward(pred, lq)`.

Each place in a model has its usual arguments, which start with the result. It also offers tensors by name. A parameter
with one of those names gets that tensor, and the others get the usual arguments that are left, in their order.
"""

from collections.abc import Mapping, Sequence
from inspect import BoundArguments, Parameter

from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.host.signatures import signature_of

PART_NAMES = "illumination", "reflectance"  # of the decomposition, which only our models have
OFFERED_NAMES = "lq", "gt", *PART_NAMES  # the first two are BasicSR's names for the dark input and the reference
TARGET_NAMES = "gt", "target", "reference"

type Terms = tuple[Tensor | None, Tensor | None]  # as a perceptual loss returns them: content and style


def call_loss(loss: nn.Module, usual: Sequence[object], named: Mapping[str, object]) -> Tensor | Terms:
    """Call the loss with the `named` values that its parameters ask for, and otherwise with the `usual` ones."""
    arguments = arguments_for(loss, usual, named)
    return loss(*arguments.args, **arguments.kwargs)


def offered_by(model: object) -> dict[str, object]:
    """Return what every loss of the model may ask for in this step."""
    return {name: getattr(model, name) for name in OFFERED_NAMES if hasattr(model, name)}


def asks_for_parts(loss: nn.Module) -> bool:
    """Say whether a loss names the illumination or the reflectance, so that the network must give those too."""
    return any(name in PART_NAMES for name in signature_of(loss.forward).parameters)


def with_target(named: Mapping[str, object], target: object) -> dict[str, object]:
    """Add the names under which a loss may ask for the picture that the result should match."""
    return {**named, **dict.fromkeys(TARGET_NAMES, target)}


def arguments_for(loss: nn.Module, usual: Sequence[object], named: Mapping[str, object]) -> BoundArguments:
    """Give each parameter of the loss's `forward` its value, or refuse a loss that cannot be called so."""
    signature = signature_of(loss.forward)
    values = {name: named[name] for name in signature.parameters if name in named}

    # A tensor that the loss gets by name is not passed a second time by position.
    result, *others = usual
    named_tensors = [value for value in values.values() if isinstance(value, Tensor)]
    parts = [values[name] for name in PART_NAMES if name in values]
    # Under a key such as `illumination_opt`, the first usual argument is itself one of those parts.
    is_given_by_name = any(result is part for part in parts)
    remaining = [] if is_given_by_name else [result]
    for argument in others:
        if not any(argument is tensor for tensor in named_tensors):
            remaining.append(argument)

    for position, (name, parameter) in enumerate(signature.parameters.items()):
        if name in values or parameter.kind is Parameter.VAR_KEYWORD:
            continue
        if name in PART_NAMES:
            raise CSDError(f"{type(loss).__name__}.forward asks for the {name}, which only a CSD model gives.")
        if parameter.kind is Parameter.VAR_POSITIONAL:
            values[name] = tuple(remaining)
            remaining = []
        elif remaining and _takes(parameter, remaining[0], is_in_usual_place=position < len(usual)):
            values[name] = remaining.pop(0)
        elif parameter.default is Parameter.empty:
            raise CSDError(
                f"{type(loss).__name__}.forward has a parameter `{name}`, for which there is nothing to give. "
                "Call it `lq` for the dark input, or `gt` for the reference."
            )
    if remaining and remaining[0] is result and not parts:
        raise CSDError(f"{type(loss).__name__}.forward has no parameter for the result. Add one, such as `pred`.")
    return BoundArguments(signature, values)


def _takes(parameter: Parameter, value: object, is_in_usual_place: bool) -> bool:
    """Say whether a parameter that names nothing gets the next of the usual arguments."""
    if parameter.kind is Parameter.KEYWORD_ONLY:
        return False
    if parameter.default is Parameter.empty or not isinstance(value, Tensor):
        return True
    # A picture must not land in a setting such as `eps=1e-6`, nor in BasicSR's optional weight for each pixel.
    return is_in_usual_place and parameter.default is None and parameter.name != "weight"


def takes_target(loss: type[nn.Module]) -> bool:
    """Say whether a loss of this class would get the target, where the usual arguments are the result and that."""
    if not hasattr(loss, "forward"):  # a function that builds a loss, of which nothing is known yet
        return True
    _self, *parameters = signature_of(loss.forward).parameters.values()
    pictures_by_position = 0
    for position, parameter in enumerate(parameters):
        if parameter.name in TARGET_NAMES or parameter.kind is Parameter.VAR_POSITIONAL:
            return True
        if parameter.name in OFFERED_NAMES or parameter.kind is Parameter.VAR_KEYWORD:
            continue
        if _takes(parameter, Tensor(), is_in_usual_place=position < 2):
            pictures_by_position += 1
    return pictures_by_position > 1  # the first is the result


def as_one_term(terms: Tensor | Terms) -> Tensor:
    """Return a loss's value as one term, which for a perceptual loss is the sum of its two."""
    if not isinstance(terms, tuple):
        return terms
    return sum(term for term in terms if term is not None)  # type: ignore[return-value]


def as_two_terms(terms: Tensor | Terms) -> Terms:
    """Return a loss's value as the terms for content and style. A single term counts as the content."""
    return terms if isinstance(terms, tuple | list) else (terms, None)
