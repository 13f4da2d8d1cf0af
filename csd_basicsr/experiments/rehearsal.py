"""Trying a run's test on an untrained network, so that a test file that does not fit costs no hours of training."""

from pathlib import Path
from tempfile import TemporaryDirectory

from csd_basicsr.errors import CSDError
from csd_basicsr.experiments.planned_run import PlannedRun
from csd_basicsr.host.dry_run import save_untrained, try_test
from csd_basicsr.host.options.request import RunRequest, read_options
from csd_basicsr.runs.named_files import Options, with_path
from csd_basicsr.runs.training_link import tested_checkpoint


def rehearse(run: PlannedRun) -> list[Options]:
    """Check a run's files, try its test, and return the options of the training and of any test."""
    training = RunRequest(run.train, is_train=True, overrides=run.training_overrides())
    training_options = read_options(training)
    if not run.test:
        return [training_options]
    with TemporaryDirectory() as folder:
        checkpoint = save_untrained(training, Path(folder))
        test = RunRequest(run.test, is_train=False, overrides=run.test_overrides(checkpoint))
        try:
            test_options = try_test(test)
        except CSDError as error:
            reason = str(error).replace(str(checkpoint), "the trained checkpoint")
            raise CSDError(f"{run.test} cannot test what {run.name} would train. {reason}") from error

    # The untrained checkpoint is gone, and must not count among the files that the run needs.
    if untrained := tested_checkpoint(test_options):
        test_options = with_path(test_options, untrained, "")
    return [training_options, test_options]
