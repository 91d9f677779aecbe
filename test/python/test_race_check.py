"""The race check against one that is slow and plainly right: sets of bytes, and a graph of all orderings."""

import random
import re
from collections import Counter
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from hand_kernels import completed, device, program
from random_kernels import RandomKernel
from xdsl_ascend.api.source import load_module, print_module
from xdsl_ascend.hardware.catalog import load_soc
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
    return closure(before)


def closure(before):
    for middle in range(len(before)):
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


CORES = [(block, kind, sub) for block in (0, 1) for kind, sub in (("cube", 0), ("vector", 0), ("vector", 1))]
CORE_PIPES = {"cube": ("mte2", "fix"), "vector": ("mte2", "mte3")}


def random_parts(rng, modes):
    """For each kind of core: copies in `gm`, barriers and cross-core flags, as a text, a pipe, a kind and a detail."""
    parts, block_stride = {"cube": [], "vector": []}, rng.choice([0, 256, 256, 256])
    for number in range(rng.randint(2, 3)):
        kind, writes, at = rng.choice(list(parts)), rng.random() < 0.6, rng.choice([0, 0, 32])
        sub_stride = 0 if kind == "cube" else rng.choice([32, 32, 32, -32, 0])
        by_sub = {0: "", 32: " + %sub * 32", -32: " - %sub * 32"}[sub_stride]
        gm = f"%w[%core * {block_stride} + {at + 32}{by_sub}]"
        local = f"{'%u' if kind == 'vector' else '%c' if writes else '%l'}[{number * 64}]"
        text = f"tiling.copy {f'{local} to {gm}' if writes else f'{gm} to {local}'} length 32"
        parts[kind].append((text, CORE_PIPES[kind][writes], "work", (writes, at, block_stride, sub_stride)))

    def strew(kind, *op):
        parts[kind].insert(rng.randint(0, len(parts[kind])), op)

    for flag_id in range(rng.randint(0, 4)):
        mode, sender = rng.choice(modes), rng.choice(list(parts))
        sender = "vector" if mode == 1 else sender
        receiver = sender if mode < 2 else next(kind for kind in parts if kind != sender)
        for verb, kind in (("set", sender), ("wait", receiver)):
            for shift in (0, 16) if (mode, kind) == (4, "cube") else (0,):
                pipe = rng.choice(CORE_PIPES[kind])
                text = f"tiling.{verb}_cross_flag {pipe} mode {mode} id {flag_id + shift}"
                strew(kind, text, pipe, verb, (mode, flag_id, shift // 16))
        if rng.random() < 0.5:
            strew(rng.choice(list(parts)), "tiling.barrier all", None, "barrier", None)
    return parts


def signals(sender, sets, receiver, waits):
    """Whether a wait on one core needs a set on another."""
    (mode, flag_id, for_sub), (_, other_id, from_sub) = sets, waits
    if flag_id != other_id or (mode and sender[0] != receiver[0]):
        return False
    return mode != 4 or (for_sub == receiver[2] if sender[1] == "cube" else from_sub == sender[2])


def slow_verdict_of_cores(parts, waits_stall_all):
    nodes = [(core, *op[1:]) for core in CORES for op in parts[core[1]]]
    before, first = np.zeros((len(nodes), len(nodes)), bool), 0
    for _, kind, _ in CORES:
        ops = [
            Op("", "s" if verb == "wait" and waits_stall_all else pipe, verb, (at,))
            for at, (_, pipe, verb, _) in enumerate(parts[kind])
        ]
        own = slice(first, first := first + len(ops))
        before[own, own] = happens_before(ops, {"s"}) if ops else False
    touched = {}
    for (i, (core, _, verb, detail)), (j, other) in product(enumerate(nodes), repeat=2):
        before[i, j] |= (verb, other[2]) == ("set", "wait") and signals(core, detail, other[0], other[3])
        if verb == "work":
            writes, at, block_stride, sub_stride = detail
            touched[i] = writes, at + core[0] * block_stride + core[2] * sub_stride
    if closure(before).diagonal().any():
        return "deadlock"
    for (i, a), (j, b) in combinations(touched.items(), 2):
        if a[1] == b[1] and (a[0] or b[0]) and not (before[i, j] or before[j, i]):
            return "race"
    return "clean"


def test_the_race_check_agrees_with_a_slow_one_on_several_cores():
    seen = Counter()
    buffers = "%u = tiling.alloc ub 256 at 0\n%l = tiling.alloc l1 256 at 0\n%c = tiling.alloc l0c 256 at 0"
    for seed in range(200):
        rng = random.Random(seed)
        soc, modes = rng.choice([("Ascend910B2", (0, 1, 2, 2, 2)), ("Ascend950PR_9589", (0, 1, 2, 2, 4))])
        parts = random_parts(rng, modes)
        cube, vector = ("\n".join(op[0] for op in ops) for ops in parts.values())
        body = f"{buffers}\ntiling.on_cube {{\n{cube}\n}}\ntiling.on_vector as %sub {{\n{vector}\n}}"
        text = program(body, "[0], f32", cores=2, host="%w = tiling.workspace 1024", kind="mixed 1:2")
        fault = first_fault(completed(text, soc, sync=False), 0)
        found, expected = fault.kind if fault else "clean", slow_verdict_of_cores(parts, 4 not in modes)
        assert found == expected or (expected, found) == ("deadlock", "race"), f"seed {seed}:\n{text}"
        seen[expected] += 1
    assert min(seen["race"], seen["clean"], seen["deadlock"]) > 20


def first_fault(module, elements):
    try:
        device(module).run([np.zeros(elements, np.float32)])
    except DeviceFault as fault:
        return fault
    return None


def races_repaired(text, elements):
    """Applies the advice of race after race, and returns how many there were."""
    lines, seen = text.splitlines(), set()
    while (fault := first_fault(load_module("\n".join(lines)), elements)) and fault.kind == "race":
        later, earlier, advice = re.sub(r"(?m)^<text>:(\d+):\d+", r"\1", str(fault)).splitlines()
        assert (later, earlier) not in seen, "\n".join([*lines, str(fault)])
        seen.add((later, earlier))
        ops = re.fullmatch(r"note: put (.*) (between them|just before the later one)", advice)[1]
        # On the line of the instruction, so that the others keep their numbers.
        number = int(later.partition(":")[0]) - 1
        head, name, rest = lines[number].rpartition("tiling.")
        lines[number] = f"{head}{ops.replace(', then', '')} {name}{rest}"
    assert not fault or fault.kind == "overlap", "\n".join([*lines, str(fault)])
    return len(seen)


def test_the_advice_of_each_race_repairs_it():
    repaired = 0
    for seed in range(45):
        name = ("Ascend910B2", "Ascend950PR_9589", "Ascend910A")[seed % 3]
        ops = random_ops(random.Random(seed), 512)
        if name != "Ascend910A" and slow_verdict(ops, {"s"}, 512) != "deadlock":
            text = program(
                BUFFERS + "\n".join(op.text for op in ops), "[0], f32", host="%w = tiling.workspace 1024"
            )
            repaired += races_repaired(print_module(completed(text, name, sync=False)), 0)
        if len((text := RandomKernel(seed, load_soc(name)).text).splitlines()) < 70:
            repaired += races_repaired(print_module(completed(text, name, sync=False)), 4096)
    assert repaired > 50
