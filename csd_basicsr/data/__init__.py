"""Data sets for BasicSR's registry."""

import basicsr  # noqa: F401  # first, since loading it imports the modules of this package
