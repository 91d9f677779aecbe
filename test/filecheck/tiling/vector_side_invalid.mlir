// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics | filecheck %s

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.reduce mul f32 %a to %a count 8
  }
  func.return
}
// CHECK: tiling.reduce does add, max, min, not mul

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.reduce_pairs max f32 %a to %a count 8
  }
  func.return
}
// CHECK: tiling.reduce_pairs does add, not max

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.reduce add index f32 %a to %a count 8
  }
  func.return
}
// CHECK: only max and min have an order such as index

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.reduce add i8 %a to %a count 8
  }
  func.return
}
// CHECK: tiling.reduce takes a type of 16 or 32 bits, not i8

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.reduce add f32 %a to %a count 8 {saturate}
  }
  func.return
}
// CHECK: only a sum of f16 can saturate

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.reduce_blocks add f32 %a to %a repeats 1 block_strides [1, 1]
  }
  func.return
}
// CHECK: tiling.reduce_blocks has one block stride, the source's

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.reduce add f32 %a to %a repeats 1 mask 3 bits [7, 0]
  }
  func.return
}
// CHECK: tiling.reduce takes either a mask or bits

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.cast f16 -> f32 %a to %a count 8 bits [7, 0]
  }
  func.return
}
// CHECK: tiling.cast takes either a count, or repeats

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %s = tiling.sum_to_scalar i32 %a count 8
  }
  func.return
}
// CHECK: tiling.sum_to_scalar takes f16 or f32

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.broadcast f32 %x to %a
  }
  func.return
}
// CHECK: tiling.broadcast here takes buffers in (ub, ub), not (gm, ub)

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.mul_add f32 -> f16 %a, %a to %a count 8
  }
  func.return
}
// CHECK: tiling.mul_add keeps its type, or goes from f16 to f32

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.mul_add f32 %a to %a count 8
  }
  func.return
}
// CHECK: tiling.mul_add here takes buffers in (ub, ub, ub), not (ub, ub)

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.gather_pattern odd i64 %a to %a
  }
  func.return
}
// CHECK: tiling.gather_pattern moves elements of 8, 16 or 32 bits, not i64

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %n = tiling.gather_mask f32 %a to %a
  }
  func.return
}
// CHECK: tiling.gather_mask here takes buffers in (ub, ub, ub), not (ub, ub)

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.copy atomic add f32 %x to %a length 32
  }
  func.return
}
// CHECK: only a store to gm can be atomic, and this one goes to ub

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.copy atomic mul f32 %a to %x length 32
  }
  func.return
}
// CHECK: an atomic store does add, max or min, not mul

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.copy_pad %a to %x length 4 padding [0, 4]
  }
  func.return
}
// CHECK: only a load has padding and a pad value

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.copy_pad %x to %a length 4 padding [0, 4] value 0.0
  }
  func.return
}
// CHECK: tiling.copy_pad needs the type of its value before its first buffer

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.copy_pad i64 %x to %a length 8 padding [0, 8] value 1
  }
  func.return
}
// CHECK: a pad value of 64 bits must be 0

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.copy_pad %x to %a length 4 padding [0, 4] {compact}
  }
  func.return
}
// CHECK: a compact load has no padding between its bursts

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.fill f32 %core to %a count 8
  }
  func.return
}
// CHECK: the scalar must be a number or one value of f32, not of index

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %s = tiling.read f32 %a
    tiling.fill i32 %s to %a count 8
  }
  func.return
}
// CHECK: an index expression takes values of type index, not f32

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %s = tiling.read f32 %a
    tiling.vector sub f32 %a, %s to %a count 8
  }
  func.return
}
// CHECK: sub takes no scalar

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    tiling.fill f32 to %a count 8
  }
  func.return
}
// CHECK: tiling.fill needs the value to fill with

// -----

func.func @f() {
  tiling.launch "k" cores 1 as %core {
    scf.for %i = %core to 8 step 1 {
    }
  }
  func.return
}
// CHECK: scf.for takes only values as its bounds; tiling.for takes numbers too
