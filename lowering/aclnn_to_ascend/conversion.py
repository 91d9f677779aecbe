"""`convert-aclnn-to-ascend`: replaces each call with the launches that CANN would queue for it.

With `%a` in f16 and `%b` in f32:

    %y = aclnn.cat %a, %b dim 1     =>      %c = ascend.cast %a {subgraph = 1}
                                            %y = ascend.concat %c, %b dim 1 {subgraph = 2}
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, UnitAttr, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.aclnn import CatOp
from ...dialects.ascend import AsStridedScatterOp, CastOp, ConcatOp, ConstantOp, LoadOp, ReshapeOp, StoreOp
from ...dialects.interfaces import DONT_TOUCH, SUBGRAPH, StridedInterface, dont_touch, subgraph
from ...dialects.layout import Layout
from ...dialects.locations import error_at, located, place, placing_errors
from ...dialects.sizes import spell
from ...dialects.target import target
from ...dialects.tensor import static, tensor_type
from ...hardware.errors import CompileError
from ...hardware.soc import Soc
from ...hardware.units import Memory
from ...transforms.ascend.inline import inline_calls
from .checks import check_call
from .descriptors import AclnnError, TensorDescriptor
from .routes import LaunchQueue, LibraryKernel, QueuedLaunch, queue_launches

CONCAT_V2 = "concat_v2"
"""A unit attribute on an `ascend.concat` that is to run as the ConcatDV2 kernel."""


@dataclass(frozen=True)
class AclnnToAscendPass(ModulePass):
    """Checks each `aclnn.cat`, picks its route, and gives each launch a `subgraph` of its own.

    The route depends on the sizes, so they must be bound. A ConcatDV2 step is a concat with the attribute
    `concat_v2`, which can also be put on any concat along axis 0 whose inputs are whole 32-byte blocks.

    A null list or input is status 161001. Then inputs of shape `[0]` are dropped, and with none left the call
    succeeds and does nothing. A null output is 161001 too. The other checks give 161002, and run in this order:

    - The chip has the type of each input and of the output.
    - The inputs' types promote, as in `torch.promote_types`. An empty input of shape `[0, 3]` counts. `ui16`,
      `ui32`, `ui64` and the 8- and 4-bit floats promote only with themselves, and `f64` not with `complex<f32>`.
    - The promoted type may become the output's: not complex to real, float to integer, or anything else to `i1`.
    - Input 0 has no private format, and all tensors have the same format. `NC1HWC0`, `NC1HWC0_C04`, `NDC1HWC0`,
      `FRACTAL_Z`, `FRACTAL_Z_3D`, `FRACTAL_NZ` and `FRACTAL_NZ_C0_*` are private. `ND`, `NCHW`, `NHWC`, `HWCN`,
      `NDHWC`, `NCDHW`, `NC` and `NCL` are labels with no effect on the data.
    - Input 0 has a rank of at most 8, and `dim` is in `[-rank, rank)`.
    - The inputs have one rank, and the same extents on every axis but `dim`.
    - The output has the concatenated shape. One element may have any shape up to rank 8.
    - Each 4-bit input has an even number of elements from `dim` onward.
    - Each `Cast` of the route exists. The 8- and 4-bit floats convert only to and from `f16`, `bf16` and `f32`,
      and between an 8-bit and a 4-bit one. Nothing converts to or from `f8E8M0FNU`.

    Inputs with no elements are then left out, and the first route that applies is taken:

    - *Strided* needs a chip with `has_strided_concat`, a `dim` other than 0, and 2 to 32 inputs of one type that
      is not a 4-bit one. Every input is row-major except on axis `dim - 1`, even on axes of extent 1. Its stride
      there is from 0 to 2^32 - 2, and for at least one input it is not the row-major one. Every input has a row
      of 128 bytes or more, or that stride over 128 bytes, or a size under 8192 bytes for each vector core. If an
      empty input promotes integers to a float that rounds them, the result is cast through that float, so that it
      equals the batched route's.
    - *Single* needs one input. It is a `Contiguous`, and for a 4-bit type a `ConcatD`.
    - *Batched* takes the chip's `concat_batch` inputs at a time, or 2048 if the whole list suits ConcatDV2. A
      last batch of one tensor is carried over as it is. ConcatDV2 needs a chip with `has_concat_v2`, `dim` 0, and
      33 to 2048 inputs whose last extents each take a multiple of 32 bytes in the promoted type.

    A `Cast` to the output's type follows. A `ViewCopy` ends the plan if the output is not contiguous, or if there
    is no other step. A `Contiguous` of a contiguous tensor and a `Cast` to the same type are left out.
    """

    name = "convert-aclnn-to-ascend"

    soc: str | None = None

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc)
        if any(isinstance(each, CatOp) for each in op.walk()):
            inline_calls(op)  # the route depends on strides, which a caller may give
            calls = [call for call in op.walk() if isinstance(call, CatOp)]
            unused_ids = count(1 + max(subgraph(other) or 0 for other in op.walk()))
            for call in calls:
                _Expansion(call, unused_ids).apply(soc)


class _Expansion:
    """Replaces one call with its launches."""

    def __init__(self, call: CatOp, unused_ids: Iterator[int]) -> None:
        self._call, self._unused_ids = call, unused_ids
        self._values: dict[int, SSAValue] = dict(enumerate(call.operands))
        user = call.result.get_user_of_unique_use()
        self._scatter = user if isinstance(user, AsStridedScatterOp) and user.input is call.result else None

    def apply(self, soc: Soc) -> None:
        queue = self._queue(soc)
        result = self._launches(queue) if queue.launches else self._empty_result()
        if result.type != self._call.result.type:
            result = self._insert(ReshapeOp.create(operands=[result], result_types=[self._call.result.type]))
        self._call.result.replace_all_uses_with(result)
        Rewriter.erase_op(self._call)

    def _queue(self, soc: Soc) -> LaunchQueue:
        call, views = self._call, dict[SSAValue, Layout]()
        layouts = [_layout(value, views) for value in call.operands]
        layouts.append(self._scatter.layout if self._scatter else Layout.dense(call.result.type.shape))
        values = (*call.operands, call.result)
        try:
            *inputs, out = map(_descriptor, values, layouts, call.tensor_formats)
            return queue_launches(check_call(inputs, call.dim.value.data, out, soc), soc)
        except AclnnError as error:
            raise AclnnError(error.status, error.cause, place(call)) from None
        except CompileError as error:  # a size has no value
            raise error_at(call, str(error).removeprefix("error: ")) from None

    def _launches(self, queue: LaunchQueue) -> SSAValue:
        first, last, shape = queue.launches[0], queue.launches[-1], self._call.result.type.shape
        if last.result.shape != shape:
            # The output of a single element may have any rank. Reshaped at the start, it moves no data.
            number = first.operands[0].number
            self._values[number] = self._insert(ReshapeOp(self._values[number], shape))
        for launch in queue.launches:
            id_ = IntegerAttr(next(self._unused_ids), i64)
            if launch is last and self._scatter:
                self._scatter.attributes[SUBGRAPH] = id_
            self._values[launch.result.number] = self._launch(launch, queue, id_)
        return self._values[last.result.number]

    def _launch(self, launch: QueuedLaunch, queue: LaunchQueue, id_: IntegerAttr) -> SSAValue:
        operands = [self._values[operand.number] for operand in launch.operands]
        match launch.kernel:
            case LibraryKernel.CAST:
                return self._insert(CastOp(operands[0], launch.result.element), id_)
            case LibraryKernel.CONCAT | LibraryKernel.CONCAT_V2:
                concat = ConcatOp(operands, queue.dim)
                if launch.kernel is LibraryKernel.CONCAT_V2:
                    concat.attributes[CONCAT_V2] = UnitAttr()
                return self._insert(concat, id_)
            case LibraryKernel.CONTIGUOUS | LibraryKernel.VIEW_COPY:
                if launch is queue.launches[-1] and self._scatter:
                    return operands[0]  # the scatter is the copy
                return self._insert(StoreOp(self._insert(LoadOp(operands[0]), id_)), id_)

    def _empty_result(self) -> SSAValue:
        result = self._call.result.type
        if result.count:
            raise error_at(
                self._call,
                f"no input has elements, so aclnnCat would leave its output of shape {spell(result.shape)} undefined",
            )
        return self._insert(ConstantOp(np.zeros((), result.element.dtype), result.shape))

    def _insert(self, op: Operation, id_: IntegerAttr | None = None) -> SSAValue:
        if id_ is not None:
            op.attributes[SUBGRAPH] = id_
        if dont_touch(self._call):
            op.attributes[DONT_TOUCH] = UnitAttr()
        Rewriter.insert_op(located(op, self._call), InsertPoint.before(self._call))
        return op.results[0]


def _descriptor(value: SSAValue, layout: Layout, format: str) -> TensorDescriptor:
    return TensorDescriptor(
        static(layout.shape), str(tensor_type(value).element), static(layout.strides), 0, format
    )


def _layout(value: SSAValue, known: dict[SSAValue, Layout]) -> Layout:
    """The strides that the layout ops behind a value give it."""
    chain: list[StridedInterface] = []
    source = value
    while source not in known:
        op = source.owner
        if isinstance(op, StridedInterface) and tensor_type(op.operands[0]).memory is Memory.GM:
            chain.append(op)
            source = op.operands[0]
        else:
            known[source] = Layout.dense(tensor_type(source).shape)
    for op in reversed(chain):
        shapes = [tensor_type(result).shape for result in op.results]
        layouts = op.restride(known[op.operands[0]], shapes) or map(Layout.dense, shapes)
        known.update(zip(op.results, layouts, strict=True))
    return known[value]
