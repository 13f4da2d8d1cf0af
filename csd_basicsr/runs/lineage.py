"""What made a run: the pixels of its data, its starting weights, and the user's code. It is kept in `lineage.json`.

Paths say nothing of these, since a set can be prepared again and a plugin edited under the same name.
"""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from csd_basicsr.runs.json_files import read_json
from csd_basicsr.storage.atomic import write_json, write_whole
from csd_basicsr.user_plugins import Code

FILE_NAME = "lineage.json"
CODE_FOLDER = "code"
FORMAT = 1
DIGEST_LENGTH = 16  # hexadecimal digits


@dataclass
class Stage:
    """A stretch of a run in which nothing changed. A run has several only if it was resumed with changes."""

    start: int  # the iteration that it went on from
    recipe: str  # a digest of the options that decide the weights, except the seed
    files: dict[str, str]  # a digest of each data set's pixels and of each file of weights, by its option
    code: str | None  # a digest of the user's code, which is also the folder of its copy


@dataclass
class Training:
    """The run that made a tested checkpoint, as it stood at the time of the test."""

    options: dict[str, Any]
    stages: list[Stage] | None  # None for a run of a version before 0.11
    iteration: int


@dataclass
class Lineage:
    """The content of `lineage.json`: a run's own stages and, for a test, the training of its checkpoint."""

    stages: list[Stage]
    training: Training | None = None

    def write(self, run_folder: Path) -> None:
        write_json(run_folder / FILE_NAME, {"format": FORMAT} | asdict(self))

    def continued(self, stage: Stage) -> Lineage:
        """Return the lineage of this run once it goes on with `stage`, which may start before its own end."""
        stages = [earlier for earlier in self.stages if earlier.start < stage.start]
        is_unchanged = bool(stages) and replace(stages[-1], start=stage.start) == stage
        if not is_unchanged:
            stages.append(stage)
        return Lineage(stages)


def read_lineage(run_folder: Path) -> Lineage | None:
    """Return a run's lineage, or None for a run of a version before 0.11, which recorded none."""
    file = run_folder / FILE_NAME
    if not file.exists():
        return None
    record = read_json(file, FORMAT)
    stages = [Stage(**stage) for stage in record["stages"]]
    training = _training_from(record["training"]) if record["training"] else None
    return Lineage(stages, training)


def _training_from(record: dict[str, Any]) -> Training:
    stages = record["stages"]
    if stages:
        stages = [Stage(**stage) for stage in stages]
    return Training(record["options"], stages, record["iteration"])


def copy_lineage(source: Path, target: Path) -> None:
    """Copy the record and the code that it names, from one run's folder to another."""
    if (source / CODE_FOLDER).exists():
        shutil.copytree(source / CODE_FOLDER, target / CODE_FOLDER, dirs_exist_ok=True)
    if (source / FILE_NAME).exists():
        write_whole(target / FILE_NAME, (source / FILE_NAME).read_bytes())


def keep_code(code: Code, run_folder: Path) -> None:
    """Save a copy of the user's code in the run's folder, under its digest."""
    folder = run_folder / CODE_FOLDER / str(code_digest(code))
    for name, content in code.items():
        write_whole(folder / name, content)


def code_digest(code: Code) -> str | None:
    """Return one digest of all the files of the user's code, or None if there are none."""
    if not code:
        return None
    digests = {}
    for name, content in code.items():
        normalised = content.replace(b"\r\n", b"\n")  # Git may give a file other line endings on another system
        digests[name] = hashlib.sha256(normalised).hexdigest()
    return digest_of(digests)


def digest_of(value: object) -> str:
    """Return a short digest of plain data, which does not depend on the order of its keys."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]
