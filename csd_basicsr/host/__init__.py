"""The only place that adapts BasicSR's behaviour. docs/basicsr.md lists the differences."""

import basicsr  # noqa: F401  # first, since loading it imports the modules of this package
