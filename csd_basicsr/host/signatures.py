"""The parameters of what a registry holds."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any


def signature_of(component: Callable[..., Any]) -> inspect.Signature:
    """A plugin may annotate its parameters with names that it imports only for a type checker."""
    return inspect.signature(component, annotation_format=Format.FORWARDREF)


def parameters_of(component: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return signature_of(component).parameters
