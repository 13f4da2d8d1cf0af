"""Data sets for BasicSR's registry, and their preparation."""

import basicsr  # noqa: F401  # first, since loading it imports the modules of this package
