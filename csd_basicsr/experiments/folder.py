"""An experiment's folder under results/. It has one command at a time, and one set of settings, data and code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.experiments.rehearsal import rehearse
from csd_basicsr.experiments.run import Run
from csd_basicsr.runs.folders import archive_name
from csd_basicsr.runs.ingredients import file_digest
from csd_basicsr.runs.json_files import read_json
from csd_basicsr.runs.lineage import code_digest
from csd_basicsr.runs.named_files import named_files
from csd_basicsr.storage.atomic import write_json
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.storage.ownership import Kind
from csd_basicsr.user_plugins import code_in_use

FORMAT = 2  # 1 has no digests
CODE = "the code of the plugins"
TABLE = Kind("table")

type Digests = dict[str, str | None]  # by the path of a data set or of weights, and one for the code


@contextmanager
def claimed(name: str, settings: dict[str, Any], runs: Sequence[Run]) -> Iterator[Path]:
    """Own the folder, unless it has runs that were made in another way than these would be."""
    if not stays_inside(name):
        raise CSDError(f"The name {name!r} {NOT_INSIDE}.")
    folder = Path("results", name)
    with owning(folder):
        digests = _digests(runs)
        record = folder / "grid.json"
        is_begun = any(Path("experiments", name).glob("**/*.state")) or any(folder.glob("*/means.json"))
        if is_begun:
            digests = _joined(record, settings, digests)
        write_json(record, {"format": FORMAT, "digests": digests} | settings)
        yield folder


def write_table(path: Path, content: bytes) -> None:
    """A table that was edited, or that an earlier version wrote, moves aside: hours of training end here."""
    if path.exists() and not TABLE.owns(path):
        print(f"Moved the earlier table to {path.rename(archive_name(path, path.suffix))}", flush=True)
    TABLE.write(path, content)


def _digests(runs: Sequence[Run]) -> Digests:
    unseeded = {(run.train, run.test, *run.overrides): run for run in runs}
    all_options = [options for run in unseeded.values() for options in rehearse(run)]
    files = {file.path: file for options in all_options for file in named_files(options)}
    plugins = {plugin for options in all_options for plugin in options.get("plugins") or ()}
    digests: Digests = {path: file_digest(file) for path, file in files.items()}
    return digests | {CODE: code_digest(code_in_use(sorted(plugins)))}


def _joined(record: Path, settings: dict[str, Any], digests: Digests) -> Digests:
    """Return the digests of the earlier runs with those of the new ones, if nothing has changed between them."""
    advice = "Choose another --name."
    earlier = read_json(record, FORMAT) if record.exists() else {}
    if any(earlier.get(key) != value for key, value in settings.items()):
        raise CSDError(f"{record.parent} belongs to runs with other settings. {advice}")
    # Format 1 can vouch only for runs without plugins.
    earlier_digests: Digests = earlier.get("digests", {CODE: None})
    if changed := [key for key, digest in digests.items() if earlier_digests.get(key, digest) != digest]:
        raise CSDError(listing(f"{record.parent} has runs from before these changed. {advice}", changed))
    return earlier_digests | digests
