"""Builds the package with the official BasicSR inside it. The rest of the metadata is in pyproject.toml.

BasicSR is published only as source, and its setup.py fails from Python 3.13 on, so pip cannot install it. Its package
folder needs no building, so we take that from the archive, unedited.
"""

import ast
import shutil
import ssl
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py
from unearth import Link, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient

BASICSR_VERSION = "1.4.2"
BASICSR_SHA256 = "b89b595a87ef964cda9913b4d99380ddb6554c965577c0c10cb7b78e31301e87"
BUNDLE = Path("csd_basicsr", "bundled")  # where csd_basicsr/plugin.py looks
PIP_SECTIONS = "global", "install", ":env:"  # a later one overrides an earlier one
PIP_TRUE = "1", "y", "yes", "t", "true", "on"


class BuildWithBasicSR(build_py):
    def run(self) -> None:
        super().run()
        root = Path() if self.editable_mode else Path(self.build_lib)
        with TemporaryDirectory() as scratch:
            archive = download_basicsr(Path(scratch))
            unpack_basicsr(archive, root / BUNDLE)


def download_basicsr(folder: Path) -> Path:
    """Return the archive from the first of pip's sources that has it with the right hash."""
    settings = pip_settings()
    hashes = {"sha256": [BASICSR_SHA256]}
    failures = []
    with client_for(settings) as client:
        for location, is_index in pip_sources(settings).items():
            finder = PackageFinder(
                client,
                index_urls=[location] if is_index else [],
                find_links=[] if is_index else [location],
                no_binary=["basicsr"],
            )
            try:
                if package := finder.find_best_match(f"basicsr=={BASICSR_VERSION}").best:
                    return finder.download(package.link, folder, hashes)
                problem = "it does not list the archive"
            except Exception as error:  # as with pip, one source that is down does not rule out the others
                problem = f"{type(error).__name__}: {error}"
            failures.append(f"  {Link(location).redacted}: {problem}\n")
    raise SystemExit(
        f"Cannot get basicsr-{BASICSR_VERSION}.tar.gz with the SHA-256 {BASICSR_SHA256}.\n{''.join(failures)}"
        "Name your index in pip's configuration or in PIP_INDEX_URL, or the archive's folder in PIP_FIND_LINKS."
    )


def unpack_basicsr(archive: Path, bundle: Path) -> None:
    with TemporaryDirectory() as scratch, tarfile.open(archive) as contents:
        contents.extractall(scratch, filter="data")
        source = Path(scratch, f"basicsr-{BASICSR_VERSION}")
        shutil.rmtree(bundle, ignore_errors=True)
        shutil.copytree(source / "basicsr", bundle / "basicsr")
        shutil.copy(source / "LICENSE.txt", bundle)


def pip_settings() -> dict[str, str]:
    """Return what pip's configuration files and environment variables say. A build never sees pip's flags."""
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    entries = [line.split("=", 1) for line in listing.splitlines()]
    return {
        key.removeprefix(f"{section}."): ast.literal_eval(value)
        for section in PIP_SECTIONS
        for key, value in entries
        if key.startswith(f"{section}.")
    }


def pip_sources(settings: dict[str, str]) -> dict[str, bool]:
    """Return each place where pip would look, and whether it is an index or only a list of files."""
    sources = dict.fromkeys(settings.get("find-links", "").split(), False)
    if settings.get("no-index", "").lower() not in PIP_TRUE:
        index = settings.get("index-url", "https://pypi.org/simple")
        sources |= dict.fromkeys([index, *settings.get("extra-index-url", "").split()], True)
    return sources


def client_for(settings: dict[str, str]) -> Any:
    client = PyPIClient(
        trusted_hosts=settings.get("trusted-host", "").split(),
        verify=ssl.create_default_context(cafile=settings["cert"]) if "cert" in settings else True,
        proxy=settings.get("proxy") or None,
        timeout=60,
    )
    client.auth = MultiDomainBasicAuth(prompting=False, index_urls=pip_sources(settings))
    return client


if __name__ == "__main__":
    setup(
        packages=[*find_packages(include=["csd_basicsr*"]), "csd_basicsr.options"],
        package_dir={"csd_basicsr.options": "options"},
        cmdclass={"build_py": BuildWithBasicSR},
    )
