"""Graphs with the shapes of real models, by name in `WORKLOADS`."""

from collections.abc import Callable
from dataclasses import dataclass

from sketch import cat, sketch, stack

WORKLOADS = {}


@dataclass(frozen=True)
class Workload:
    function: Callable
    arguments: tuple

    @property
    def text(self):
        return sketch(self.function, *self.arguments)


def workload(*arguments):
    def register(function):
        WORKLOADS[function.__name__] = Workload(function, arguments)

    return register


@workload(("f16", 2, 256, 16, 128), ("f16", 1, 1, 256, 128), ("f16", 1, 1, 256, 128))
def rotary_halves(q, cos, sin):
    q = q.permute(0, 2, 1, 3)
    return q * cos + cat([-q[..., 64:], q[..., :64]], -1) * sin


@workload(("f32", 1, 256, 16, 64, 2), ("f32", 1, 256, 1, 64), ("f32", 1, 256, 1, 64))
def rotary_pairs(q, cos, sin):
    a, b = (q[..., i : i + 1].reshape(1, 256, 16, 64) for i in range(2))
    return stack([a * cos - b * sin, a * sin + b * cos])


@workload(("bf16", 1, 32, 256, 80), ("bf16", 256, 32), ("bf16", 256, 32))
def rotary_partial(q, cos, sin):
    turned = q[..., :32] * cos + cat([-q[..., 16:32], q[..., :16]], -1) * sin
    return cat([turned, q[..., 32:]], -1)


@workload(("bf16", 4, 8, 1023, 128), ("bf16", 4, 8, 1, 128))
def cache_append_and_repeat(cache, new):
    return cat([cache, new], 2).reshape(4, 8, 1, 1024, 128).expand(4, 8, 4, 1024, 128)


@workload(("f16", 512, 2 * 5504))
def gated_unit(x):
    gate = x[:, :5504]
    return gate * gate.apply("sigmoid") * x[:, 5504:]


@workload(("f16", 8, 197, 3 * 768))
def split_heads(qkv):
    heads = qkv.reshape(8, 197, 3, 12, 64).permute(2, 0, 3, 1, 4)
    return heads[:1] * 0.125, heads[1:2], heads[2:]


@workload(("f16", 4, 56, 56, 96))
def shifted_windows(x):
    x = cat([x[:, 3:], x[:, :3]], 1)
    x = cat([x[:, :, 3:], x[:, :, :3]], 2)
    return x.reshape(4, 8, 7, 8, 7, 96).permute(0, 1, 3, 2, 4, 5)


@workload(("f16", 4, 56, 56, 96))
def patch_merging(x):
    return cat([x[:, i::2, j::2] for j in range(2) for i in range(2)], -1)


@workload(("f32", 4, 3, 224, 224))
def patchify(x):
    return x.reshape(4, 3, 14, 16, 14, 16).permute(0, 2, 4, 1, 3, 5).to("f16")


@workload(("f16", 1, 64, 128, 128))
def pixel_shuffle(x):
    return x.reshape(16, 2, 2, 128, 128).permute(0, 3, 1, 4, 2)


@workload(("ui8", 2, 640, 640, 3))
def image_to_planes(x):
    return x[..., ::-1].permute(0, 3, 1, 2).to("f16") * (1 / 255)


@workload(("f16", 8, 256, 28, 28))
def channels_last(x):
    return x.permute(0, 2, 3, 1)


@workload(("f16", 1, 256, 40, 40), ("f16", 1, 128, 80, 80))
def upsample_and_skip(x, skip):
    return cat(
        [x.reshape(1, 256, 40, 1, 40, 1).expand(1, 256, 40, 2, 40, 2).reshape(1, 256, 80, 80), skip], 1
    )


@workload(("f16", 2, 64, 112, 112))
def zero_padding(x):
    x = cat([x.full(0, 2, 64, 112, 1), x, x.full(0, 2, 64, 112, 1)], 3)
    return cat([x.full(0, 2, 64, 1, 114), x, x.full(0, 2, 64, 1, 114)], 2)


@workload(("f32", 4, 512, 1000))
def reflection_padding(x):
    return cat([x[..., 3:0:-1], x, x[..., -2:-5:-1]], -1)


@workload(*(("f32", 4, 3 * 85, side, side) for side in (40, 20, 10)))
def detection_heads(*levels):
    return cat([x.reshape(4, 3, 85, -1).permute(0, 1, 3, 2).reshape(4, -1, 85) for x in levels], 1)


@workload(("f32", 100_000, 4))
def box_corners(boxes):
    centre, half = boxes[:, :2], boxes[:, 2:] * 0.5
    return cat([centre - half, centre + half], 1)


@workload(("f32", 2048, 1), ("f32", 1, 256))
def sinusoid_table(positions, rates):
    angles = positions * rates
    return stack([angles.apply("sin"), angles.apply("cos")])


@workload(("f32", 65536, 3))
def fourier_features(x):
    waves = [(x * 2.0**octave).apply(name) for octave in range(4) for name in ("sin", "cos")]
    return cat([x, *waves], 1)


@workload(("f32", 4096, 13), *(("f16", 4096, 16) for _ in range(26)))
def dense_and_sparse(dense, *embeddings):
    return cat([dense, *(each.to("f32") for each in embeddings)], 1)


@workload(("bf16", 8, 4096, 3), ("bf16", 8, 4096, 1))
def convolution_state(state, new):
    return cat([state[..., 1:], new], -1)


@workload(*(("f32", 256 * (1 + index % 7) + index % 3) for index in range(120)))
def flatten_gradients(*gradients):
    return cat(gradients, 0).to("f16")


@workload(("f16", 16, 3, 224, 224))
def mirror(x):
    return x[..., ::-1]


@workload(("i1", 32, 4095), ("i64", 32, 4095), ("i64", 32, 1))
def append_token(mask, ids, token):
    return cat([mask, mask.full(True, 32, 1)], 1), cat([ids, token], 1)
