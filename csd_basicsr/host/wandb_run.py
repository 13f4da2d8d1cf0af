"""Mirroring a run's TensorBoard log to Weights & Biases. BasicSR's own way calls a function that wandb has dropped."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from basicsr.utils import get_root_logger

from csd_basicsr.errors import CSDError
from csd_basicsr.runs.folders import resumes_own_run


@contextmanager
def mirroring(opt: dict[str, Any]) -> Iterator[str]:
    """Yield the id of the wandb run. Enter this before TensorBoard's writer is opened, and leave it afterwards."""
    import wandb

    options = opt["logger"]["wandb"]
    earlier_id = options.get("resume_id") or _recorded_id(opt)
    try:
        run = wandb.init(
            project=options["project"],
            name=opt["name"],
            id=earlier_id,
            resume="allow" if earlier_id else None,
            config=opt,
            sync_tensorboard=True,
        )
    except wandb.Error as error:
        raise CSDError(f"wandb could not start: {error} To log without a server, set WANDB_MODE=offline.") from error
    get_root_logger().info(f"Logging to wandb with id={run.id}, in the project {options['project']}.")
    try:
        yield run.id
    except BaseException:
        run.finish(exit_code=1)
        raise
    run.finish()


def _recorded_id(opt: dict[str, Any]) -> str | None:
    """Return the wandb id of a run that goes on in its own folder, so that it goes on in wandb too."""
    record = Path(opt["path"]["log"], "run.json")
    if not (resumes_own_run(opt) and record.exists()):
        return None
    return json.loads(record.read_bytes()).get("wandb_id")
