"""Reading the parameters of the classes and functions in BasicSR's registries."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any


def signature_of(component: Callable[..., Any]) -> inspect.Signature:
    """Return the signature, even if its annotations have names that a plugin imports only for a type checker."""
    return inspect.signature(component, annotation_format=Format.FORWARDREF)


def parameters_of(component: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return signature_of(component).parameters
