"""Rows of changes to one option file, each run over several seeds, and their table."""

from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from csd_basicsr.errors import CSDError
from csd_basicsr.experiments.ablations import Rows
from csd_basicsr.experiments.folder import claimed, write_table
from csd_basicsr.experiments.run import Means, Run, finish
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.runs.records import read_run
from csd_basicsr.runs.scores import as_csv, spread
from csd_basicsr.runs.seeds import other_ingredients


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
        with claimed(self.name, settings, list(runs.values())) as folder:
            means = dict(zip(runs, finish(list(runs.values()), jobs), strict=True))
            _check_comparable(list(runs.values()))
            rows = [_summary(row, [means[row, seed] for seed in range(self.seeds[row])]) for row in self.rows]
            table = tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)
            write_table(folder / "table.csv", as_csv({Path(runs[key].name).name: means[key] for key in runs}, "run"))
            write_table(folder / "table.md", f"{table}\n".encode())
        return table

    def _run(self, row: str, seed: int) -> Run:
        return Run(f"{self.name}/{row}_seed{seed}", self.train, self.test, [*self.overrides, *self.rows[row]], seed)

    def _require_scores(self) -> None:
        file = OptionFile(self.test or self.train)
        for override in () if self.test else self.overrides:
            file.override(override)
        if not (isinstance(val := file.options.get("val"), dict) and val.get("metrics")):
            raise CSDError(f"{file.path} has no val:metrics, so the table would be empty. Add them, or give --test.")


def _check_comparable(runs: list[Run]) -> None:
    """Refuse a table if the data or a plugin changed while the grid was at work."""
    # A user may have deleted finished runs to save space.
    kept = [read_run(run.scored_folder, run.name) for run in runs if run.scored_folder.exists()]
    for run in kept[1:]:
        if difference := other_ingredients(kept[0], run):
            raise CSDError(
                f"{kept[0].name} and {run.name} cannot share a table, since {difference}. "
                "Delete the folders of the wrong one in experiments/ and results/, or choose another --name."
            )


def _summary(row: str, repeats: list[Means]) -> dict[str, str]:
    cells = {key: spread([repeat[key] for repeat in repeats]) for key in repeats[0]}
    return {"row": row, "seeds": str(len(repeats))} | cells
