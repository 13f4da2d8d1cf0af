"""What happens between the iterations of BasicSR's training loop."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from types import FrameType
from typing import Any

import torch
from basicsr.utils import get_root_logger
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from csd_basicsr.errors import Stopped
from csd_basicsr.foreign.probing import one_picture
from csd_basicsr.host.distributed import Ranks
from csd_basicsr.host.forecast import forecasting
from csd_basicsr.host.loader import seed_generators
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
        val_loaders: list[Any],
        tb_logger: Any,
        ranks: Ranks,
        begin: Callable[[], None],
    ) -> None:
        self.model, self.sampler, self.ranks = model, sampler, ranks
        self.val_loaders, self.tb_logger = val_loaders, tb_logger
        self.done = self.saved = sampler.iterations.start
        self.validated: dict[Any, int] = {}
        self.stop_signal = 0
        self.open_folder, self.since, self.has_begun = begin, time.monotonic(), False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def watch(self, stack: ExitStack) -> None:
        """Handle signals and show the progress until `stack` closes."""
        self.stack = stack
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, self._request_stop))
        hidden = True if self.ranks.rank else None  # None hides it unless there is a terminal
        self.bar = stack.enter_context(tqdm(initial=self.done, total=self.sampler.iterations.stop, disable=hidden))
        if not self.bar.disable:
            stack.enter_context(logging_redirect_tqdm([get_root_logger()]))

    def _request_stop(self, number: int, _frame: FrameType | None) -> None:
        if number == self.stop_signal == signal.SIGINT:
            raise KeyboardInterrupt
        self.stop_signal = number

    def resume_training(self, state: dict[str, Any]) -> None:
        self.model.resume_training(state)
        # The loop saves before it validates, so the earlier process may have ended between the two.
        if (val := self.model.opt.get("val")) and self.done and self.done % val["val_freq"] == 0:
            points = read_history(parent_run(self.model.opt) or self.model.run_folder)
            noted = [title for point in points if point["iteration"] == self.done for title in point["values"]]
            for loader in self.val_loaders:
                if not any(title.startswith(f"{loader.dataset.opt['name']} ") for title in noted):
                    self.validation(loader, self.done, self.tb_logger, val["save_img"])

    def _begin(self) -> None:
        if not self.has_begun:
            self.model.check_loss()
            self.open_folder()
            start, is_first = self.sampler.iterations.start, self.ranks.rank == 0
            self.history = History(self.model.run_folder, start, self.since) if is_first else None
            self.has_begun = True

    def update_learning_rate(self, current_iter: int, warmup_iter: int) -> None:
        """The loop's first call in every iteration."""
        if current_iter % self.ranks.interval == 0 and (stop_signal := self.ranks.maximum(self.stop_signal)):
            self._save_progress()
            self.ranks.wait()  # a launcher kills every rank once one has exited
            advice = f"Add --auto_resume to go on from iteration {self.done}."
            raise Stopped(stop_signal, advice if self.has_begun else "The run had not begun, so nothing has changed.")
        if self.done == self.sampler.iterations.start and self.model.device.type == "cpu" and self.ranks.rank == 0:
            self.stack.enter_context(forecasting(self.sampler, lambda: self.done, self.model.recipe["network_g:type"]))
        self._seed(current_iter)
        self.model.update_learning_rate(current_iter, warmup_iter)

    def feed_data(self, batch: dict[str, Any]) -> None:
        # BasicSR's CUDA prefetcher allocates on its own stream, which may reuse the memory while this one reads it.
        for value in batch.values():
            if isinstance(value, torch.Tensor) and value.is_cuda:
                value.record_stream(torch.cuda.current_stream())
        self.model.feed_data(batch)

    def optimize_parameters(self, current_iter: int) -> None:
        is_first = self.done == self.sampler.iterations.start
        try:
            with first_step(self.model) if is_first else nullcontext():
                self.model.optimize_parameters(current_iter)
        except AttributeError, TypeError:  # as from a loss that is given a tuple
            if isinstance(output := getattr(self.model, "output", None), tuple | list | dict):
                one_picture(self.model.get_bare_model(self.model.net_g), output)
            raise
        self._begin()
        self.done = current_iter
        self.bar.update()

    def get_current_log(self) -> dict[str, float]:
        losses = self.model.get_current_log()
        self._note(losses)
        return losses

    def save(self, epoch: int, current_iter: int) -> None:
        self._begin()
        self._save_progress()  # at the end BasicSR writes no state, so a run could not be extended
        if current_iter == -1:
            self.model.save(epoch, current_iter)

    def validation(self, loader: Any, current_iter: int, tb_logger: Any, save_img: bool) -> None:
        if self.validated.get(loader) != current_iter:  # the loop validates its last iteration twice
            self.validated[loader] = current_iter
            self._begin()
            self._seed(0)
            self.model.validation(loader, current_iter, tb_logger, save_img)
            name = loader.dataset.opt["name"]
            self._note({f"{name} {metric}": mean for metric, mean in self.model.mean_scores.get(name, {}).items()})

    def _note(self, values: dict[str, float]) -> None:
        if self.history:
            self.history.add(self.done, values)

    def _save_progress(self) -> None:
        if self.saved != self.done:
            self._note({})  # the time so far
            self.model.save(self.sampler.epoch_of(self.done), self.done)
            self.saved = self.done

    def _seed(self, iteration: int) -> None:
        seed = seed_generators(self.sampler.seed, 1, iteration, self.ranks.rank)
        if self.model.device.type == "cuda":
            torch.cuda.manual_seed_all(seed)
