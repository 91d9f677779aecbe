"""A chip as data. The fields are the keys of a TOML description."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from .cube import Cube
from .units import BLOCK, CoreKind, InstructionKind, Memory, Pipe, spelled_bits

UNLIMITED = 2**63 - 1


@dataclass(frozen=True)
class Limits:
    """The largest value that each field of an instruction can hold."""

    bursts: int
    copy_blocks: int
    gap_blocks: int
    padded_bytes: int
    padded_gm_gap: int
    repeats: int
    repeat_stride: int
    block_stride: int
    matmul_extent: int
    binary_block_stride: int = UNLIMITED
    """The block stride of an instruction that reads two buffers."""
    reduction_stride: int = 65535
    """Each stride of a reduction, and the repeat strides of `Brcb` and `GatherMask`."""
    compaction_repeats: int = 65535
    """The repeats of `GatherMask`."""
    gathered_bytes: int = UNLIMITED
    """The result of one gather."""
    indexed_elements: int = UNLIMITED
    """How many elements of 8 or 16 bits the offsets of a gather or a scatter can reach."""
    strided_axes: int = 5
    """The axes of a strided load, besides its run."""
    strided_extent: int = 4095
    strided_stride: int = 2**32 - 1

    @property
    def longest_copy(self) -> int:
        """The bytes that a burst of either kind of copy can have."""
        return min(self.copy_blocks * BLOCK, self.padded_bytes)

    def indexed_bytes(self, size: int) -> int:
        """The offsets of a gather or a scatter of elements of `size` bytes stay below this."""
        return min(self.indexed_elements * size, 1 << 32) if size <= 2 else 1 << 32

    def can_step(self, *strides: int) -> bool:
        """Whether bursts this many bytes apart leave gaps that a plain copy can hold."""
        return max(strides) <= self.gap_blocks * BLOCK


@dataclass(frozen=True)
class Timing:
    """The constants of the timing model. The descriptions give the source of each."""

    basis: Literal["fitted", "assumed"]
    """Whether timings from a device stand behind these constants."""
    launch_us: float
    """The fixed time of a launch."""
    core_launch_us: float
    """What each core adds to a launch."""
    memory_read_gbps: float
    """The sustained rate of all cores together, as are the next two."""
    memory_write_gbps: float
    l2_gbps: float
    shared_read_efficiency: tuple[float, float]
    """The share of `memory_read_gbps` left when cores read the same bytes: staggered, and in the same order."""
    l2_write_share: float
    """The part of L2 that takes up a launch's writes before they have to reach memory."""
    load_gbps: float
    store_gbps: float
    """With `load_gbps`, the most that one core can move."""
    transfer_latency_ns: float
    """From the end of a transfer until a wait for it ends. Its pipe is free meanwhile."""
    transfer_issue_ns: float
    """The least time of a transfer."""
    burst_ns: float
    """The least time of each of its bursts."""
    burst_bytes: float
    """The bandwidth that each burst takes besides its data."""
    line_bytes: int
    """What a burst pays for straddling lines of memory, and the alignment that avoids it."""
    short_load_bytes: int
    """What a loaded row under one block is charged as."""
    unaligned_store_cycles_per_byte: float
    """The cost of storing unaligned rows of up to 512 bytes."""
    short_store_cycles: tuple[float, float]
    """The cost of storing a row under one block, on one core and on all."""
    on_chip_bytes_per_cycle: float
    matmul_macs_per_cycle: float
    scalar_access_cycles: float
    """What it takes to read or write one element."""
    issue_cycles: float
    """What the scalar unit takes to issue any instruction."""
    aicpu_launch_us: float
    aicpu_ns_per_element: float
    vector: Mapping[str, tuple[float, float]]
    """Cycles for each element and for the instruction, by `operation.bits`, or by `operation` for 32 bits."""
    fitted_kinds: tuple[InstructionKind, ...] = (
        InstructionKind.COPY,
        InstructionKind.ELEMENTWISE,
        InstructionKind.CAST,
        InstructionKind.ROUTINE,
    )
    """With a fitted `basis`, the kinds of instruction that those timings cover.

    `copy` is between `gm` and UB, `shuffle` is a move within UB, and `cube` includes the cube's copies.
    """
    cube_launch_us: float = 0.0
    """What a cube core adds to a launch, on top of `core_launch_us`."""
    scalar_op_cycles: float = 1.0
    """One `arith` op or branch of a kernel."""
    scalar_divide_cycles: float = 20.0
    """A square root, or a division or remainder by a variable."""
    ub_banks: int = 0
    """Blocks of UB that are a multiple of this apart cannot be accessed in one cycle. With 0, all can."""
    ub_sources_conflict: bool = False
    """Whether that also holds between the two sources of an instruction."""


@dataclass(frozen=True)
class CoreRules:
    """The kinds of core, and the flags within and between them."""

    are_split: bool = False
    """Whether cube and vector units are cores of their own."""
    missing_flags: Mapping[Pipe, tuple[Pipe, ...]] = field(default_factory=dict[Pipe, tuple[Pipe, ...]])
    """For a source pipe, the destinations that no flag reaches."""
    missing_cube_flags: Mapping[Pipe, tuple[Pipe, ...]] = field(default_factory=dict[Pipe, tuple[Pipe, ...]])
    """Those that a cube core lacks besides."""
    has_sync_all: bool = True
    cross_modes: tuple[int, ...] = ()
    """The modes of cross-core flags."""
    cross_ids: int = 16
    cross_limit: int = 15
    """The most that the counter of a cross-core flag can hold."""
    cross_wait_stalls_one_pipe: bool = False
    """Otherwise a cross-core wait stops the scalar unit, and so all further issue."""
    cross_latency_cycles: float = 300.0
    all_cores_latency_ns: float = 1000.0
    """From the last set of a flag among all cores, as in `tiling.sync_all`, to the waits for it."""
    mixed_l1_withheld: int = 0
    """Bytes at the top of L1 that Ascend C keeps in a mixed kernel."""


@dataclass(frozen=True, eq=False)
class Soc:
    """One chip. Passes ask it about features, never for its name."""

    name: str
    """A label, by default the file's name. No pass looks at it."""
    architecture: str
    """Chooses the forms of Ascend C calls. With no `extends`, it also gives the missing `[cube]` and concat keys."""
    cube_cores: int
    vector_cores: int
    clock_mhz: float
    l2_bytes: int
    capacity: Mapping[Memory, int]
    """The bytes of each of `gm`, `ub`, `l1`, `l0a`, `l0b`, `l0c`, `bt` and `fix`."""
    alignment: Mapping[Memory, int]
    """In bytes, for each memory."""
    paths: Mapping[tuple[Memory, Memory], Pipe]
    """The pipe that copies from one memory to another, where there is one: `"ub -> l1" = "mte3"`."""
    event_ids: int
    """The flags between each two pipes."""
    counts_flags: bool
    """Whether a flag is a counter, so that setting it twice is no fault."""
    has_padded_copy: bool
    """Whether it has `tiling.copy_pad`."""
    has_compact_copy: bool
    """Whether that copy may be `compact`."""
    has_strided_load: bool
    """Whether it has `tiling.load_strided`."""
    has_saturation_switch: bool
    """Whether a kernel can turn saturation off, so that casts between integers wrap."""
    orders_vector_pipe: bool
    """Whether dependent vector instructions need no barrier."""
    vector_operands_element_aligned: bool
    """Whether a vector operand may start on any element, and not only on a block."""
    concat_algorithm: Literal["transpose", "gather"]
    """How short, unaligned rows are joined in UB."""
    has_strided_concat: bool
    """Whether CANN has a ConcatD for this chip that reads strided inputs where they lie."""
    has_concat_v2: bool
    """Whether CANN has ConcatDV2 for this chip."""
    concat_batch: int
    """How many inputs aclnnCat gives to one ConcatD."""
    types: tuple[str, ...]
    """The element types that it stores."""
    instructions: Mapping[str, tuple[str, ...]]
    """The types of each vector instruction: `neg = ["f32"]`. `NAME_scalar` is its form with a number."""
    matmul_types: tuple[str, ...]
    """The element types that the cube multiplies."""
    casts: Mapping[tuple[str, str], tuple[str, ...]]
    """The rounding modes of each native cast: `"f32 -> f16" = ["rint", "odd"]`. An empty list removes one."""
    cube: Cube
    limits: Limits
    timing: Timing
    cores: CoreRules = CoreRules()
    ub_reserve: int = 0
    """Bytes at the top of UB that are a fault to touch."""
    reduce_orders: tuple[Literal["value", "value_index", "index_value", "index"], ...] = ("value_index",)
    """What a whole `max` or `min` can write."""
    masked_results: Literal["unwritten", "identity", "finite"] = "unwritten"
    """The result for a wholly masked block or pair. `finite` is the identity, with 65,504 for an `f16` infinity."""
    has_zero_result_stride: bool = True
    """Whether the repeats of a reduction may all write to one place."""
    atomic_sources: tuple[Memory, ...] = (Memory.UB,)
    """The memories from which a store can be atomic."""
    has_l2_hint: bool = True
    """Whether a load can bypass L2."""
    inexact: Mapping[str, tuple[str, ...]] = field(default_factory=dict[str, tuple[str, ...]])
    """The types on which an instruction only estimates its function. Generated code avoids those."""
    scratch: Mapping[str, int] = field(default_factory=dict[str, int])
    """The scratch of each library routine, in source sizes, by `routine.bits`, or by `routine` for 32 bits."""
    ub_withheld: int = 0
    """Bytes at the top of UB that Ascend C keeps. Using them is a warning. It is 0 in a file that sizes `ub`."""

    def usable(self, memory: Memory, is_mixed: bool = False) -> int:
        """The bytes that a native kernel has. A mixed one has less of L1."""
        kept = max(self.ub_reserve, self.ub_withheld) if memory is Memory.UB else 0
        if is_mixed and memory is Memory.L1:
            kept = self.cores.mixed_l1_withheld
        return self.capacity.get(memory, 0) - kept

    def addressable(self, memory: Memory) -> int:
        """The bytes that a kernel can touch without a fault."""
        return self.capacity.get(memory, 0) - (self.ub_reserve if memory is Memory.UB else 0)

    def has_instruction(self, name: str, element: object) -> bool:
        """Whether one call does `name` on this element type, or on the type that it spells."""
        return str(element) in self.instructions.get(name, ())

    def missing_instruction(self, name: str, element: object, what: str) -> str | None:
        """A message that calls the instruction `what`, if this chip lacks it for this type."""
        if self.has_instruction(name, element):
            return None
        types = self.instructions.get(name)
        return f"{self.name} has no {what}{f' on {element}, only on ' + ', '.join(types) if types else ''}"

    def missing_width(self, name: str, bits: int, what: str) -> str | None:
        """The same for an instruction that only moves its elements."""
        if bits in self.widths(name):
            return None
        return f"{self.name} has no {what}{f' of {bits}-bit elements' if self.widths(name) else ''}"

    def scratch_factor(self, routine: str, bits: int) -> int:
        """How many times the size of its source a routine's scratch is, for one pass. 0 if it needs none."""
        return self.scratch.get(f"{routine}.{bits}", self.scratch.get(routine, 0))

    def widths(self, name: str) -> tuple[int, ...]:
        """The bits of the elements that an instruction takes. One that only moves them takes any type as wide."""
        return tuple(sorted(set(map(spelled_bits, self.instructions.get(name, ())))))

    @cached_property
    def gather_bits(self) -> tuple[int, ...]:
        return self.widths("gather")

    @property
    def vector_floats(self) -> tuple[str, ...]:
        """The floats that the vector unit has any arithmetic for."""
        return tuple(name for name in self.instructions.get("add", ()) if "f" in name)

    def has_pipe(self, pipe: Pipe) -> bool:
        return pipe in (Pipe.S, Pipe.V, Pipe.M) or pipe in self.paths.values()

    def has_flag(self, source: Pipe, destination: Pipe, kind: CoreKind | None) -> bool:
        """Whether a flag joins two pipes of a core. `kind` matters only between the pipes that both kinds have."""
        is_cube = CoreKind.CUBE in (kind, CoreKind.owning(source), CoreKind.owning(destination))
        if is_cube and destination in self.cores.missing_cube_flags.get(source, ()):
            return False
        return destination not in self.cores.missing_flags.get(source, ())

    def orders(self, pipe: Pipe) -> bool:
        """Whether program order alone orders the instructions of `pipe`."""
        return pipe is Pipe.S or (pipe is Pipe.V and self.orders_vector_pipe)

    def route(self, source: Memory, destination: Memory) -> list[Memory] | None:
        """The memories along the shortest chain of copies between two, ends included."""
        routes, seen = deque([[source]]), {source}
        while routes:
            route = routes.popleft()
            for start, end in self.paths:
                if start is route[-1] and end is destination:
                    return [*route, end]
                if start is route[-1] and end not in seen:
                    seen.add(end)
                    routes.append([*route, end])
        return None

    def missing_path(self, source: Memory, destination: Memory) -> str:
        """A message for a copy that this chip cannot make, with the way that it does have."""
        route = self.route(source, destination)
        remedy = f"its route is {' -> '.join(route)}" if route else "no chain of copies connects them"
        return f"{self.name} has no path from {source} to {destination}; {remedy}"
