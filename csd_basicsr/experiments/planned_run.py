"""The runs that a grid plans, and the processes that train or resume each of them and then test it."""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import torch

from csd_basicsr.errors import CSDError
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.runs.json_files import from_json_numbers, to_json_numbers
from csd_basicsr.runs.named_files import Options
from csd_basicsr.runs.summaries import Summary
from csd_basicsr.storage.atomic import write_json

type Means = dict[str, float]  # by data set and metric, as in "LOL psnr"

# Overrides of the training that start with one of these apply to its test too.
SHARED_WITH_TEST = ("network_g", "model_type", "num_gpu", "plugins", "tuned")
LINES_SHOWN_ON_FAILURE = 20


@dataclass(frozen=True)
class PlannedRun:
    """One training that a grid plans, with its test."""

    name: str  # its folder under experiments/ and results/
    train: Path
    test: Path | None  # None scores the run by its last validation
    overrides: Sequence[str] = ()
    seed: int | None = None  # None keeps the training file's seed

    @property
    def means_file(self) -> Path:
        """The file of the run's mean scores. It is written last, so it marks the run as finished."""
        return Path("results", self.name, "means.json")

    @property
    def scored_folder(self) -> Path:
        """The folder that holds the scores: the test's, or else the training's."""
        return Path("results" if self.test else "experiments", self.name)

    def training_overrides(self) -> list[str]:
        seed = [] if self.seed is None else [f"manual_seed={self.seed}"]
        return [*self.overrides, *seed, f"name={self.name}"]

    def test_overrides(self, checkpoint: Path) -> list[str]:
        shared = [override for override in self.overrides if override.startswith(SHARED_WITH_TEST)]
        return [*shared, f"path:pretrain_network_g={checkpoint.as_posix()}", f"name={self.name}"]

    def commands(self) -> list[list[str]]:
        """Return the arguments of `basicsr` that train this run, and then those that test it."""
        training = ["train", "--auto_resume", "-opt", str(self.train), "--force_yml", *self.training_overrides()]
        if not self.test:
            return [training]
        checkpoint = Path("experiments", self.name, "models", "net_g_latest.pth")
        testing = ["test", "-opt", str(self.test), "--force_yml", *self.test_overrides(checkpoint)]
        return [training, testing]

    def read_option_files(self) -> list[Options]:
        """Return what the option files say now."""
        return [OptionFile(file).options for file in (self.train, self.test) if file]

    def read_means(self) -> Means:
        """Return the mean of each metric on each data set, from the run's summaries."""
        means = {}
        for file in sorted(self.scored_folder.glob("scores/*.json")):
            summary = Summary.read(file)
            for metric, details in summary.metrics.items():
                means[f"{summary.data_set} {metric}"] = details["mean"]
        return means


def finish_runs(runs: Sequence[PlannedRun], jobs: int = 1) -> list[Means]:
    """Do whatever is left of each run, `jobs` at a time, and return their mean scores.

    After a failure or a signal, the runs that are at work save their state and stop.
    """
    processes = _Processes(jobs)
    files_at_start = [run.read_option_files() for run in runs]
    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [
                pool.submit(_finish_one, run, files, processes) for run, files in zip(runs, files_at_start, strict=True)
            ]
            for future in as_completed(futures):
                future.result()  # raises the run's error, if it had one
        finally:
            processes.stop()
    return [from_json_numbers(json.loads(run.means_file.read_bytes())) for run in runs]


def _finish_one(run: PlannedRun, files_at_start: list[Options], processes: _Processes) -> None:
    """Train and test a run, unless it is finished already."""
    if run.means_file.exists():
        return
    for arguments in run.commands():
        if run.read_option_files() != files_at_start:
            raise CSDError(f"An option file of {run.name} was edited meanwhile. Restore it, and run the command again.")
        processes.call(run.name, arguments)
    write_json(run.means_file, to_json_numbers(run.read_means()))
    print(f"Finished {run.name}", flush=True)


class _Processes:
    """The `basicsr` processes of a grid, which several threads start and which all stop together."""

    def __init__(self, jobs: int) -> None:
        self.environment = dict(os.environ)
        if jobs > 1:  # processes that each take every core all run several times slower
            threads_each = max(torch.get_num_threads() // jobs, 1)
            self.environment.setdefault("OMP_NUM_THREADS", str(threads_each))
        self.started: list[subprocess.Popen[str]] = []
        self.warnings_shown: set[str] = set()
        self.lock = Lock()
        self.is_stopped = False

    def call(self, name: str, arguments: list[str]) -> None:
        """Run `basicsr` for the run `name`, and wait. Only new warnings are shown, as its log has all the output."""
        process = self._start(arguments)
        last_lines: deque[str] = deque(maxlen=LINES_SHOWN_ON_FAILURE)
        with process:
            for line in process.stdout or ():
                last_lines.append(line)
                self._show_new_warning(name, line)
        if process.returncode:
            output = "".join(last_lines).rstrip()
            raise CSDError(f"{name} did not finish (status {process.returncode}):\n{output}")

    def stop(self) -> None:
        """Ask every process to stop, and let no more start."""
        with self.lock:
            self.is_stopped = True
            for process in self.started:
                process.terminate()

    def _start(self, arguments: list[str]) -> subprocess.Popen[str]:
        with self.lock:
            if self.is_stopped:
                raise CancelledError
            process = subprocess.Popen(
                [sys.executable, "-m", "csd_basicsr", *arguments],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=self.environment,
                errors="replace",
            )
            self.started.append(process)
        return process

    def _show_new_warning(self, name: str, line: str) -> None:
        _, _, message = line.partition(" WARNING: ")
        warning = message.strip()
        if warning and warning not in self.warnings_shown:
            self.warnings_shown.add(warning)
            print(f"{name}: {warning}", file=sys.stderr, flush=True)
