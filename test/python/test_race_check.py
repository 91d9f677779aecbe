"""The race check against one that is slow and plainly right: sets of bytes, and a graph of all orderings."""

import random
from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np
from hand_kernels import completed, device, program
from xdsl_ascend.interpreter.device import DeviceFault

PIPES = ("s", "v", "mte2", "mte3")
ADDRESSES = {"%a": 0, "%b": 256, "%across": 128}
BUFFERS = "".join(f"{name} = tiling.alloc ub 256 at {address}\n" for name, address in ADDRESSES.items())


class Op(NamedTuple):
    text: str
    pipe: str | None
    kind: str = "work"
    flag: tuple | None = None
    reads: frozenset = frozenset()
    writes: frozenset = frozenset()
    """Pairs of a memory and an address. In `gm` the address is that of core 0."""


def run_of(memory, start, length, count=1, pitch=0):
    return frozenset((memory, start + n * pitch + byte) for n in range(count) for byte in range(length))


def random_work(rng, core_stride):
    buffer, offset, at = rng.choice(list(ADDRESSES)), rng.choice([0, 32, 64]), rng.randrange(0, 100, 4)
    ub, gm, address = f"{buffer}[{offset}]", f"%w[%core * {core_stride} + {at}]", ADDRESSES[buffer] + offset
    bursts, length, ub_gap, gm_gap = (
        rng.randint(0, 3),
        rng.choice([4, 20, 32]),
        rng.choice([0, 32]),
        rng.choice([0, 24]),
    )
    shape, in_gm = f"bursts {bursts} length {length}", run_of("gm", at, length, bursts, length + gm_gap)
    match rng.randrange(5):
        case 0:
            text = f"tiling.copy_pad {gm} to {ub} {shape} gaps [{gm_gap}, {ub_gap}]"
            return Op(text, "mte2", reads=in_gm, writes=run_of("ub", address, 32, bursts, 32 + ub_gap))
        case 1:
            text = f"tiling.copy_pad {ub} to {gm} {shape} gaps [{ub_gap}, {gm_gap}]"
            return Op(text, "mte3", reads=run_of("ub", address, length, bursts, 32 + ub_gap), writes=in_gm)
        case 2:
            text = f"tiling.fill i32 0 to {ub} repeats {bursts} mask {length // 4} repeat_strides [2]"
            return Op(text, "v", writes=run_of("ub", address, length, bursts, 64))
        case 3:
            same = run_of("ub", address, length)
            return Op(
                f"tiling.vector add i32 {ub}, 1 to {ub} count {length // 4}", "v", reads=same, writes=same
            )
        case _:
            text = f"tiling.move_scalar i32 {buffer}[{offset + 20}] to {gm}"
            return Op(text, "s", reads=run_of("ub", address + 20, 4), writes=run_of("gm", at, 4))


def random_ops(rng, core_stride):
    """Instructions with barriers and flags strewn among them. A wait may come before its set."""
    ops = [random_work(rng, core_stride) for _ in range(rng.randint(2, 6))]
    for event_id in range(rng.randint(0, 8)):
        source, destination = rng.sample(PIPES, 2)
        if rng.random() < 0.25:
            pipe = rng.choice([source, source, None])
            ops.insert(rng.randint(0, len(ops)), Op(f"tiling.barrier {pipe or 'all'}", pipe, "barrier"))
            continue
        flag, at = f"{source} -> {destination} id {event_id}", rng.randint(0, len(ops))
        ops.insert(at, Op(f"tiling.set_flag {flag}", source, "set", flag))
        at = rng.randint(0, len(ops)) if rng.random() < 0.15 else rng.randint(at + 1, min(at + 2, len(ops)))
        ops.insert(at, Op(f"tiling.wait_flag {flag}", destination, "wait", flag))
    return ops


def happens_before(ops, self_ordered):
    """A matrix: whether one op is over before another begins."""
    before = np.array([[(a.kind, b.kind, a.flag) == ("set", "wait", b.flag) for b in ops] for a in ops])
    for (i, a), (j, b) in combinations(enumerate(ops), 2):
        holds_all = a.pipe is None or b.pipe is None or (a.pipe, a.kind) == ("s", "wait")
        in_program_order = a.pipe in self_ordered and a.kind == b.kind == "work"
        holds_pipe = in_program_order or a.kind in ("wait", "barrier") or b.kind in ("set", "barrier")
        before[i, j] |= holds_all or (a.pipe == b.pipe and holds_pipe)
    for middle in range(len(ops)):
        before |= np.outer(before[:, middle], before[middle])
    return before


def gm_bytes(ops, start):
    """What a core reads and writes in `gm`. A scalar store takes its whole line."""
    reads, writes = set(), set()
    for op in ops:
        reads |= {start + at for memory, at in op.reads if memory == "gm"}
        own = {start + at for memory, at in op.writes if memory == "gm"}
        writes |= {at // 64 * 64 + n for at in own for n in range(64)} if op.pipe == "s" else own
    return reads, writes


def slow_verdict(ops, self_ordered, core_stride):
    before = happens_before(ops, self_ordered)
    if before.diagonal().any():
        return "deadlock"
    for (i, a), (j, b) in combinations(enumerate(ops), 2):
        if (a.writes & (b.reads | b.writes) or a.reads & b.writes) and not (before[i, j] or before[j, i]):
            return "race"
    (reads, writes), (other_reads, other_writes) = gm_bytes(ops, 0), gm_bytes(ops, core_stride)
    return "race" if writes & (other_reads | other_writes) or reads & other_writes else "clean"


def test_the_race_check_agrees_with_a_slow_one():
    seen = Counter()
    for seed in range(300):
        rng = random.Random(seed)
        soc, self_ordered = rng.choice([("Ascend910B2", {"s"}), ("Ascend950PR_9589", {"s", "v"})])
        core_stride = rng.choice([28, 100, 512, 512])
        ops = random_ops(rng, core_stride)
        body = BUFFERS + "\n".join(op.text for op in ops)
        text = program(body, "[0], f32", cores=2, host="%w = tiling.workspace 1024")
        try:
            device(completed(text, soc, sync=False)).run([np.zeros(0, np.float32)])
            found = "clean"
        except DeviceFault as fault:
            found = fault.kind
        expected = slow_verdict(ops, self_ordered, core_stride)
        # Only the first fault is raised, and one of another kind may come first.
        if found != "overlap" and (expected, found) != ("deadlock", "race"):
            assert found == expected, f"seed {seed}:\n{text}"
            seen[expected] += 1
    assert min(seen["race"], seen["clean"]) > 80
    assert seen["deadlock"] > 5
