"""The parts of an image's name that say nothing about which scene it shows."""

import re

from csd_basicsr.storage.names import folded

ROLE = "low|dark|input|lq|high|normal|target|gt"
ROLE_AT_EITHER_END = re.compile(rf"^({ROLE})[-_. ]*|[-_. ]*({ROLE})$")
EXPOSURE_TIME = re.compile(r"(_\d\d)?_[\d.]+m?s$")


def without_role(name: str) -> str:
    """Return the name in lower case, without a word such as `low` or `gt` at either end."""
    return ROLE_AT_EITHER_END.sub("", folded(name))


def scene_of_reference(name: str) -> str:
    """Return what a reference's dark exposures start with, such as `7` for `normal7` and for SID's `7_00_10s`."""
    return without_role(EXPOSURE_TIME.sub("", name))
