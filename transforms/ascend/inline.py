"""`ascend-inline`: replaces each `func.call` with the body of the function that it calls.

    func.func private @negate(%a) {
      %b = ascend.neg %a
      func.return %b                          func.func @main(%x) {
    }                                 =>        %b = ascend.neg %x
    func.func @main(%x) {                       func.return %b
      %y = func.call @negate(%x)              }
      func.return %y
    }

xDSL has no inliner for `func`. Its verifier requires a call to have exactly the callee's types, so a size name
in the callee's signature always stands for the caller's size of that name, and no type needs rewriting.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, SymbolRefAttr, UnknownLoc, i64
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.binding import size_names
from ...dialects.guards import guards_of, set_guards
from ...dialects.interfaces import DONT_TOUCH, SUBGRAPH, subgraph
from ...dialects.locations import error_at, printable
from ...dialects.signature import functions, is_private
from ...dialects.sizes import names
from ...dialects.tensor import TensorType

MAX_INLINED_OPS = 200_000
"""How many ops inlining may add to a module. Functions that each call the last one twice double it every time."""


@dataclass(frozen=True)
class InlinePass(ModulePass):
    """Inlines every call, and removes the private functions that were only there to be called.

    The Python API, the commands, `ascend-compile`, `ascend-place`, `ascend-bind-sizes` and the conversions of
    `ascend` and `aclnn` ops do so first.

    - A call has exactly its callee's types, size names included. So a function on `[n, 8]` cannot be called on
      `[m, 8]` or `[4, 8]`.
    - Inlined ops keep their own locations, and inherit the call's `dont_touch` and `subgraph`. Ops that the
      callee's own ids keep apart stay apart.
    - These are errors: recursion, a call of a declaration, and a size name that a callee has only in its body and
      its caller has in its signature.
    """

    name = "ascend-inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inline_calls(op)


def inline_calls(module: ModuleOp, only: FuncOp | None = None) -> None:
    """Inlines the calls of every function, or those of `only`. After an error the module is unchanged.

    The inlined ops keep their own locations, and inherit the call's `subgraph` and `dont_touch`.
    """
    callers = functions(module) if only is None else [only]
    if not any(any(_calls(function)) for function in callers):
        return
    graph = _CallGraph(module, callers)
    dead = graph.private_callees() if only is None else set[FuncOp]()
    callers = [function for function in callers if function not in dead]
    graph.check_growth(callers)
    for function in callers:
        graph.check_size_names(function)
    inliner = _Inliner(module, graph)
    for function in callers:
        inliner.inline_into(function)
    for function in dead:
        Rewriter.erase_op(function)


class _CallGraph:
    """The functions that some callers reach. Building it refuses the calls that cannot be inlined."""

    def __init__(self, module: ModuleOp, callers: Sequence[FuncOp]) -> None:
        self._module = module
        self._functions = {op.sym_name.data: op for op in module.ops if isinstance(op, FuncOp)}
        self._called: set[FuncOp] = set()
        self._op_counts: dict[FuncOp, int] = {}
        """How many ops are copied for one call of each function, counting the calls within it."""
        self._free_names: dict[FuncOp, set[str]] = {}
        """The size names that a function or its callees use, and that their own signatures do not have."""
        for function in callers:
            self._visit(function)

    def callee(self, call: CallOp) -> FuncOp:
        name = call.callee.string_value()
        function = self._functions.get(name)
        if function is None or function.is_declaration:
            raise error_at(call, f"@{printable(name)} has no body in this module, so it cannot be inlined")
        if len(function.body.blocks) != 1 or function.get_return_op() is None:
            raise error_at(
                call, f"to be inlined, @{printable(name)} must be one block that ends in func.return"
            )
        return function

    def private_callees(self) -> set[FuncOp]:
        """The private functions that calls refer to, and nothing else does."""
        others = (op for op in self._module.walk() if not isinstance(op, CallOp))
        attributes = (each for op in others for each in (*op.properties.values(), *op.attributes.values()))
        named = {each.string_value() for each in attributes if isinstance(each, SymbolRefAttr)}
        return {f for f in self._called if is_private(f) and f.sym_name.data not in named}

    def check_growth(self, callers: Sequence[FuncOp]) -> None:
        added = 0
        for call in (call for function in callers for call in _calls(function)):
            added += self._op_counts[self.callee(call)]
            if added > MAX_INLINED_OPS:
                raise error_at(
                    call,
                    f"inlining this call of {_spell(self.callee(call))} takes the module past the limit of "
                    f"{MAX_INLINED_OPS:,} inlined ops",
                )

    def check_size_names(self, caller: FuncOp) -> None:
        """A name is local to its function, so the caller's arguments must not bind one that is free in a callee."""
        bound = _signature_names(caller)
        for call in _calls(caller):
            if captured := sorted(bound & self._free_names[callee := self.callee(call)]):
                raise error_at(
                    call,
                    f"the size '{captured[0]}' within {_spell(callee)} does not come from this call's types, and "
                    f"{_spell(caller)} has another size of that name; rename one of them",
                )

    def _visit(self, root: FuncOp) -> None:
        """A depth-first search with its own stack, since a chain of calls may be deeper than Python's."""
        path = {root: _calls(root)}
        while path:
            function = next(reversed(path))
            if (call := next(path[function], None)) is None:
                self._summarize(path.popitem()[0])
                continue
            self._called.add(callee := self.callee(call))
            if callee in path:
                cycle = [_spell(each) for each in (*list(path)[list(path).index(callee) :], callee)]
                shown = cycle if len(cycle) <= 8 else [*cycle[:4], "...", *cycle[-3:]]
                raise error_at(call, f"a recursive call cannot be inlined: {' calls '.join(shown)}")
            if callee not in self._op_counts:
                path[callee] = _calls(callee)

    def _summarize(self, function: FuncOp) -> None:
        callees = [self.callee(call) for call in _calls(function)]
        total = sum(1 for _ in function.body.walk()) + sum(self._op_counts[callee] for callee in callees)
        self._op_counts[function] = min(total, MAX_INLINED_OPS + 1)
        own = size_names(function) - _signature_names(function)
        self._free_names[function] = own.union(*(self._free_names[callee] for callee in callees))


class _Inliner:
    def __init__(self, module: ModuleOp, graph: _CallGraph) -> None:
        self._graph = graph
        unused_ids = count(1 + max(subgraph(op) or 0 for op in module.walk()))
        self._nested_ids = defaultdict[tuple[int, int], Attribute](lambda: IntegerAttr(next(unused_ids), i64))
        """A new id for each pair of a call's id and an id in its callee, which keeps apart what either does."""

    def inline_into(self, function: FuncOp) -> None:
        """Each reader takes all of its new operands at once: xDSL copies every operand of an op to change one."""
        returned: dict[SSAValue, SSAValue] = {}

        def resolve(value: SSAValue) -> SSAValue:
            while value in returned:
                value = returned[value]
            return value

        inlined: list[CallOp] = []
        pending = list(_calls(function))[::-1]
        while pending:
            inlined.append(call := pending.pop())
            copies, results = self._copy_body(call, [resolve(value) for value in call.operands])
            Rewriter.insert_op(copies, InsertPoint.before(call))
            returned.update(zip(call.results, results, strict=True))
            pending += [inner for op in copies for inner in _calls(op)][::-1]
        for op in function.body.walk():
            if not returned.keys().isdisjoint(op.operands):
                op.operands = [resolve(value) for value in op.operands]
        callees = dict.fromkeys(map(self._graph.callee, inlined))
        set_guards(function, [guard for each in (function, *callees) for guard in guards_of(each)])
        for call in inlined:
            Rewriter.erase_op(call)

    def _copy_body(
        self, call: CallOp, arguments: Sequence[SSAValue]
    ) -> tuple[list[Operation], list[SSAValue]]:
        """Copies of the callee's ops that read `arguments`, and the values that they return."""
        callee = self._graph.callee(call)
        *body, terminator = callee.body.block.ops
        values: dict[SSAValue, SSAValue] = dict(zip(callee.args, arguments, strict=True))
        copies = [op.clone(values) for op in body]
        for op in copies:
            if isinstance(op.location, UnknownLoc):
                op.location = call.location
            if DONT_TOUCH in call.attributes:
                op.attributes[DONT_TOUCH] = call.attributes[DONT_TOUCH]
            if (outer := subgraph(call)) is not None:
                inner = subgraph(op)
                op.attributes[SUBGRAPH] = (
                    call.attributes[SUBGRAPH] if inner is None else self._nested_ids[outer, inner]
                )
        return copies, [values[value] for value in terminator.operands]


def _calls(root: Operation) -> Iterator[CallOp]:
    return (op for op in root.walk() if isinstance(op, CallOp))


def _signature_names(function: FuncOp) -> set[str]:
    kinds = (*function.function_type.inputs, *function.function_type.outputs)
    sizes = (
        n
        for kind in kinds
        if isinstance(kind, TensorType)
        for n in (*kind.extents, *kind.shape, *kind.origin)
    )
    return {name for size in sizes for name in names(size)}


def _spell(function: FuncOp) -> str:
    return f"@{printable(function.sym_name.data)}"
