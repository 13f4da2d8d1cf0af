"""The parameters of what a registry holds."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any


def parameters_of(component: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A plugin may annotate them with names that it imports only for a type checker."""
    return inspect.signature(component, annotation_format=Format.FORWARDREF).parameters
