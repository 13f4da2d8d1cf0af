"""A run's best scores: when a validation beats them, and the file `best.json` that keeps them."""

import json
import math
from pathlib import Path
from statistics import fmean
from typing import Any

from csd_basicsr.errors import CSDError
from csd_basicsr.runs.json_files import to_json_number
from csd_basicsr.storage.atomic import write_json

FORMAT = 2  # format 1 lacks `images`, and has numbers that are not valid JSON

type Best = dict[str, Any]  # BasicSR's `better`, `val` and `iter`, and in `images` the finite scores behind `val`
type BestResults = dict[str, dict[str, Best]]  # by data set, then by metric


def update_best(best: Best, mean: float, scores: dict[str, float], iteration: int | str) -> bool:
    """Put a validation's mean in the place of the best so far if it is as good, and say whether it was."""
    finite = {name: score for name, score in scores.items() if math.isfinite(score)}
    earlier = best.get("images", {})
    shared = finite.keys() & earlier.keys()
    if shared and finite.keys() != earlier.keys():
        # The two means omit different images. Getting an easy pair exactly right must not make a checkpoint lose.
        new = fmean(finite[name] for name in shared)
        old = fmean(earlier[name] for name in shared)
    else:
        new = mean
        old = best["val"]
    is_as_good = new >= old if best["better"] == "higher" else new <= old
    if is_as_good:
        best |= {"val": mean, "iter": iteration, "images": finite}
    return is_as_good


def write_best(path: Path, results: BestResults) -> None:
    """Write the best scores as valid JSON, which has no numbers for infinity and NaN."""
    encoded: BestResults = {}
    for data_set, by_metric in results.items():
        encoded[data_set] = {metric: best | {"val": to_json_number(best["val"])} for metric, best in by_metric.items()}
    write_json(path, {"format": FORMAT, "best": encoded})


def read_best(path: Path) -> BestResults:
    """Read the best scores of this format or an earlier one."""
    saved = json.loads(path.read_bytes())
    if saved["format"] > FORMAT:
        raise CSDError(f"{path} was written by a newer csd_basicsr; upgrade to resume this run.")
    results: BestResults = {}
    for data_set, by_metric in saved["best"].items():
        results[data_set] = {}
        for metric, best in by_metric.items():
            # In format 1 a single pair could make a mean infinite, and no later checkpoint would ever beat it.
            if saved["format"] > 1 or math.isfinite(best["val"]):
                results[data_set][metric] = best | {"val": float(best["val"])}
    return results
