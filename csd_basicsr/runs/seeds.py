"""Whether two runs are seeds of one method, whose scores may be averaged."""

from pathlib import PurePath

from csd_basicsr.runs.lineage import Stage
from csd_basicsr.runs.named_files import Options, with_path, without_paths
from csd_basicsr.runs.records import RunRecord
from csd_basicsr.runs.training_link import tested_checkpoint


def are_seeds(run: RunRecord, other: RunRecord) -> bool:
    return look_like_seeds(run, other) and not hidden_difference(run, other)


def look_like_seeds(run: RunRecord, other: RunRecord) -> bool:
    """Say whether their options differ in the seed, and otherwise only in the name."""
    if None in (run.seed, other.seed) or run.seed == other.seed:
        return False
    first, second = _recipe(run), _recipe(other)
    if _is_recorded(run) and _is_recorded(other):  # their files are compared by content, wherever they lie
        is_same_checkpoint = _checkpoint_name(run) == _checkpoint_name(other)
        return is_same_checkpoint and list(map(without_paths, first)) == list(map(without_paths, second))
    return first == second


def hidden_difference(run: RunRecord, other: RunRecord) -> str | None:
    """Say what sets two runs apart although their options are alike, if anything does."""
    if run.shortfall or other.shortfall:
        return "a training did not reach its end"
    if difference := other_ingredients(run, other):
        return difference
    if _is_recorded(run) and _is_recorded(other):
        is_alike = _training_stages(run) == _training_stages(other)
    else:
        is_alike = len(_training_stages(run)) <= 1 and len(_training_stages(other)) <= 1
    return None if is_alike else "a training was resumed with changes, or had another number of processes"


def other_ingredients(run: RunRecord, other: RunRecord) -> str | None:
    """Say how the data, the starting weights or the user's code of two runs differ, if they do or may."""
    if not _were_scored_alike(run, other):
        return "they were scored on different pictures"
    if not (_is_recorded(run) and _is_recorded(other)):
        uses_plugins = any(options.get("plugins") for options in (*_recipe(run), *_recipe(other)))
        return "the code of their plugins was not recorded" if uses_plugins else None
    if _code(run) != _code(other):
        return "the code of their plugins differs"
    if changed := _files(run) ^ _files(other):
        return f"the content of {min(option for option, _ in changed)} differs"
    return None


def _recipe(run: RunRecord) -> list[Options]:
    """Return the options of the run and of its training, without what differs from seed to seed."""
    own = run.options
    if not run.is_training and (checkpoint := tested_checkpoint(own)):
        own = with_path(own, checkpoint, PurePath(checkpoint.path).name)
    both = own, run.training.options if run.training else {}
    return [{key: value for key, value in options.items() if key not in ("name", "manual_seed")} for options in both]


def _checkpoint_name(run: RunRecord) -> str | None:
    """Return a name such as `net_g_best.pth` for a test, and None for a training."""
    checkpoint = None if run.is_training else tested_checkpoint(run.options)
    return PurePath(checkpoint.path).name if checkpoint else None


def _is_recorded(run: RunRecord) -> bool:
    """Say whether the lineage covers the whole run. One that an earlier version began starts later than 0."""
    trained = _training_stages(run)
    return bool(run.stages and trained and trained[0].start == 0)


def _training_stages(run: RunRecord) -> list[Stage]:
    return (run.training.stages if run.training else None) or []


def _code(run: RunRecord) -> tuple[set[str | None], set[str | None]]:
    """Return the digests of the code that trained the network, and of the code that was scored."""
    return {stage.code for stage in _training_stages(run)}, {stage.code for stage in run.stages or ()}


def _files(run: RunRecord) -> set[tuple[str, str]]:
    """Return each option that names a file, with the digest. The tested checkpoint is each seed's own."""
    files = {item for stage in _training_stages(run) for item in stage.files.items()}
    if not run.is_training and (checkpoint := tested_checkpoint(run.options)):
        files |= {item for stage in run.stages or () for item in stage.files.items() if item[0] != checkpoint.option}
    return files


def _were_scored_alike(run: RunRecord, other: RunRecord) -> bool:
    if len(run.summaries) != len(other.summaries):
        return False
    return all(ours.has_the_images_of(theirs) for ours, theirs in zip(run.summaries, other.summaries, strict=True))
