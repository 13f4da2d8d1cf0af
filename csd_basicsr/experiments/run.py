"""One run of an experiment: trained, or resumed, and then tested once."""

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

Means = dict[str, float]  # by data set and metric, as in "LOL psnr"
ALSO_FOR_THE_TEST = ("network_g", "model_type", "num_gpu", "plugins", "tuned")


@dataclass(frozen=True)
class Run:
    name: str  # its folder under experiments/ and results/
    train: Path
    test: Path | None  # None leaves it at the training file's last validation
    overrides: Sequence[str] = ()
    seed: int | None = None  # None leaves it to the training file

    @property
    def record(self) -> Path:
        return Path("results", self.name, "means.json")

    @property
    def scored_folder(self) -> Path:
        return Path("results" if self.test else "experiments", self.name)

    def training_overrides(self) -> list[str]:
        seed = [] if self.seed is None else [f"manual_seed={self.seed}"]
        return [*self.overrides, *seed, f"name={self.name}"]

    def test_overrides(self, checkpoint: Path) -> list[str]:
        shared = [override for override in self.overrides if override.startswith(ALSO_FOR_THE_TEST)]
        return [*shared, f"path:pretrain_network_g={checkpoint.as_posix()}", f"name={self.name}"]

    def commands(self) -> list[list[str]]:
        training = ["train", "--auto_resume", "-opt", str(self.train), "--force_yml", *self.training_overrides()]
        checkpoint = Path("experiments", self.name, "models", "net_g_latest.pth")
        testing = ["test", "-opt", str(self.test), "--force_yml", *self.test_overrides(checkpoint)]
        return [training, testing] if self.test else [training]

    def read_files(self) -> list[Options]:
        """Return what the option files say now."""
        return [OptionFile(file).options for file in (self.train, self.test) if file]

    def read_means(self) -> Means:
        summaries = map(Summary.read, sorted(self.scored_folder.glob("scores/*.json")))
        return {
            f"{summary.data_set} {metric}": details["mean"]
            for summary in summaries
            for metric, details in summary.metrics.items()
        }


def finish(runs: Sequence[Run], jobs: int = 1) -> list[Means]:
    """Do whatever is left of each run. After a failure or a signal the others save their state and stop."""
    processes = _Processes(jobs)
    files_at_start = [run.read_files() for run in runs]
    with ThreadPoolExecutor(jobs) as pool:
        try:
            work = zip(runs, files_at_start, strict=True)
            for outcome in as_completed([pool.submit(_finish, run, files, processes) for run, files in work]):
                outcome.result()
        finally:
            processes.stop()
    return [from_json_numbers(json.loads(run.record.read_bytes())) for run in runs]


def _finish(run: Run, files_at_start: list[Options], processes: _Processes) -> None:
    if run.record.exists():
        return
    for arguments in run.commands():
        if run.read_files() != files_at_start:
            raise CSDError(f"An option file of {run.name} was edited meanwhile. Restore it, and run the command again.")
        processes.call(run.name, arguments)
    write_json(run.record, to_json_numbers(run.read_means()))
    print(f"Finished {run.name}", flush=True)


class _Processes:
    def __init__(self, jobs: int) -> None:
        # Processes that each take every core all run several times slower.
        threads = {"OMP_NUM_THREADS": str(max(torch.get_num_threads() // jobs, 1))} if jobs > 1 else {}
        self.environment = threads | dict(os.environ)
        self.started: list[subprocess.Popen[str]] = []
        self.warnings: set[str] = set()
        self.lock, self.is_stopped = Lock(), False

    def call(self, name: str, arguments: list[str]) -> None:
        """Of the output only new warnings are passed on, as it is all in the run's log."""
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
        last_lines: deque[str] = deque(maxlen=20)
        with process:
            for line in process.stdout or ():
                last_lines.append(line)
                if (warning := line.partition(" WARNING: ")[2].strip()) and warning not in self.warnings:
                    self.warnings.add(warning)
                    print(f"{name}: {warning}", file=sys.stderr, flush=True)
        if process.returncode:
            raise CSDError(f"{name} did not finish (status {process.returncode}):\n{''.join(last_lines).rstrip()}")

    def stop(self) -> None:
        with self.lock:
            self.is_stopped = True
            for process in self.started:
                process.terminate()
