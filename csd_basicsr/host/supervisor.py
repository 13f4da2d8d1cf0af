"""What happens between the iterations of BasicSR's training loop."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from types import FrameType
from typing import Any

import torch
from basicsr.utils import get_root_logger
from torch.utils.data import DataLoader
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from csd_basicsr.errors import Stopped
from csd_basicsr.foreign.probing import one_picture
from csd_basicsr.host.distributed import Ranks
from csd_basicsr.host.forecast import forecasting
from csd_basicsr.host.loader import STEP_STREAM, seed_generators
from csd_basicsr.host.logs import LazyWriter
from csd_basicsr.host.model import HostModel
from csd_basicsr.host.sampler import IterationSampler
from csd_basicsr.host.trial import first_step
from csd_basicsr.runs.folders import parent_run
from csd_basicsr.runs.history import History, read_history


class Supervisor:
    """Takes the model's place in the loop, which has no hooks, and passes on every call that it does not handle.

    It opens the run's folder once a step has gone well, seeds each iteration, shows progress, and saves a state at
    the end and on Ctrl-C or SIGTERM.
    """

    def __init__(
        self,
        model: HostModel,
        sampler: IterationSampler,
        val_loaders: list[DataLoader[Any]],
        tb_logger: LazyWriter | None,
        ranks: Ranks,
        open_run_folder: Callable[[], None],
    ) -> None:
        self.model = model
        self.sampler = sampler
        self.val_loaders = val_loaders
        self.tb_logger = tb_logger
        self.ranks = ranks
        self.open_run_folder = open_run_folder

        self.start_time = time.monotonic()
        self.has_begun = False
        self.done = sampler.iterations.start  # how many iterations are finished
        self.last_saved = self.done
        self.last_validated: dict[DataLoader[Any], int] = {}
        self.stop_signal = 0  # the number of the signal that asked for a stop, if one has

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def watch(self, stack: ExitStack) -> None:
        """Handle signals and show the progress until `stack` closes."""
        self.stack = stack
        for number in (signal.SIGINT, signal.SIGTERM):
            earlier_handler = signal.signal(number, self._request_stop)
            stack.callback(signal.signal, number, earlier_handler)
        hidden = None if self.ranks.rank == 0 else True  # None hides it unless there is a terminal
        self.bar = stack.enter_context(tqdm(initial=self.done, total=self.sampler.iterations.stop, disable=hidden))
        if not self.bar.disable:
            stack.enter_context(logging_redirect_tqdm([get_root_logger()]))

    def _request_stop(self, number: int, _frame: FrameType | None) -> None:
        """Have the run stop before its next iteration, or at once on a second Ctrl-C."""
        if number == signal.SIGINT and self.stop_signal == signal.SIGINT:
            raise KeyboardInterrupt
        self.stop_signal = number

    def resume_training(self, state: dict[str, Any]) -> None:
        """Resume the model, and make up for any validation that the earlier process missed."""
        self.model.resume_training(state)
        # The loop saves before it validates, so the earlier process may have ended between the two.
        val = self.model.opt.get("val")
        validation_was_due = val and self.done > 0 and self.done % val["val_freq"] == 0
        if not validation_was_due:
            return
        points = read_history(parent_run(self.model.opt) or self.model.run_folder)
        recorded_titles = [title for point in points if point["iteration"] == self.done for title in point["values"]]
        for loader in self.val_loaders:
            if not any(title.startswith(f"{_set_name(loader)} ") for title in recorded_titles):
                self.validation(loader, self.done, self.tb_logger, val["save_img"])

    def _begin(self) -> None:
        """Open the run's folder and its history, unless that is done already or the loss is not finite."""
        if self.has_begun:
            return
        self.model.check_loss()
        self.open_run_folder()
        self.history = None
        if self.ranks.rank == 0:
            self.history = History(self.model.run_folder, self.sampler.iterations.start, self.start_time)
        self.has_begun = True

    def update_learning_rate(self, current_iter: int, warmup_iter: int) -> None:
        """Stop if a signal has asked for that, and else seed the iteration. The loop calls this first in each."""
        if current_iter % self.ranks.interval == 0:
            self._stop_if_asked()
        is_first = self.done == self.sampler.iterations.start
        if is_first and self.model.device.type == "cpu" and self.ranks.rank == 0:
            network_type = self.model.recipe["network_g:type"]
            self.stack.enter_context(forecasting(self.sampler, lambda: self.done, network_type))
        self._seed(current_iter)
        self.model.update_learning_rate(current_iter, warmup_iter)

    def _stop_if_asked(self) -> None:
        """Save a state and stop, if any rank has had a signal."""
        stop_signal = self.ranks.maximum(self.stop_signal)
        if not stop_signal:
            return
        self._save_progress()
        self.ranks.wait()  # a launcher kills every rank once one has exited
        if self.has_begun:
            raise Stopped(stop_signal, f"Add --auto_resume to go on from iteration {self.done}.")
        raise Stopped(stop_signal, "The run had not begun, so nothing has changed.")

    def feed_data(self, batch: dict[str, Any]) -> None:
        # BasicSR's CUDA prefetcher allocates on its own stream, which may reuse the memory while this one reads it.
        for value in batch.values():
            if isinstance(value, torch.Tensor) and value.is_cuda:
                value.record_stream(torch.cuda.current_stream())
        self.model.feed_data(batch)

    def optimize_parameters(self, current_iter: int) -> None:
        """Make one training step, and explain its error if the network does not fit the data or the losses."""
        is_first = self.done == self.sampler.iterations.start
        try:
            with first_step(self.model) if is_first else nullcontext():
                self.model.optimize_parameters(current_iter)
        except AttributeError, TypeError:  # as from a loss that is given a tuple
            output = getattr(self.model, "output", None)
            if isinstance(output, tuple | list | dict):
                one_picture(self.model.get_bare_model(self.model.net_g), output)  # raises an error that says so
            raise
        self._begin()
        self.done = current_iter
        self.bar.update()

    def get_current_log(self) -> dict[str, float]:
        losses = self.model.get_current_log()
        self._add_to_history(losses)
        return losses

    def save(self, epoch: int, current_iter: int) -> None:
        """Save the checkpoint and the state. At the end of the run the loop passes -1, for the latest checkpoint."""
        self._begin()
        self._save_progress()  # at the end BasicSR writes no state, so a run could not be extended
        if current_iter == -1:
            self.model.save(epoch, current_iter)

    def validation(
        self, loader: DataLoader[Any], current_iter: int, tb_logger: LazyWriter | None, save_img: bool
    ) -> None:
        """Validate on one data set, always from the same seed, and add the means to the history."""
        if self.last_validated.get(loader) == current_iter:  # the loop validates its last iteration twice
            return
        self.last_validated[loader] = current_iter
        self._begin()
        self._seed(0)
        self.model.validation(loader, current_iter, tb_logger, save_img)
        name = _set_name(loader)
        means = self.model.mean_scores.get(name, {})
        self._add_to_history({f"{name} {metric}": mean for metric, mean in means.items()})

    def _add_to_history(self, values: dict[str, float]) -> None:
        if self.history:
            self.history.add(self.done, values)

    def _save_progress(self) -> None:
        """Save a checkpoint and a state, unless this iteration has them already."""
        if self.last_saved != self.done:
            self._add_to_history({})  # which records the time so far
            self.model.save(self.sampler.epoch_of(self.done), self.done)
            self.last_saved = self.done

    def _seed(self, iteration: int) -> None:
        seed = seed_generators(self.sampler.seed, STEP_STREAM, iteration, self.ranks.rank)
        if self.model.device.type == "cuda":
            torch.cuda.manual_seed_all(seed)


def _set_name(loader: DataLoader[Any]) -> str:
    dataset: Any = loader.dataset  # BasicSR's data sets keep their options, of which PyTorch's type knows nothing
    return dataset.opt["name"]
