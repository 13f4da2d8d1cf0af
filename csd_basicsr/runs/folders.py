"""Where a run's files go, and how files that it would overwrite are moved to an archive first."""

import json
import re
import shutil
import time
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError
from csd_basicsr.runs import history
from csd_basicsr.runs.lineage import copy_lineage
from csd_basicsr.runs.named_files import named_files
from csd_basicsr.storage.atomic import write_whole
from csd_basicsr.storage.locks import check_none_owned_below

# The files that belong to one iteration, by their paths in the run's folder. The group is that iteration.
ITERATION_FILES = (
    re.compile(r"training_states/(\d+)\.state"),
    re.compile(r"visualization/decomposition/.+/(\d+)/[^/]+"),
    re.compile(r"(?:models|scores|visualization)/.+_(\d+)\.(?:pth|csv|png)"),
)


def run_paths(root: Path, name: str, is_train: bool) -> dict[str, str]:
    """Return the folders of a run, by the keys that BasicSR's models look for under `path`."""
    if is_train:
        folder = root / "experiments" / name
        paths = {
            "experiments_root": folder,
            "log": folder,
            "models": folder / "models",
            "training_states": folder / "training_states",
            "visualization": folder / "visualization",
        }
    else:
        folder = root / "results" / name
        paths = {"results_root": folder, "log": folder, "visualization": folder / "visualization"}
    return {key: str(path) for key, path in paths.items()}


def tensorboard_folder(opt: dict[str, Any]) -> Path:
    return Path(opt["root_path"], "tb_logger", opt["name"])


def parent_run(opt: dict[str, Any]) -> Path | None:
    """Return the folder of the run whose state this one resumes from, which may be its own. A fresh run has none."""
    if not opt["is_train"]:
        return None
    state = opt["path"].get("resume_state")
    return Path(state).absolute().parent.parent if state else None


def resumes_own_run(opt: dict[str, Any]) -> bool:
    """Say whether the run resumes from a state in its own folder."""
    if not parent_run(opt):
        return False
    own_states = Path(opt["path"]["log"], "training_states")
    state = Path(opt["path"]["resume_state"])
    return state.parent.resolve() == own_states.resolve()


def check_run_folder(opt: dict[str, Any]) -> None:
    """Refuse a new run that would move aside a file that it needs, or a folder that another run is writing."""
    if resumes_own_run(opt):
        return
    folder = Path(opt["path"]["log"])
    for file in named_files(opt):
        if Path(file.path).resolve().is_relative_to(folder.resolve()):
            raise CSDError(f"A new run would move {folder} aside, but needs {file.path}. Give the run another name.")
    check_none_owned_below(folder)


def open_run_folder(opt: dict[str, Any], done: int) -> None:
    """Make the run's folder hold only what led to iteration `done`. Call it once the run is known to start."""
    folder = Path(opt["path"]["log"])
    parent = parent_run(opt)
    resumes_itself = resumes_own_run(opt)

    if resumes_itself:
        _archive_later_files(folder, done)
    else:
        _archive_earlier_run(folder)
        if opt["is_train"]:
            _archive_earlier_run(tensorboard_folder(opt))

    paths = run_paths(Path(opt["root_path"]), opt["name"], opt["is_train"])
    for path in paths.values():
        Path(path).mkdir(parents=True, exist_ok=True)

    if parent and not resumes_itself:
        _copy_starting_point(parent, Path(opt["path"]["resume_state"]), folder, done)


def archive_name(path: Path, suffix: str = "") -> Path:
    """Return BasicSR's name for what is moved aside, with a number if it is taken. A file keeps its `suffix`."""
    stem = f"{path.name.removesuffix(suffix)}_archived_{time.strftime('%Y%m%d_%H%M%S')}"
    archive = path.with_name(stem + suffix)
    number = 0
    while archive.exists():
        number += 1
        archive = path.with_name(f"{stem}_{number}{suffix}")
    return archive


def _archive_earlier_run(folder: Path) -> None:
    if folder.exists():
        archive = folder.rename(archive_name(folder))
        print(f"Moved the earlier run to {archive}", flush=True)


def _copy_starting_point(parent: Path, state: Path, folder: Path, done: int) -> None:
    """Copy what a branch of another run starts from, so that `--auto_resume` finds it in the branch's own folder."""
    copy_lineage(parent, folder)
    files = [*parent.glob(history.FILE_NAME), *parent.glob(f"models/net_*_{done}.pth")]
    for file in files:
        write_whole(folder / file.relative_to(parent), file.read_bytes())
    write_whole(folder / "training_states" / f"{done}.state", state.read_bytes())


def _archive_later_files(folder: Path, done: int) -> None:
    """If the run had got further than iteration `done`, make its later files an archived run of their own."""
    later = sorted(file for file in folder.glob("*/**/*") if _iteration_of(file.relative_to(folder)) > done)
    later_states = [file for file in later if file.suffix == ".state"]
    later_outputs = [file for file in later if file.suffix != ".state"]
    if not later_states:
        return
    unnumbered = _outdated_unnumbered_files(folder, done)

    archive = archive_name(folder)
    archive.mkdir()
    for name in (history.FILE_NAME, "options.yml", "run.json"):
        if (folder / name).exists():
            shutil.copy(folder / name, archive)
    copy_lineage(folder, archive)

    # The states go last, so that the next start finishes what a kill interrupts.
    for file in (*unnumbered, *later_outputs, *later_states):
        target = archive / file.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, target)
    print(f"Moved what came after iteration {done} to {archive}", flush=True)


def _outdated_unnumbered_files(folder: Path, done: int) -> list[Path]:
    """Return the latest checkpoints and scores, and the best checkpoints too if a best score came after `done`."""
    files = [*folder.glob("models/*_latest.pth"), *folder.glob("scores/**/*.json")]
    best_record = folder / "best.json"
    if best_record.exists():
        by_data_set = json.loads(best_record.read_bytes())["best"]
        best_iterations = [best["iter"] for by_metric in by_data_set.values() for best in by_metric.values()]
        if any(iteration > done for iteration in best_iterations):
            files += [*folder.glob("models/*_best.pth"), best_record]
    return files


def _iteration_of(relative_path: Path) -> int:
    """Return the iteration that a file in a run's folder belongs to, or 0 if its path has none."""
    for pattern in ITERATION_FILES:
        if match := pattern.fullmatch(relative_path.as_posix()):
            return int(match[1])
    return 0
