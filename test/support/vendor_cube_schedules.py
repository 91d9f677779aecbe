"""Kernels that follow the schedules of Huawei's cube samples, with the vendor's times.

The times are from the samples in asc-devkit: an `f16` product of 8192 cubed with B stored N by K, and loads to L1.
Where several of the vendor's kernels have one schedule, as its library's and its hand-written ones do, they share a
kernel here. The three that end in a GELU are left out.
"""

from dataclasses import dataclass, replace
from math import prod

from vendor_schedules import Schedule, launch, loop
from xdsl_ascend.api.source import load_module, print_module
from xdsl_ascend.dialects import tiling
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.tiling.cube import UNIT_FLAG_FLIP
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.hardware.units import Memory, ceil_div
from xdsl_ascend.lowering.fusion_to_tiling.cube.builder import CubeBuilder, GmMatrix

STEP = 64


@dataclass(frozen=True)
class Product:
    """Each core takes one `share` of the result in each round. The last cores of a row get what is left of it."""

    soc: str
    tile: tuple[int, int]
    share: tuple[int, int] = (8192, 8192)
    rounds: int = 1
    buffers: int = 1
    steps: tuple[int, int] = (1, 1)
    """The steps along k in a load of A, and of B. The smaller divides the larger."""
    unit_flag: bool = False
    result: Element = Element.F16
    size: int = 8192

    @property
    def text(self):
        size, (m, n), (height, width) = self.size, self.tile, self.share
        grid = size // height // self.rounds, ceil_div(size, width)
        x, y = (f"!ascend.tensor<[{size}, {size}], {element}>" for element in (Element.F16, self.result))
        module = load_module(
            f"func.func @product(%a: {x}, %b: {x}) -> {y} {{\n%c = tiling.output : {y}\n"
            f'tiling.launch "sample" cube cores {prod(grid)} as %core {{}}\nfunc.return %c : {y}\n}}'
        )
        (kernel,) = tiling.launches(module)
        builder = tiling.KernelBuilder(kernel, tiling.HostBuilder(load_soc(self.soc), kernel.location))
        operands = [GmMatrix(each, 0, Element.F16, (size, size), 2 * size) for each in kernel.parent.args]
        result = GmMatrix(kernel.prev_op.results[0], 0, self.result, (size, size), self.result.size * size)
        cube, multiply = CubeBuilder(builder), self._multiplier(builder, operands)
        top, left = (
            builder.remainder(builder.core, grid[0]) * height,
            builder.quotient(builder.core, grid[0]) * width,
        )
        mine = builder.minimum(size - left, width)
        rows, columns = height // m, builder.quotient(mine + n - 1, n)
        with builder.loop(0, columns * (self.rounds * rows)) as number:
            row, band = builder.remainder(number, rows), builder.quotient(number, rows)
            turn, column = builder.quotient(band, columns), builder.remainder(band, columns)
            corner = turn * grid[0] * height + top + row * m, left + column * n
            extents = m, builder.maximum(builder.minimum(mine - column * n, n), 16) if width % n else n
            sums = multiply(corner, extents)
            cube.store(sums, (0, 0), extents, result, corner, m, unit_flag=UNIT_FLAG_FLIP * self.unit_flag)
        return print_module(module)

    def _multiplier(self, builder, operands):
        cube, deep, shallow = CubeBuilder(builder), max(self.steps), min(self.steps)
        l1 = [
            cube.alloc_tile(Element.F16, (outer, steps * STEP), "l1", self.buffers)
            for outer, steps in zip(self.tile, self.steps, strict=True)
        ]
        l0 = [
            builder.alloc(memory, 2 * outer * STEP, "l0", 2)
            for memory, outer in zip((Memory.L0A, Memory.L0B), self.tile, strict=True)
        ]
        l0c = builder.alloc(Memory.L0C, 4 * prod(self.tile), "sums")

        def multiply(corner, extents):
            loaded = {}

            def load(steps, number):
                for side in range(2):
                    if self.steps[side] == steps and side not in loaded:
                        tile = l1[side]._replace(buffer=builder.slot(l1[side].buffer, number))
                        start, window = (corner[side], number * steps * STEP), (extents[side], steps * STEP)
                        cube.load(operands[side], start, window, tile, False)
                        loaded[side] = tile, number * steps

            loads = self.size // STEP // deep
            with builder.loop(0, loads) as outer:
                load(deep, outer)
                is_later, goes_on = builder.minimum(outer, 1), builder.minimum(loads - 1 - outer, 1)
                with builder.loop(0, deep // shallow) as inner:
                    load(shallow, outer * (deep // shallow) + inner)
                    with builder.loop(0, shallow) as within:
                        local = inner * shallow + within
                        step = outer * deep + local
                        pair = [
                            cube.load_operand(
                                loaded[side][0],
                                (0, (step - loaded[side][1]) * STEP),
                                (extents[side], STEP),
                                builder.slot(l0[side], step),
                                False,
                            )
                            for side in range(2)
                        ]
                        flag = UNIT_FLAG_FLIP - builder.minimum(goes_on + deep - 1 - local, 1)
                        adds = builder.minimum(is_later + local, 1)
                        return cube.multiply(*pair, l0c, adds, unit_flag=flag if self.unit_flag else 0)

        return multiply


def _products(soc, tile, narrow, share, steps, library_steps, times):
    """The vendor does not say how many steps its library chose for a load, so `library_steps` is assumed."""
    single = Product(soc, tile, share)
    deep = replace(single, buffers=2, steps=steps)
    twice = replace(deep, share=(share[0] // 2, share[1]), rounds=2)
    kernels = {
        "1 core, 64x64 tiles": Product(soc, (64, 64)),
        "1 core": Product(soc, tile),
        "narrow shares": replace(single, share=narrow),
        "single buffer": single,
        "double buffer": replace(deep, steps=library_steps),
        "deep loads": deep,
        "2 rounds": twice,
        "2 rounds, constant tiling": twice,
        "2 rounds, unit flag": replace(twice, unit_flag=True),
        "by hand": replace(deep, unit_flag=True),
        "by hand, 2 rounds": replace(twice, unit_flag=True),
        "by hand, f32 result": replace(deep, unit_flag=True, result=Element.F32),
    }
    return [
        Schedule(name, each.text, time) for (name, each), time in zip(kernels.items(), times, strict=True)
    ]


def _to_l1(cores, shape, body):
    kernel = launch(cores, f"%a = tiling.alloc l1 131072\n{body}").replace(" cores", " cube cores", 1)
    return f"func.func @load(%x: !ascend.tensor<{list(shape)}, f16>) {{\n{kernel}\nfunc.return\n}}"


def _tiles(first, rows, columns, tile):
    height, width = tile

    def load(at, count):
        start = f"{first} + %i * {2 * height * columns} + {at}"
        layout = f"shape [{height}, {count}] pitch {2 * columns} column_stride {32 * height}"
        return f"tiling.load_nz f16 %x[{start}] to %a {layout}"

    whole, rest = divmod(columns, width)
    band = loop("j", whole, load(f"%j * {2 * width}", width))
    return loop("i", rows // height, f"{band}\n{load(2 * whole * width, rest) if rest else ''}")


def _matrix(cores, tile, columns=12288, parts=1, times=1):
    rows = 12288 // cores // parts
    first = f"%part * {cores * rows * columns * 2} + %core * {rows * columns * 2}"
    body = _tiles(first, rows, columns, (tile[0] if rows % tile[0] == 0 else rows // 2, tile[1]))
    return _to_l1(cores, (12288, columns), loop("part", parts, loop("time", times, body)))


def _everything(cores, staggered):
    order = f"""
        %cores = arith.constant {cores} : index
        %ahead = arith.addi %k, {"%core" if staggered else "%zero"} : index
        %band = arith.remsi %ahead, %cores : index
        {_tiles("%band * 262144", 256, 512, (256, 64))}"""
    return _to_l1(cores, (256 * cores, 512), loop("k", cores, order))


def _loads(cores, times):
    kernels = {
        "64x64 tiles": _matrix(cores, (64, 64)),
        "64x256 tiles": _matrix(cores, (64, 256)),
        "unaligned rows": _matrix(cores, (64, 256), columns=12287),
        "read 4 times": _matrix(cores, (64, 1024), times=4),
        "each quarter read 4 times": _matrix(cores, (64, 1024), parts=4, times=4),
        "all cores read all, in step": _everything(cores, staggered=False),
        "all cores read all, staggered": _everything(cores, staggered=True),
    }
    return [Schedule(*kernel, time, False) for kernel, time in zip(kernels.items(), times, strict=True)]


def cube_schedules():
    old, new = "Ascend910B1", "Ascend950PR_9589"
    old_times = (759363.98, 249467.08, 12541.22, 12283.84, 5039.86, 4156.76)
    old_times += (4088.36, 4053.44, 4012.44, 4121.16, 4081.64, 4227.605)
    new_times = (1096626.431, 130560.475, 4294.619, 4332.557, 2668.224, 2591.366)
    new_times += (2589.888, 2589.09, 2558.155, 2572.047, 2574.492, 2601.311)
    return {
        (old, "product"): _products(old, (128, 256), (4096, 683), (2048, 1536), (8, 4), (2, 4), old_times),
        (new, "product"): _products(new, (256, 256), (4096, 512), (2048, 1024), (4, 4), (2, 2), new_times),
        (old, "load to L1"): _loads(24, (300.7, 230.24, 438.76, 899.34, 414.96, 278.56, 221.34)),
        (new, "load to L1"): _loads(32, (245.1, 190.52, 206.61, 732.809, 390.347, 369.99, 187.35)),
    }
