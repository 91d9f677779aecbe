// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics -p fusion-select-schedule 2>&1 | filecheck %s

// A product needs the extents of its operands.
!t = !ascend.tensor<[32, 32], f16>
func.func @f(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group on cube [32, 32, 64] [parallel, parallel, reduction] {
      %a = fusion.read %x : !t
      %p = ascend.matmul %a, %a : (!t, !t) -> !t
      fusion.write %p to %y
    }
  }
  func.return %y : !t
}

// CHECK: in a group of [32, 32, 64], an operand is [32, 64], not [32, 32]

// -----

// Its last axis is the reduction.
!t = !ascend.tensor<[32, 32], f16>
func.func @f(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group on cube [32, 32, 32] [parallel, parallel, parallel] {
      %a = fusion.read %x : !t
      %p = ascend.matmul %a, %a : (!t, !t) -> !t
      fusion.write %p to %y
    }
  }
  func.return %y : !t
}

// CHECK: the last axis of a product is a reduction

// -----

// In gm, only a relu or a cast may follow it.
!t = !ascend.tensor<[32, 32], f16>
func.func @f(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group on cube [32, 32, 32] [parallel, parallel, reduction] {
      %a = fusion.read %x : !t
      %p = ascend.matmul %a, %a : (!t, !t) -> !t
      %e = ascend.exp %p : !t
      fusion.write %e to %y
    }
  }
  func.return %y : !t
}

// CHECK: ascend.exp in gm cannot follow a product; use elementwise ops in ub

// -----

// The cube writes only contiguous rows.
!t = !ascend.tensor<[32, 32], f16>
func.func @f(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group on cube [32, 32, 32] [parallel, parallel, reduction] {
      %a = fusion.read %x : !t
      %p = ascend.matmul %a, %a : (!t, !t) -> !t
      fusion.write %p to %y strides [1, 32]
    }
  }
  func.return %y : !t
}

// CHECK: the cube of Ascend910B2 writes contiguous rows; write this from ub
