"""Which samples each iteration gets, and at what size. Only the seed and the iteration decide."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np


class Draw(NamedTuple):
    """One sample of a batch. Its `slot` is a place in the epoch, and modulo the number of images it is an index."""

    epoch: int
    slot: int
    gt_size: int | None


class Phase(NamedTuple):
    """The crops and batches that hold once `after` iterations are done."""

    after: int
    batch: int
    gt_size: int | None = None


def phases_of(dataset_opt: dict[str, Any], gpus: int = 1) -> list[Phase]:
    """Return a training set's first phase, and one for each entry of `progressive`, which keeps what it omits."""
    changes = [{"after": 0}, *(dataset_opt.get("progressive") or ())]
    phases = []
    for change in changes:
        dataset_opt = dataset_opt | change
        batch = dataset_opt["batch_size_per_gpu"] * gpus
        phases.append(Phase(change["after"], batch, dataset_opt.get("gt_size")))
    return phases


class _Span(NamedTuple):
    """A phase's part of the run. It starts a new epoch, so that an epoch has one size of batch."""

    phase: Phase
    iterations: range
    first_epoch: int
    epoch_length: int  # in iterations
    slots: int  # the samples that an epoch shuffles: each image once or more


class IterationSampler:
    """Draws one rank's batches for the current epoch.

    Args:
        images: The length of the data set.
        enlarge_ratio: How often an epoch has each image, as BasicSR's `dataset_enlarge_ratio`.
        phases: The sizes of batches and crops, in the order in which they begin.
        rank: The number of this process.
        world_size: The number of processes, which share each iteration's samples.
        seed: The run's seed, which with the epoch decides the order.
        iterations: Those still to be run, counted from 0. A resumed run so starts in the middle of an epoch.
    """

    def __init__(
        self,
        images: int,
        enlarge_ratio: float,
        phases: list[Phase],
        rank: int,
        world_size: int,
        seed: int,
        iterations: range,
    ) -> None:
        self.rank = rank
        self.world_size = world_size
        self.seed = seed
        self.iterations = iterations
        self.spans: list[_Span] = []
        self.epochs = 0

        phases = [phase for phase in phases if phase.after < iterations.stop]
        ends = [phase.after for phase in phases[1:]] + [iterations.stop]
        for phase, end in zip(phases, ends, strict=True):
            samples_per_iteration = phase.batch * world_size
            slots_for_one_iteration = images * math.ceil(samples_per_iteration / images)
            slots = max(math.ceil(images * enlarge_ratio), slots_for_one_iteration)
            epoch_length = slots // samples_per_iteration
            self.spans.append(_Span(phase, range(phase.after, end), self.epochs, epoch_length, slots))
            epoch_starts = range(phase.after, end, epoch_length)
            self.epochs += len(epoch_starts)
        self.epoch = self.epoch_of(iterations.start)

    def epoch_of(self, iteration: int) -> int:
        span = next(span for span in reversed(self.spans) if span.phase.after <= iteration)
        return span.first_epoch + (iteration - span.phase.after) // span.epoch_length

    def pixels_until(self, stop: int) -> int:
        """Count the pixels in this rank's crops, from the first of `iterations` to `stop`, as a measure of the work."""
        pixels = 0
        for span in self.spans:
            first = max(span.iterations.start, self.iterations.start)
            end = min(span.iterations.stop, stop)
            side = span.phase.gt_size or 1
            pixels += max(end - first, 0) * span.phase.batch * side**2
        return pixels

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[Draw]]:
        # This is no generator itself, so that the epoch is read now and not at the first batch.
        return self._batches(self.epoch)

    def __len__(self) -> int:
        return len(self._remaining_positions(self.epoch))

    def _batches(self, epoch: int) -> Iterator[list[Draw]]:
        span = self._span_of(epoch)
        order = np.random.default_rng([self.seed, epoch]).permutation(span.slots).tolist()
        samples_per_iteration = span.phase.batch * self.world_size
        for position in self._remaining_positions(epoch):
            start = position * samples_per_iteration
            slots_of_all_ranks = order[start : start + samples_per_iteration]
            own_slots = slots_of_all_ranks[self.rank :: self.world_size]
            yield [Draw(epoch, slot, span.phase.gt_size) for slot in own_slots]

    def _span_of(self, epoch: int) -> _Span:
        return next(span for span in reversed(self.spans) if span.first_epoch <= epoch)

    def _remaining_positions(self, epoch: int) -> range:
        """Return which of the epoch's batches are still to come, counted from its first."""
        span = self._span_of(epoch)
        epoch_start = span.phase.after + (epoch - span.first_epoch) * span.epoch_length
        first = max(self.iterations.start - epoch_start, 0)
        end = min(span.iterations.stop - epoch_start, span.epoch_length)
        return range(first, end)
