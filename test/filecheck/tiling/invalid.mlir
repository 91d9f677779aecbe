// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics | filecheck %s

func.func @f() {
  %y = tiling.output : !ascend.tensor<[64], f32, ub>
  func.return
}
// CHECK: expected a buffer or a gm tensor

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  %y = tiling.output from %x : !ascend.tensor<[64], f32> : !ascend.tensor<[32], f32>
  func.return
}
// CHECK: an output starts from an argument of its own type

// -----

func.func @f() {
  %w = tiling.workspace -1
  func.return
}
// CHECK: a workspace cannot have -1 bytes

// -----

func.func @f() {
  %w = tiling.workspace 99999999999999999999
  func.return
}
// CHECK: this number does not fit in 64 bits

// -----

func.func @f() {
  %t = tiling.table i32 "0x0000"
  func.return
}
// CHECK: 2 bytes are not a table of i32

// -----

func.func @f() {
  %t = tiling.table index [0]
  func.return
}
// CHECK: expected an element type: one of i1, i8

// -----

func.func @f() {
  %l = "tiling.list"() : () -> !tiling.list
  func.return
}
// CHECK: a list holds one or more gm buffers

// -----

func.func @f() {
  "tiling.launch"() <{kernel_name = "k", cores = 1 : i64, plan = []}> ({
  ^bb0:
  }) : () -> ()
  func.return
}
// CHECK: a kernel has one argument, the index of its core

// -----

func.func @f() {
  %a = tiling.alloc ub 64
  func.return
}
// CHECK: 'tiling.alloc' expects ancestor op 'tiling.launch'

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %w = tiling.workspace 64
  }
  func.return
}
// CHECK: 'tiling.workspace' expects parent op 'func.func'

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.aicpu {
    tiling.fill f32 0.0 to %x count 1
  }
  func.return
}
// CHECK: the AI CPU only computes, so it has no tiling.fill

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc gm 64
  }
  func.return
}
// CHECK: a kernel cannot allocate gm; the host does, with tiling.workspace

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ubb 64
  }
  func.return
}
// CHECK: expected one of gm, ub, l1, l0a, l0b, l0c, bt, fix; did you mean 'ub'?

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub -64
  }
  func.return
}
// CHECK: a buffer cannot have -64 bytes

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64 copies 0
  }
  func.return
}
// CHECK: a buffer has 1 to 64 copies, not 0

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64 copies 2
    tiling.fill f32 0.0 to %a count 1
  }
  func.return
}
// CHECK: %a has several copies; choose one with tiling.slot

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.slot %x[0]
  }
  func.return
}
// CHECK: tiling.slot takes the result of a tiling.alloc

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.pick %x[0]
  }
  func.return
}
// CHECK: tiling.pick takes the result of a tiling.list

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    %true = arith.constant true
    %b = arith.select %true, %a, %a : !tiling.buffer<ub>
    tiling.fill f32 0.0 to %b count 1
  }
  func.return
}
// CHECK: a buffer is an argument, or comes straight from an op of the tiling dialect

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy %x[%cor] to %a length 32
  }
  func.return
}
// CHECK: %cor is not defined before this use; did you mean '%core'?

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy %x[%core * %core] to %a length 32
  }
  func.return
}
// CHECK: two values multiply with arith.muli, not within an instruction

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    %n = arith.constant 32 : i32
    tiling.copy %x to %a length %n
  }
  func.return
}
// CHECK: an index expression takes values of type index, not i32

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy %x to %a
  }
  func.return
}
// CHECK: tiling.copy needs a 'length' clause

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy %x to %a length 32 gaps [0]
  }
  func.return
}
// CHECK: gaps takes 2 numbers

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy 0 to %a length 32
  }
  func.return
}
// CHECK: expected a buffer

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy %x, %x to %a length 32
  }
  func.return
}
// CHECK: tiling.copy has one source and one destination

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    tiling.copy %x to %x length 32
  }
  func.return
}
// CHECK: there is no copy from gm to gm; go through ub

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy_pad %a to %a length 4
  }
  func.return
}
// CHECK: tiling.copy_pad goes between gm and ub, not from ub to ub

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.load_strided %x to %a length 4 shape [2, 2] from [8] into [4]
  }
  func.return
}
// CHECK: shape, from and into each list the same 1 to 5 axes

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.vector neg f32 %x to %a count 1
  }
  func.return
}
// CHECK: tiling.vector here takes buffers in (ub, ub), not (gm, ub)

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.vector exp i32 %a to %a count 1
  }
  func.return
}
// CHECK: exp is not defined on i32

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.vector div f32 %a, 2.0 to %a count 1
  }
  func.return
}
// CHECK: div takes no scalar; tiling.fill puts one in a buffer

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.vector neg f32 %a to %a count 1 mask 1
  }
  func.return
}
// CHECK: tiling.vector takes either a count, or repeats with their mask and strides

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.vector neg f32 %a to %a repeats 1 block_strides [1]
  }
  func.return
}
// CHECK: a list of strides has one for each of the 2 buffers

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.fill f4E2M1FN 1.0 to %a count 1
  }
  func.return
}
// CHECK: tiling.fill takes a type of 8 bits or more, not f4E2M1FN

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.cast f32 -> f16 %a to %a count 1 {round = "up"}
  }
  func.return
}
// CHECK: round must be one of rint, away, floor, ceil, trunc, odd

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.cast f32 -> f32 %a to %a count 1
  }
  func.return
}
// CHECK: tiling.cast changes the type, or rounds f32; tiling.copy keeps it

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.gather f4E2M1FN %a, %a to %a count 1
  }
  func.return
}
// CHECK: tiling.gather moves elements of 8 to 64 bits, not f4E2M1FN

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.matmul f16 %a, %a to %a shape [1, 1, 1]
  }
  func.return
}
// CHECK: tiling.matmul here takes buffers in (l0a, l0b, l0c), not (ub, ub, ub)

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc l1 64
    %n = tiling.read i32 %a
  }
  func.return
}
// CHECK: tiling.read takes 1 of the buffers in ub or gm

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %n = tiling.read f64 %x
  }
  func.return
}
// CHECK: tiling.read cannot take an element of f64

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    tiling.move_scalar f32 %x to %x
  }
  func.return
}
// CHECK: there is no copy from gm to gm; go through ub

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    tiling.set_flag v -> v
  }
  func.return
}
// CHECK: a flag joins two pipes; tiling.barrier v orders one

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    "tiling.copy"(%a, %a) <{fields = #tiling.fields<[0, 0], [1], [arg2], [0, 0]>}> : (!tiling.buffer<ub>, !tiling.buffer<ub>) -> ()
  }
  func.return
}
// CHECK: the fields of tiling.copy do not match its operands and clauses

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    "tiling.copy"(%a, %a) <{fields = #tiling.fields<[0, 0], [1], [n], [0, 0]>}> : (!tiling.buffer<ub>, !tiling.buffer<ub>) -> ()
  }
  func.return
}
// CHECK: expected an operand's position, such as arg2

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    "tiling.fill"(%a) <{fields = #tiling.fields<[0], [1, 2], [], [], [], []>, element_type = f32, scalar = #ascend.bits<"0x00000000">}> : (!tiling.buffer<ub>) -> ()
  }
  func.return
}
// CHECK: count takes 1 numbers, not 2

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    "tiling.fill"(%a) <{fields = #tiling.fields<[0], [1], [], [], [], []>, element_type = f16, scalar = #ascend.bits<"0x00000000">}> : (!tiling.buffer<ub>) -> ()
  }
  func.return
}
// CHECK: the scalar is not one value of f16

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    "tiling.fill"(%a) <{fields = #tiling.fields<[0], [1], [], [], [], []>, element_type = index, scalar = #ascend.bits<"0x00000000">}> : (!tiling.buffer<ub>) -> ()
  }
  func.return
}
// CHECK: tiling.fill names a type that is not an element type
