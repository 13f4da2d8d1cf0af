import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from csd_basicsr.host.sampler import IterationSampler, Phase, phases_of

TOTAL = 20
sizes = st.tuples(st.integers(1, 8), st.integers(1, 50))
schedules = st.builds(
    lambda first, later: [Phase(after, *size) for after, size in sorted(({0: first} | later).items())],
    sizes,
    st.dictionaries(st.integers(1, TOTAL + 5), sizes, max_size=3),
)


def batches(images, enlarge, phases, rank=0, ranks=1, done=0):
    sampler, drawn = IterationSampler(images, enlarge, phases, rank, ranks, 7, range(done, TOTAL)), []
    for epoch in range(sampler.epoch, sampler.epoch_of(TOTAL - 1) + 1):
        sampler.set_epoch(epoch)
        assert len(sampler) == len(list(sampler))
        drawn += sampler
    return drawn


@given(st.integers(1, 30), st.integers(1, 3), schedules, st.integers(1, 4), st.integers(0, TOTAL))
def test_it_resumes_where_it_was_and_ranks_never_overlap(images, enlarge, phases, ranks, done):
    by_rank = [batches(images, enlarge, phases, rank, ranks) for rank in range(ranks)]
    assert batches(images, enlarge, phases, 0, ranks, done) == by_rank[0][done:]
    draws = [draw[:2] for own in by_rank for batch in own for draw in batch]
    assert len(set(draws)) == len(draws)


@given(st.integers(1, 30), schedules, st.integers(0, TOTAL))
def test_each_iteration_has_the_sizes_of_its_phase(images, phases, done):
    wanted = [max(phase for phase in phases if phase.after <= iteration)[1:] for iteration in range(done, TOTAL)]
    assert [(len(batch), batch[0].gt_size) for batch in batches(images, 1, phases, done=done)] == wanted
    sampler = IterationSampler(images, 1, phases, 0, 1, 7, range(done, TOTAL))
    assert sampler.pixels_until(TOTAL) == sum(batch * side**2 for batch, side in wanted)


def test_the_order_is_the_one_that_states_of_format_1_rely_on():
    drawn = [draw[:2] for batch in batches(10, 1, [Phase(0, 2)], rank=1, ranks=2) for draw in batch]
    shuffles = [np.random.default_rng([7, epoch]).permutation(10) for epoch in range(10)]
    assert drawn == [(epoch, slot) for epoch, order in enumerate(shuffles) for slot in order[1:8:2]]


def test_a_phase_keeps_what_it_does_not_change():
    changes = [{"after": 5, "gt_size": 64}, {"after": 9, "batch_size_per_gpu": 1}]
    phases = phases_of({"gt_size": 32, "batch_size_per_gpu": 4, "progressive": changes}, gpus=2)
    assert phases == [(0, 8, 32), (5, 8, 64), (9, 2, 64)]
