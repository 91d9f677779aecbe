from statistics import median

import numpy as np
import pytest
from hand_kernels import completed, device
from vendor_cube_schedules import Product, cube_schedules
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


def test_products_rank_as_the_vendor_measured_and_come_within_a_tenth():
    families, names = cube_schedules(), ("single buffer", "double buffer", "2 rounds, unit flag")
    for soc in ("Ascend910B1", "Ascend950PR_9589"):
        schedules = [each for each in families[soc, "product"] if each.name in names]
        times = [modelled_us(soc, each) for each in schedules]
        assert times == sorted(times, reverse=True)
        assert times == pytest.approx([each.vendor_us for each in schedules], rel=0.1)


def test_the_sample_product_multiplies():
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 256, 256)).astype(np.float16)
    product = Product("Ascend910B1", (64, 64), (128, 176), 2, 2, (2, 1), unit_flag=True, size=256)
    (c,), _ = device(completed(product.text, product.soc)).run([a, b])
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.T.astype(np.float32))
