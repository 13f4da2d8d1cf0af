"""Which samples each iteration gets, and at what size. Only the seed and the iteration decide."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np


class Draw(NamedTuple):
    epoch: int
    slot: int
    gt_size: int | None


class Phase(NamedTuple):
    """The crops and batches that hold once `after` iterations are done."""

    after: int
    batch: int
    gt_size: int | None = None


def phases_of(dataset_opt: dict[str, Any], gpus: int = 1) -> list[Phase]:
    """Each entry of `progressive` keeps whatever it does not change."""
    phases = []
    for change in ({"after": 0}, *(dataset_opt.get("progressive") or ())):
        dataset_opt = dataset_opt | change
        phases.append(Phase(change["after"], dataset_opt["batch_size_per_gpu"] * gpus, dataset_opt.get("gt_size")))
    return phases


class _Span(NamedTuple):
    """A phase's part of the run. It starts a new epoch, so that an epoch has one size of batch."""

    phase: Phase
    iterations: range
    first_epoch: int
    epoch_starts: range
    slots: int  # the samples that an epoch shuffles: each image once or more


class IterationSampler:
    """Draws one rank's batches for those `iterations` (counted from 0) that fall in the current epoch."""

    def __init__(
        self, images: int, enlarge: float, phases: list[Phase], rank: int, ranks: int, seed: int, iterations: range
    ) -> None:
        self.rank, self.ranks, self.seed, self.iterations = rank, ranks, seed, iterations
        self.spans: list[_Span] = []
        self.epochs = 0
        phases = [phase for phase in phases if phase.after < iterations.stop]
        for phase, end in zip(phases, [*(phase.after for phase in phases[1:]), iterations.stop], strict=True):
            step = phase.batch * ranks
            slots = max(math.ceil(images * enlarge), images * math.ceil(step / images))  # one batch at least
            starts = range(phase.after, end, slots // step)
            self.spans.append(_Span(phase, range(phase.after, end), self.epochs, starts, slots))
            self.epochs += len(starts)
        self.epoch = self.epoch_of(iterations.start)

    def epoch_of(self, iteration: int) -> int:
        span = next(span for span in reversed(self.spans) if span.phase.after <= iteration)
        return span.first_epoch + (iteration - span.phase.after) // span.epoch_starts.step

    def pixels_until(self, stop: int) -> int:
        """A measure of the work from the first of `iterations` to `stop`."""
        return sum(
            len(range(max(span.start, self.iterations.start), min(span.stop, stop))) * batch * (side or 1) ** 2
            for (_, batch, side), span, *_ in self.spans
        )

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[Draw]]:
        epoch, (span, positions) = self.epoch, self._remaining()
        order = np.random.default_rng([self.seed, epoch]).permutation(span.slots).tolist()
        step = span.phase.batch * self.ranks
        batches = (order[position * step + self.rank : (position + 1) * step : self.ranks] for position in positions)
        return ([Draw(epoch, slot, span.phase.gt_size) for slot in batch] for batch in batches)

    def __len__(self) -> int:
        return len(self._remaining()[1])

    def _remaining(self) -> tuple[_Span, range]:
        """The current epoch's span, and which of its batches are still to come."""
        span = next(span for span in reversed(self.spans) if span.first_epoch <= self.epoch)
        length = span.epoch_starts.step
        start = span.phase.after + (self.epoch - span.first_epoch) * length
        return span, range(max(self.iterations.start - start, 0), min(span.iterations.stop - start, length))
