"""setup.py, and the wheel that it builds."""

import hashlib
import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import OPTIONS, ROOT

from csd_basicsr.weights import SHIPPED

SETUP = runpy.run_path(str(ROOT / "setup.py"))
ARCHIVE_NAME = "basicsr-1.4.2.tar.gz"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return SETUP["download_basicsr"](tmp_path_factory.mktemp("download"))


@pytest.fixture
def pip_settings(archive, monkeypatch):
    """Replaces the machine's settings, once the archive is here."""
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    for variable in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"):
        monkeypatch.delenv(variable, raising=False)
    return lambda **settings: [monkeypatch.setenv(f"PIP_{key.upper()}", str(settings[key])) for key in settings]


def index_with(content, folder):
    (project := folder / "basicsr").mkdir(parents=True)
    (project / ARCHIVE_NAME).write_bytes(content)
    (project / "index.html").write_text(f'<a href="{ARCHIVE_NAME}">{ARCHIVE_NAME}</a>')
    return folder.as_uri()


def unshipped(folder, names):
    shipped = {"csd_basicsr", "options", "setup.py", "pyproject.toml", "README.md", "LICENSE"}
    return set(names) - shipped if Path(folder) == ROOT else {"__pycache__", "bundled"}


def test_the_wheel_holds_our_files_and_basicsr_unedited(archive, pip_settings, tmp_path):
    pip_settings(no_index=1, find_links=archive.parent)
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=unshipped)
    wanted = {path.relative_to(source).as_posix() for path in (source / "csd_basicsr").rglob("*.py")}
    wanted |= {f"csd_basicsr/options/{path.name}" for path in OPTIONS.glob("*.[yc][ms][lv]")}
    wanted |= {f"csd_basicsr/weights/{name}{suffix}" for name in SHIPPED for suffix in (".pth", ".json")}
    wanted |= {f"csd_basicsr/weights/graphs/{name}.tile.onnx" for name in SHIPPED}
    wanted.update(f"csd_basicsr/report/{name}.html" for name in ("page", "preview", "gallery_parts"))
    subprocess.run([sys.executable, "-m", "build", "-nx", "-o", tmp_path, source], check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel, tarfile.open(archive) as theirs:
        assert wanted <= set(wheel.namelist())
        assert all(name.startswith("csd_basicsr") for name in wheel.namelist())  # so it overwrites no BasicSR
        files = {member.name.partition("/")[2]: member for member in theirs if member.isfile()}
        kept = [name for name in files if name.startswith(("basicsr/", "LICENSE"))]
        assert {"LICENSE.txt", "basicsr/metrics/niqe_pris_params.npz"} <= set(kept)
        assert all(wheel.read(f"csd_basicsr/bundled/{name}") == theirs.extractfile(files[name]).read() for name in kept)


def test_the_archive_comes_from_the_first_of_the_users_indexes_that_has_it(archive, pip_settings, tmp_path):
    mirror = index_with(archive.read_bytes(), tmp_path / "mirror")
    pip_settings(index_url=(tmp_path / "down").as_uri(), extra_index_url=mirror)
    found = SETUP["download_basicsr"](tmp_path)
    assert found == tmp_path / "mirror/basicsr" / ARCHIVE_NAME
    assert hashlib.sha256(found.read_bytes()).hexdigest() == SETUP["BASICSR_SHA256"]


def test_an_altered_archive_is_refused(archive, pip_settings, tmp_path):
    pip_settings(index_url=index_with(archive.read_bytes() + b"\0", tmp_path / "mirror"))
    with pytest.raises(SystemExit, match="HashMismatch"):
        SETUP["download_basicsr"](tmp_path)


def test_no_index_means_none(pip_settings, tmp_path):
    pip_settings(no_index="yes")
    with pytest.raises(SystemExit, match="PIP_FIND_LINKS"):
        SETUP["download_basicsr"](tmp_path)


def test_the_constraints_are_plain_versions_that_meet_every_requirement():
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines())
    tested = {canonicalize_name(name): version for name, version in pins.items()}
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    groups = settings["build-system"]["requires"], project["dependencies"], *project["optional-dependencies"].values()
    for requirement in (Requirement(line) for group in groups for line in group if not line.startswith("csd_basicsr")):
        assert tested[canonicalize_name(requirement.name)] in requirement.specifier
