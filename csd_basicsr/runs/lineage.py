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

FILE_NAME, CODE_FOLDER, FORMAT = "lineage.json", "code", 1
DIGEST_LENGTH = 16


@dataclass
class Stage:
    """A stretch of a run in which nothing changed. A run has several only if it was resumed with changes."""

    start: int  # the iteration that it went on from
    recipe: str  # a digest of the options that decide the weights, but for the seed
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
    stages: list[Stage]
    training: Training | None = None

    def write(self, run_folder: Path) -> None:
        write_json(run_folder / FILE_NAME, {"format": FORMAT} | asdict(self))

    def continued(self, stage: Stage) -> Lineage:
        """Return the lineage of this run once it goes on with `stage`, which may start before its own end."""
        stages = [earlier for earlier in self.stages if earlier.start < stage.start]
        is_unchanged = bool(stages) and replace(stages[-1], start=stage.start) == stage
        return Lineage(stages if is_unchanged else [*stages, stage])


def read_lineage(run_folder: Path) -> Lineage | None:
    """Return None for a run of a version before 0.11."""
    if not (run_folder / FILE_NAME).exists():
        return None
    record = read_json(run_folder / FILE_NAME, FORMAT)
    lineage = Lineage([Stage(**stage) for stage in record["stages"]])
    if training := record["training"]:
        stages = training["stages"] and [Stage(**stage) for stage in training["stages"]]
        lineage.training = Training(training["options"], stages, training["iteration"])
    return lineage


def copy_lineage(source: Path, target: Path) -> None:
    """Copy the record and the code that it names, from one run's folder to another."""
    if (source / CODE_FOLDER).exists():
        shutil.copytree(source / CODE_FOLDER, target / CODE_FOLDER, dirs_exist_ok=True)
    if (source / FILE_NAME).exists():
        write_whole(target / FILE_NAME, (source / FILE_NAME).read_bytes())


def keep_code(code: Code, run_folder: Path) -> None:
    for name, content in code.items():
        write_whole(run_folder / CODE_FOLDER / str(code_digest(code)) / name, content)


def code_digest(code: Code) -> str | None:
    # Git may give one file other line endings on another system.
    digests = {name: hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest() for name, content in code.items()}
    return digest_of(digests) if code else None


def digest_of(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]
