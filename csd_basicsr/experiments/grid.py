"""Rows of changes to one option file, each run over several seeds, and their table."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from csd_basicsr.errors import CSDError
from csd_basicsr.experiments.ablations import Rows
from csd_basicsr.experiments.grid_folder import owning_grid_folder, write_table
from csd_basicsr.experiments.planned_run import Means, PlannedRun, finish_runs
from csd_basicsr.host.options.option_file import OptionFile
from csd_basicsr.runs.records import read_run
from csd_basicsr.runs.scores import as_csv, mean_and_deviation
from csd_basicsr.runs.seeds import difference_in_inputs


class Grid(NamedTuple):
    """What one `basicsr grid` is asked to do."""

    name: str  # its folder under experiments/ and results/
    train: Path
    test: Path | None  # None scores each run by its last validation
    overrides: list[str]  # for every row
    rows: Rows
    seeds: dict[str, int]  # how many, by row

    def run(self, jobs: int) -> str:
        """Finish every run, `jobs` at a time, write the tables, and return the one in Markdown."""
        runs_by_row = {row: self._runs_of(row) for row in self.rows}
        runs = list(chain.from_iterable(runs_by_row.values()))
        settings = {
            "overrides": self.overrides,
            "train": OptionFile(self.train).options,
            "test": OptionFile(self.test).options if self.test else None,
        }
        self._require_metrics()

        with owning_grid_folder(self.name, settings, runs) as folder:
            all_means = finish_runs(runs, jobs)
            _check_comparable(runs)
            means_by_run = {_short_name(run): means for run, means in zip(runs, all_means, strict=True)}
            table = _markdown_table(runs_by_row, means_by_run)
            write_table(folder / "table.csv", as_csv(means_by_run, "run"))
            write_table(folder / "table.md", f"{table}\n".encode())
        return table

    def _runs_of(self, row: str) -> list[PlannedRun]:
        """Return one run for each of a row's seeds."""
        overrides = [*self.overrides, *self.rows[row]]
        seeds = range(self.seeds[row])
        return [PlannedRun(f"{self.name}/{row}_seed{seed}", self.train, self.test, overrides, seed) for seed in seeds]

    def _require_metrics(self) -> None:
        """Refuse a grid whose runs would give no scores."""
        if self.test:
            file = OptionFile(self.test)
        else:
            file = OptionFile(self.train)
            for override in self.overrides:
                file.override(override)
        val = file.options.get("val")
        if not isinstance(val, dict) or not val.get("metrics"):
            raise CSDError(f"{file.path} has no val:metrics, so the table would be empty. Add them, or give --test.")


def _check_comparable(runs: list[PlannedRun]) -> None:
    """Refuse a table if the data or a plugin changed while the grid was at work."""
    # A user may have deleted finished runs to save space.
    kept = [read_run(run.scored_folder, run.name) for run in runs if run.scored_folder.exists()]
    for run in kept[1:]:
        if difference := difference_in_inputs(kept[0], run):
            raise CSDError(
                f"{kept[0].name} and {run.name} cannot share a table, since {difference}. "
                "Delete the folders of the wrong one in experiments/ and results/, or choose another --name."
            )


def _short_name(run: PlannedRun) -> str:
    """Return a run's name without that of the grid, such as `base_seed0`."""
    return Path(run.name).name


def _markdown_table(runs_by_row: dict[str, list[PlannedRun]], means_by_run: dict[str, Means]) -> str:
    """Return a table with the mean and the standard deviation of each score, over each row's seeds."""
    lines = []
    for row, runs in runs_by_row.items():
        means_by_seed = [means_by_run[_short_name(run)] for run in runs]
        cells = {"row": row, "seeds": str(len(runs))}
        for title in means_by_seed[0]:
            cells[title] = mean_and_deviation([means[title] for means in means_by_seed])
        lines.append(cells)
    return tabulate(lines, headers="keys", tablefmt="github", disable_numparse=True)
