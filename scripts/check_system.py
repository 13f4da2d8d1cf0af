"""Name what this machine lacks, before pip downloads gigabytes. It runs on any Python from 3.6."""

import ctypes
import importlib.util
import sys

OPENCV_LIBRARIES = {"libGL.so.1": "libgl1", "libglib-2.0.so.0": "libglib2.0-0"}  # with Debian's packages


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def remedy() -> str:
    """Say how to get a newer Python, which depends on whether this one is that of a virtual environment."""
    if sys.prefix != sys.base_prefix:
        return f"Move the environment {sys.prefix} away, and run make again."
    return "Name another, as in: make demo PYTHON=/path/to/python3.14"


def main() -> None:
    problems = []
    if sys.version_info < (3, 14):
        problems.append(f"This is Python {sys.version.split()[0]}, but csd_basicsr needs 3.14 or later. {remedy()}")
    if not importlib.util.find_spec("ensurepip"):
        problems.append("Python cannot make a virtual environment. On Debian or Ubuntu: apt install python3-venv")
    for library, package in OPENCV_LIBRARIES.items():
        if sys.platform == "linux" and not can_load(library):
            problems.append(f"OpenCV needs {library}. On Debian or Ubuntu: apt install {package}")
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
