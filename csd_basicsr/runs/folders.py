"""Where a run's files go, and what becomes of those that are not of its line of descent."""

import json
import re
import shutil
import time
from itertools import count
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError
from csd_basicsr.runs import history
from csd_basicsr.runs.lineage import copy_lineage
from csd_basicsr.runs.named_files import named_files
from csd_basicsr.storage.atomic import write_whole
from csd_basicsr.storage.locks import check_none_owned_below

BY_ITERATION = re.compile(
    r"training_states/(\d+)\.state|visualization/decomposition/.+/(\d+)/[^/]+"
    r"|(?:models|scores|visualization)/.+_(\d+)\.(?:pth|csv|png)"
)


def run_paths(root: Path, name: str, is_train: bool) -> dict[str, str]:
    """The keys that BasicSR's models look for under `path`."""
    folder = root / ("experiments" if is_train else "results") / name
    inside = ("models", "training_states", "visualization") if is_train else ("visualization",)
    paths = {"experiments_root" if is_train else "results_root": folder, "log": folder}
    return {key: str(path) for key, path in (paths | {key: folder / key for key in inside}).items()}


def tensorboard_folder(opt: dict[str, Any]) -> Path:
    return Path(opt["root_path"], "tb_logger", opt["name"])


def parent_run(opt: dict[str, Any]) -> Path | None:
    """The folder of the run whose state this one goes on from, which may be its own."""
    state = opt["is_train"] and opt["path"].get("resume_state")
    return Path(state).absolute().parent.parent if state else None


def goes_on(opt: dict[str, Any]) -> bool:
    """Whether the run resumes from a state in its own folder."""
    own = Path(opt["path"]["log"], "training_states").resolve()
    return bool(parent_run(opt)) and Path(opt["path"]["resume_state"]).parent.resolve() == own


def check_folder(opt: dict[str, Any]) -> None:
    """Refuse a new run that would move aside what it needs, or what another run is writing."""
    if goes_on(opt):
        return
    folder = Path(opt["path"]["log"])
    for file in named_files(opt):
        if Path(file.path).resolve().is_relative_to(folder.resolve()):
            raise CSDError(f"A new run would move {folder} aside, but needs {file.path}. Give the run another name.")
    check_none_owned_below(folder)


def open_folder(opt: dict[str, Any], done: int) -> None:
    """Leave in the run's folder only what led to iteration `done`. Call it once the run is known to start."""
    folder, parent = Path(opt["path"]["log"]), parent_run(opt)
    if is_resumed := goes_on(opt):
        _set_aside(folder, done)
    else:
        for earlier in (folder, tensorboard_folder(opt)) if opt["is_train"] else (folder,):
            if earlier.exists():
                print(f"Moved the earlier run to {earlier.rename(archive_name(earlier))}", flush=True)
    for path in run_paths(Path(opt["root_path"]), opt["name"], opt["is_train"]).values():
        Path(path).mkdir(parents=True, exist_ok=True)
    if parent and not is_resumed:  # so that --auto_resume finds the start of this branch
        copy_lineage(parent, folder)
        for file in (*parent.glob(history.FILE_NAME), *parent.glob(f"models/net_*_{done}.pth")):
            write_whole(folder / file.relative_to(parent), file.read_bytes())
        write_whole(folder / "training_states" / f"{done}.state", Path(opt["path"]["resume_state"]).read_bytes())


def _set_aside(folder: Path, done: int) -> None:
    """If the run had got further, its later files become an archived run of their own."""
    later = sorted(file for file in folder.glob("*/**/*") if _iteration(file.relative_to(folder)) > done)
    if not (states := [file for file in later if file.suffix == ".state"]):
        return
    latest = [*folder.glob("models/*_latest.pth"), *folder.glob("scores/**/*.json")]
    best = json.loads(record.read_bytes())["best"] if (record := folder / "best.json").exists() else {}
    if any(metric["iter"] > done for data_set in best.values() for metric in data_set.values()):
        latest += [*folder.glob("models/*_best.pth"), record]
    (archive := archive_name(folder)).mkdir()
    for file in filter(Path.exists, (folder / name for name in (history.FILE_NAME, "options.yml", "run.json"))):
        shutil.copy(file, archive)
    copy_lineage(folder, archive)
    # The states go last, so that the next start finishes what a kill interrupts.
    for file in (*latest, *(file for file in later if file.suffix != ".state"), *states):
        (target := archive / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, target)
    print(f"Moved what came after iteration {done} to {archive}", flush=True)


def _iteration(file: Path) -> int:
    found = BY_ITERATION.fullmatch(file.as_posix())
    return int("".join(found.groups(""))) if found else 0


def archive_name(path: Path, suffix: str = "") -> Path:
    """Return BasicSR's name for what is moved aside, with a number if it is taken. A file keeps its `suffix`."""
    stem = f"{path.name.removesuffix(suffix)}_archived_{time.strftime('%Y%m%d_%H%M%S')}"
    stems = (f"{stem}_{number}" if number else stem for number in count())
    names = (path.with_name(each + suffix) for each in stems)
    return next(name for name in names if not name.exists())
