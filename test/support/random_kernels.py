"""Random kernels with loops and branches, and with neither addresses nor flags."""

import random

from hand_kernels import program

SIZE = 512
"""Bytes in each on-chip buffer."""


class RandomKernel:
    """Every access is in bounds, and each core keeps to its own part of the workspace `%w`."""

    def __init__(self, seed, soc):
        self.rng, self.soc, self.count = random.Random(seed), soc, 0
        self.paths = [path for path in soc.paths if "ub" in path or self.rng.random() < 0.2]
        lines = [line for _ in range(self.rng.randint(1, 3)) for line in self.block({}, [], 0)]
        host = "%w = tiling.workspace 16384"
        self.text = program("\n".join(lines), "[4096], f32", "[0], f32", cores=3, host=host)

    def name(self):
        self.count += 1
        return f"%v{self.count}x"

    def block(self, buffers, loops, depth):
        rng, lines, buffers = self.rng, [], dict(buffers)
        for memory in ["ub"] * rng.randint(0 if buffers else 2, 1 if buffers else 3):
            self.allocate(memory, buffers, lines)
        for _ in range(rng.randint(1, 6)):
            kind = rng.random() if depth < 3 else 1
            if kind < 0.3 - 0.07 * depth:
                lines += self.loop(buffers, loops, depth)
            elif kind < 0.4 - 0.07 * depth:
                lines += self.branch(buffers, loops, depth)
            else:
                self.instruction(buffers, loops, lines)
        return lines

    def allocate(self, memory, buffers, lines):
        name, copies = self.name(), self.rng.choice([1, 1, 2, 2, 3]) if memory == "ub" else 1
        buffers[name] = memory, copies, self.rng.random()
        lines.append(f"{name} = tiling.alloc {memory} {SIZE} copies {copies}")

    def loop(self, buffers, loops, depth):
        rng, index = self.rng, self.name()
        start, stop, step = rng.choice(["%c0", "%c1", "%core"]), rng.choice("01578"), rng.choice("11123")
        body = self.block(buffers, [*loops, index], depth + 1)
        return [f"scf.for {index} = {start} to %c{stop} step %c{step} {{", *body, "}"]

    def branch(self, buffers, loops, depth):
        rng, bit, condition = self.rng, self.name(), self.name()
        return [
            f"{bit} = arith.remui {rng.choice(['%core', *loops])}, %c{rng.choice('23')} : index",
            f"{condition} = arith.cmpi eq, {bit}, %c0 : index",
            f"scf.if {condition} {{",
            *self.block(buffers, loops, depth + 1),
            *(["} else {", *self.block(buffers, loops, depth + 1)] if rng.random() < 0.5 else []),
            "}",
        ]

    def instruction(self, buffers, loops, lines):
        rng, kind, length = self.rng, self.rng.random(), self.rng.choice([32, 64])

        def place(memory):
            return self.place(memory, buffers, loops, lines)

        if kind < 0.25:
            lines.append(f"tiling.fill f32 1.0 to {place('ub')} count {length // 4}")
        elif kind < 0.4:
            # Places are 64 bytes apart or equal, so a source and a destination never partly overlap.
            lines.append(f"tiling.vector add f32 {place('ub')}, {place('ub')} to {place('ub')} count 16")
        elif kind < 0.47:
            lines.append(f"tiling.move_scalar f32 {place('ub')} to {place(rng.choice(['ub', 'gm']))}")
        elif kind < 0.5:
            lines.append(
                f"tiling.matmul f16 {place('l0a')}, {place('l0b')} to {place('l0c')} shape [2, 2, 2]"
            )
        else:
            source, destination = rng.choice([*self.paths, ("gm", "ub"), ("ub", "gm")])
            lines.append(f"tiling.copy {place(source)} to {place(destination)} length {length}")

    def place(self, memory, buffers, loops, lines):
        rng = self.rng
        if memory == "gm":
            moving = f" + {rng.choice(loops)} * {rng.choice([32, 64, 256])}" if loops else ""
            return f"%w[%core * 4096 + {rng.choice([0, 32, 64])}{moving}]"
        if not any(each[0] == memory for each in buffers.values()):
            self.allocate(memory, buffers, lines)
        name = rng.choice([name for name, each in buffers.items() if each[0] == memory])
        _, copies, habit = buffers[name]
        if memory != "ub":
            return name
        # Most buffers are indexed in one way throughout, which is what the pass can reason about.
        index = (loops[-1] if rng.random() < 0.9 else rng.choice(loops)) if loops else "%core"
        offset = f"{index} * 64" if habit < 0.2 and rng.random() < 0.9 else rng.choice([0, 0, 64])
        if copies > 1:
            lines.append(
                f"{(slot := self.name())} = tiling.slot {name}[{index} + {rng.choice([0, 0, 0, 1])}]"
            )
            name = slot
        return f"{name}[{offset}]"


class RandomMixedKernel(RandomKernel):
    """Loops and branches around cube and vector parts, which hand data over in rings and plain buffers.

    Each vector core keeps to its half of every slot. On a chip with the paths, cores reach into each other too.
    """

    HOST = "\n".join(f"%{name} = tiling.workspace 65536" for name in ("ring2", "ring3", "plain"))

    def __init__(self, seed, soc):
        self.rng, self.soc, self.count = random.Random(seed), soc, 0
        memories = {"%ub": "ub", "%in": "ub", "%l1": "l1", "%l0c": "l0c"}
        lines = [f"{name} = tiling.alloc {memory} {SIZE}" for name, memory in memories.items()]
        lines += ["%c20 = arith.constant 20 : index", *self.block({}, [], 0)]
        kind = (
            self.rng.choice(["mixed 1:2", "mixed 1:2", "mixed 1:1"]) if soc.cores.are_split else "mixed 1:1"
        )
        self.text = program(
            "\n".join(lines),
            "[4096], f32",
            "[0], f32",
            cores=min(2, soc.cube_cores),
            host=self.HOST,
            kind=kind,
        )

    def block(self, buffers, loops, depth):
        lines = []
        for _ in range(self.rng.randint(2, 4)):
            choice = self.rng.random() if depth < 2 else 1
            if choice < 0.5 - 0.3 * depth:
                lines += self.loop(buffers, loops, depth)
            elif choice < 0.6 - 0.3 * depth:
                lines += self.branch(buffers, loops, depth)
            else:
                lines += self.part(loops)
        return lines

    def loop(self, buffers, loops, depth):
        index, stop = self.name(), self.rng.choice([0, 1, 3, 5] if loops else [5, 20, 20])
        return [
            f"scf.for {index} = %c0 to %c{stop} step %c1 {{",
            *self.block({}, [*loops, index], depth + 1),
            "}",
        ]

    def part(self, loops):
        rng, lines, paths = self.rng, [], self.soc.paths
        gm = self.slot(loops, lines)
        if rng.random() < 0.5:
            forms = [
                f"copy {gm}] to %l1 length 128",
                *[f"copy %l0c to {gm}] length 128"] * 2 * (("l0c", "gm") in paths),
            ]
            forms += ["copy %l0c to %in length 64"] * (("l0c", "ub") in paths)
            return ["tiling.on_cube {", *lines, f"tiling.{rng.choice(forms)}", "}"]
        half = f"{gm} + %sub * 64]"
        forms = [
            *[f"copy {half} to %ub length 64", f"copy %ub to {half} length 64"] * 2,
            f"move_scalar f32 %ub to {half}",
        ]
        forms += ["vector add f32 %in, %ub to %ub count 16"]
        forms += ["copy %ub to %l1[%sub * 64] length 64"] * (("ub", "l1") in paths)
        return [
            "tiling.on_vector as %sub {",
            *lines,
            *(f"tiling.{each}" for each in rng.sample(forms, 2)),
            "}",
        ]

    def slot(self, loops, lines):
        """A place in `gm`, without its closing bracket."""
        rng, copies = self.rng, self.rng.choice([1, 2, 2, 3])
        if not loops or copies == 1:
            return f"%plain[%core * 16384 + {rng.choice([0, 128, *(f'{each} * 128' for each in loops * 3)])}"
        shifted, slot = self.name(), self.name()
        lines.append(f"{shifted} = arith.addi {loops[-1]}, %c{rng.choice('0001')} : index")
        lines.append(f"{slot} = arith.remui {shifted}, %c{copies} : index")
        return f"%ring{copies}[%core * 16384 + {slot} * 128"
