"""Rows of changes to one option file, each run over several seeds, and their table."""

from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from csd_basicsr.errors import CSDError
from csd_basicsr.experiments.ablations import Rows
from csd_basicsr.experiments.ownership import claimed
from csd_basicsr.experiments.run import Means, Run, finish
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.runs.scores import spread, write_scores
from csd_basicsr.storage.atomic import write_whole


class Grid(NamedTuple):
    name: str
    train: Path
    test: Path | None
    overrides: list[str]  # for every row
    rows: Rows
    seeds: dict[str, int]  # how many, by row

    def run(self, jobs: int) -> str:
        """Finish every run, and return the table."""
        runs = {(row, seed): self._run(row, seed) for row in self.rows for seed in range(self.seeds[row])}
        train, test = (file and OptionFile(file).options for file in (self.train, self.test))
        settings = {"overrides": self.overrides, "train": train, "test": test}
        self._require_scores()
        with claimed(self.name, settings) as folder:
            means = dict(zip(runs, finish(list(runs.values()), jobs), strict=True))
            rows = [_summary(row, [means[row, seed] for seed in range(self.seeds[row])]) for row in self.rows]
            table = tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)
            write_scores(folder / "table.csv", {Path(runs[key].name).name: means[key] for key in runs}, "run")
            write_whole(folder / "table.md", f"{table}\n".encode())
        return table

    def _run(self, row: str, seed: int) -> Run:
        overrides = [*self.overrides, *self.rows[row], f"manual_seed={seed}"]
        return Run(f"{self.name}/{row}_seed{seed}", self.train, self.test, overrides)

    def _require_scores(self) -> None:
        file = OptionFile(self.test or self.train)
        for override in () if self.test else self.overrides:
            file.override(override)
        if not (isinstance(val := file.options.get("val"), dict) and val.get("metrics")):
            raise CSDError(f"{file.path} has no val:metrics, so the table would be empty. Add them, or give --test.")


def _summary(row: str, repeats: list[Means]) -> dict[str, str]:
    cells = {key: spread([repeat[key] for repeat in repeats]) for key in repeats[0]}
    return {"row": row, "seeds": str(len(repeats))} | cells
