"""Metrics for BasicSR's registry.

As in BasicSR, a metric gets the result as `img` and the reference as `img2`, both in 8-bit BGR. Some also get the dark
input as `lq`.
"""

import basicsr  # noqa: F401  # first, since loading it imports the modules of this package
