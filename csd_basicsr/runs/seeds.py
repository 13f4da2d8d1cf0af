"""Whether two runs are seeds of one method, whose scores may be averaged."""

from pathlib import PurePath

from csd_basicsr.runs.lineage import Stage
from csd_basicsr.runs.named_files import NamedFile, Options, with_path, without_paths
from csd_basicsr.runs.records import RunRecord
from csd_basicsr.runs.training_link import tested_checkpoint


def are_seeds(run: RunRecord, other: RunRecord) -> bool:
    """Say whether two runs differ in nothing but their seed and their name."""
    return look_like_seeds(run, other) and not hidden_difference(run, other)


def look_like_seeds(run: RunRecord, other: RunRecord) -> bool:
    """Say whether their options differ in the seed, and otherwise only in the name."""
    if None in (run.seed, other.seed) or run.seed == other.seed:
        return False
    first = _comparable_options(run)
    second = _comparable_options(other)
    if not (_has_full_lineage(run) and _has_full_lineage(other)):
        return first == second

    # Their files are compared by content in `hidden_difference`, so the paths do not matter.
    if _checkpoint_name(run) != _checkpoint_name(other):
        return False
    return [without_paths(options) for options in first] == [without_paths(options) for options in second]


def hidden_difference(run: RunRecord, other: RunRecord) -> str | None:
    """Say what sets two runs apart although their options are alike, if anything does."""
    if run.unfinished_progress or other.unfinished_progress:
        return "a training did not reach its end"
    if difference := difference_in_inputs(run, other):
        return difference
    if _has_full_lineage(run) and _has_full_lineage(other):
        is_alike = _training_stages(run) == _training_stages(other)
    else:
        is_alike = len(_training_stages(run)) <= 1 and len(_training_stages(other)) <= 1
    return None if is_alike else "a training was resumed with changes, or had another number of processes"


def difference_in_inputs(run: RunRecord, other: RunRecord) -> str | None:
    """Say how the data, the starting weights or the user's code of two runs differ, if they do or may."""
    if not _were_scored_alike(run, other):
        return "they were scored on different pictures"
    if not (_has_full_lineage(run) and _has_full_lineage(other)):
        all_options = _comparable_options(run) + _comparable_options(other)
        uses_plugins = any(options.get("plugins") for options in all_options)
        return "the code of their plugins was not recorded" if uses_plugins else None
    if _code_digests(run) != _code_digests(other):
        return "the code of their plugins differs"
    unshared = _file_digests(run) ^ _file_digests(other)
    if unshared:
        first_option = min(option for option, _ in unshared)
        return f"the content of {first_option} differs"
    return None


def _comparable_options(run: RunRecord) -> list[Options]:
    """Return the options of the run and of its training, without what differs from seed to seed."""
    own_options = run.options
    if checkpoint := _checkpoint_of_test(run):  # each seed's lies in a folder of its own
        own_options = with_path(own_options, checkpoint, PurePath(checkpoint.path).name)
    training_options = run.training.options if run.training else {}
    return [_without_name_and_seed(own_options), _without_name_and_seed(training_options)]


def _without_name_and_seed(options: Options) -> Options:
    return {key: value for key, value in options.items() if key not in ("name", "manual_seed")}


def _checkpoint_of_test(run: RunRecord) -> NamedFile | None:
    return None if run.is_training else tested_checkpoint(run.options)


def _checkpoint_name(run: RunRecord) -> str | None:
    """Return a name such as `net_g_best.pth` for a test, and None for a training."""
    checkpoint = _checkpoint_of_test(run)
    return PurePath(checkpoint.path).name if checkpoint else None


def _has_full_lineage(run: RunRecord) -> bool:
    """Say whether the lineage covers the whole run. One that an earlier version began starts later than 0."""
    training_stages = _training_stages(run)
    if not run.stages or not training_stages:
        return False
    return training_stages[0].start == 0


def _training_stages(run: RunRecord) -> list[Stage]:
    if run.training and run.training.stages:
        return run.training.stages
    return []


def _code_digests(run: RunRecord) -> tuple[set[str | None], set[str | None]]:
    """Return the digests of the code that trained the network, and of the code that was scored."""
    in_training = {stage.code for stage in _training_stages(run)}
    in_scoring = {stage.code for stage in run.stages or ()}
    return in_training, in_scoring


def _file_digests(run: RunRecord) -> set[tuple[str, str]]:
    """Return each option that names a file, with its digest, except the tested checkpoint: each seed has its own."""
    digests: set[tuple[str, str]] = set()
    for stage in _training_stages(run):
        digests.update(stage.files.items())
    if checkpoint := _checkpoint_of_test(run):
        for stage in run.stages or ():
            digests.update((option, digest) for option, digest in stage.files.items() if option != checkpoint.option)
    return digests


def _were_scored_alike(run: RunRecord, other: RunRecord) -> bool:
    """Say whether two runs were scored on the same images, data set by data set."""
    if len(run.summaries) != len(other.summaries):
        return False
    return all(ours.has_the_images_of(theirs) for ours, theirs in zip(run.summaries, other.summaries, strict=True))
