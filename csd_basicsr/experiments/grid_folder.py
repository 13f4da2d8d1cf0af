"""The folder under results/ that a whole grid of runs shares, with their table.

One command works in it at a time, and its `grid.json` ensures that all its runs have the same settings, data and code.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.experiments.planned_run import PlannedRun
from csd_basicsr.experiments.rehearsal import rehearse
from csd_basicsr.runs.file_digests import file_digest
from csd_basicsr.runs.folders import archive_name
from csd_basicsr.runs.json_files import read_json
from csd_basicsr.runs.lineage import code_digest
from csd_basicsr.runs.named_files import NamedFile, named_files
from csd_basicsr.storage.atomic import write_json
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.storage.ownership import Kind
from csd_basicsr.user_plugins import code_in_use

FORMAT = 2  # format 1 has no digests
CODE_KEY = "the code of the plugins"  # among the digests, whose keys are shown to the user
TABLE = Kind("table")

type Digests = dict[str, str | None]  # by the path of a data set or of weights, and one for the code


@contextmanager
def owning_grid_folder(name: str, settings: dict[str, Any], runs: Sequence[PlannedRun]) -> Iterator[Path]:
    """Lock a grid's folder and yield it, unless it has runs that were made in another way than these would be."""
    if not stays_inside(name):
        raise CSDError(f"The name {name!r} {NOT_INSIDE}.")
    folder = Path("results", name)
    with owning(folder):
        digests = _rehearse_and_digest(runs)
        record = folder / "grid.json"
        if _has_earlier_runs(name):
            digests = _merge_with_record(record, settings, digests)
        write_json(record, {"format": FORMAT, "digests": digests} | settings)
        yield folder


def write_table(path: Path, content: bytes) -> None:
    """Write a table. One that is not ours to replace moves aside, since a refusal would end hours of training."""
    if path.exists() and not TABLE.owns(path):
        archive = path.rename(archive_name(path, path.suffix))
        print(f"Moved the earlier table to {archive}", flush=True)
    TABLE.write(path, content)


def _has_earlier_runs(name: str) -> bool:
    """Say whether any run of the grid has saved a training state, or has finished."""
    training_states = Path("experiments", name).glob("**/*.state")
    finished_records = Path("results", name).glob("*/means.json")
    return any(training_states) or any(finished_records)


def _rehearse_and_digest(runs: Sequence[PlannedRun]) -> Digests:
    """Check the runs' options, and return the digests of the files and the plugins that they name."""
    # Runs that differ only in their seed name the same files, so one of them stands for all.
    distinct_runs = {(run.train, run.test, *run.overrides): run for run in runs}
    files: dict[str, NamedFile] = {}
    plugins: set[str] = set()
    for run in distinct_runs.values():
        for options in rehearse(run):
            files |= {file.path: file for file in named_files(options)}
            plugins.update(options.get("plugins") or ())

    digests: Digests = {path: file_digest(file) for path, file in files.items()}
    digests[CODE_KEY] = code_digest(code_in_use(sorted(plugins)))
    return digests


def _merge_with_record(record: Path, settings: dict[str, Any], digests: Digests) -> Digests:
    """Return the digests of the earlier runs with those of the new ones, if nothing has changed between them."""
    advice = "Choose another --name."
    earlier = read_json(record, FORMAT) if record.exists() else {}
    if any(earlier.get(key) != value for key, value in settings.items()):
        raise CSDError(f"{record.parent} belongs to runs with other settings. {advice}")
    # Format 1 can vouch only for runs without plugins.
    earlier_digests: Digests = earlier.get("digests", {CODE_KEY: None})
    changed = [key for key in digests if key in earlier_digests and earlier_digests[key] != digests[key]]
    if changed:
        raise CSDError(listing(f"{record.parent} has runs from before these changed. {advice}", changed))
    return earlier_digests | digests
