from statistics import median

import numpy as np
import pytest
from hand_kernels import completed, device
from vendor_schedules import SCHEDULES, add, modelled_us


@pytest.mark.parametrize(("soc", "op"), SCHEDULES)
def test_schedules_rank_as_the_vendor_measured_with_a_median_error_under_a_fifth(soc, op):
    modelled = {schedule: modelled_us(soc, schedule) for schedule in SCHEDULES[soc, op]}
    ranked = sorted(modelled, key=lambda schedule: schedule.vendor_us)
    assert [each.name for each in sorted(modelled, key=modelled.get)] == [each.name for each in ranked]
    assert median(abs(time / schedule.vendor_us - 1) for schedule, time in modelled.items()) < 0.2


@pytest.mark.parametrize("copies", [1, 2])
def test_the_sample_kernel_adds(copies):
    x, y = np.random.default_rng(0).normal(size=(2, 5120)).astype(np.float16)
    (z,), _ = device(completed(add(3, 512, copies, elements=x.size))).run([x, y])
    assert z.tobytes() == (x + y).tobytes()
