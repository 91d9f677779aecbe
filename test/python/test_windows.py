"""Convolution and pooling: right on awkward cases, in few launches, and steered by their schedules."""

import pytest
from agreement import ARCHITECTURES, assert_device_agrees, assert_same_bits
from graphs import random_graph
from random_products import assert_exact, scheduled, small_integers
from random_windows import Network, random_network
from xdsl_ascend import api
from xdsl_ascend.dialects.elements import Element

SAME = {"padding": [(1, 1), (1, 1)]}


@pytest.mark.parametrize("seed", range(10))
def test_the_device_equals_the_reference_on_a_random_layer(seed):
    text, options = random_network(seed)
    assert_exact(text, **options)


@pytest.mark.parametrize("seed", range(5))
def test_the_device_equals_the_reference_on_a_random_graph_with_windows(seed):
    graph = random_graph(seed, families=["windows"], max_count=2_000)
    assert_device_agrees(graph.text, graph.inputs, soc=ARCHITECTURES[seed % len(ARCHITECTURES)])


def test_a_residual_block_takes_one_launch_for_its_layouts_and_one_for_each_convolution():
    block = Network("f16", 1, 16, 12, 12).conv(16, (3, 3), True, **SAME).relu()
    block.conv(16, (1, 3), padding=[(0, 0), (1, 1)]).residual().relu()
    assert len(api.compile(block.text, soc="Ascend910B2").timeline()) == 3


@pytest.mark.parametrize(
    "fields",
    ["tile = [16, 16, 32], lhs_depth = 160", "tile = [48, 20, 64], split = 3", "cores = 2, buffers = 1"],
)
def test_tiles_may_cut_the_rows_of_the_image_and_its_planes_anywhere(fields):
    layer = Network("f16", 1, 40, 23, 9).conv(20, (3, 2), True, stride=(2, 1), padding=[(5, 4), (1, 0)])
    assert_exact(scheduled(layer.text, "Ascend910B2", fields))


@pytest.mark.parametrize(("element", "soc"), [("f16", "Ascend910B2"), ("f8E5M2", "Ascend950PR_9589")])
def test_the_fused_form_means_what_the_convolution_does(element, soc):
    graph = Network(element, 2, 34, 5, 6).conv(6, (3, 2), True, 2, Element.F32, dilation=(1, 2), **SAME).text
    fused = scheduled(graph, soc, "cores = 1")
    inputs = small_integers(graph)
    assert "fusion.img2col" in fused
    assert_same_bits(*([each + 0 for each in api.evaluate(text, *inputs)] for text in (fused, graph)))


@pytest.mark.parametrize(
    ("shape", "window", "options"),
    [
        ((1, 2, 700), (300,), {"stride": (50,)}),
        ((1, 2, 400), (70,), {"stride": (64,)}),
        ((1, 0, 5), (3,), {}),
        ((1, 2, 0), (3,), {"padding": [(2, 2)]}),
    ],
    ids=["long filter", "long stride", "no channels", "only padding"],
)
def test_what_img2col_cannot_take_is_a_product_of_views(shape, window, options):
    assert_exact(Network("f16", *shape).conv(3, window, True, **options).text, soc="Ascend910B2")


def test_a_type_that_the_cube_lacks_is_refused_unless_the_convolution_is_depthwise():
    with pytest.raises(api.CompileError, match="Ascend910B2"):
        api.compile(Network("f32", 1, 4, 9).conv(4, (3,)).text, soc="Ascend910A")
    assert_exact(Network("f32", 1, 4, 9).conv(4, (3,), groups=4).text, soc="Ascend910A")
