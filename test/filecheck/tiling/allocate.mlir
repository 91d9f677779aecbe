// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p tiling-allocate | filecheck %s

// Buffers that fit lie side by side, each memory on its own alignment, around the addresses that are given.
func.func @side_by_side() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 40 copies 2
    %b = tiling.alloc ub 64
    %given = tiling.alloc ub 32 at 160
    %left = tiling.alloc l0a 32
    %more = tiling.alloc l0a 32
  }
  func.return
}
// CHECK-LABEL: @side_by_side
// CHECK: %a = tiling.alloc ub 40 copies 2 at 0
// CHECK-NEXT: %b = tiling.alloc ub 64 at 192
// CHECK-NEXT: %given = tiling.alloc ub 32 at 160
// CHECK-NEXT: %left = tiling.alloc l0a 32 at 0
// CHECK-NEXT: %more = tiling.alloc l0a 32 at 512

// -----

// Where they do not fit, a buffer takes the place of one that is dead.
func.func @reuse() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 98304
    %b = tiling.alloc ub 98304
    %c = tiling.alloc ub 98304
    tiling.fill f32 0.0 to %a count 8
    tiling.fill f32 0.0 to %b count 8
    tiling.fill f32 0.0 to %c count 8
    tiling.fill f32 0.0 to %b count 8
  }
  func.return
}
// CHECK-LABEL: @reuse
// CHECK: %a = tiling.alloc ub 98304 at 0
// CHECK-NEXT: %b = tiling.alloc ub 98304 at 0
// CHECK-NEXT: %c = tiling.alloc ub 98304 at 98304

// -----

// An exclusive buffer shares with none.
func.func @exclusive() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 98304 {exclusive}
    %b = tiling.alloc ub 98304
    %c = tiling.alloc ub 98304
    tiling.fill f32 0.0 to %a count 8
    tiling.fill f32 0.0 to %b count 8
    tiling.fill f32 0.0 to %c count 8
  }
  func.return
}
// CHECK-LABEL: @exclusive
// CHECK: %a = tiling.alloc ub 98304 at 0 {exclusive}
// CHECK-NEXT: %b = tiling.alloc ub 98304 at 98304
// CHECK-NEXT: %c = tiling.alloc ub 98304 at 98304

// -----

// A buffer from outside a loop lives through all of it, and one from inside only while it is used.
func.func @loop() {
  tiling.launch "k" cores 1 as %core {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %a = tiling.alloc ub 98304
    scf.for %i = %c0 to %c4 step %c1 {
      %b = tiling.alloc ub 98304
      %c = tiling.alloc ub 98304
      tiling.fill f32 0.0 to %a count 8
      tiling.fill f32 0.0 to %b count 8
      tiling.fill f32 0.0 to %c count 8
    }
  }
  func.return
}
// CHECK-LABEL: @loop
// CHECK: %a = tiling.alloc ub 98304 at 0
// CHECK: %b = tiling.alloc ub 98304 at 98304
// CHECK-NEXT: %c = tiling.alloc ub 98304 at 98304

// -----

// An overflow lists the buffers that are live at the peak, and no others.
func.func @overflow() {
  tiling.launch "k" cores 1 as %core {
    %early = tiling.alloc ub 64
    tiling.fill f32 0.0 to %early count 8
    %a = tiling.alloc ub 98304
    %b = tiling.alloc ub 98304
    %c = tiling.alloc ub 98304
    tiling.vector add f32 %a, %b to %c count 8
  }
  func.return
}
// CHECK: allocate.mlir:5:3: error: this kernel needs 294,912 bytes of UB, and Ascend910B2 has 196,608
// CHECK-NEXT: %a 98,304 bytes, 1 copy {{.*}}allocate.mlir:8:5
// CHECK-NEXT: %b 98,304 bytes, 1 copy
// CHECK-NEXT: %c 98,304 bytes, 1 copy
// CHECK-NEXT: note: make the tile smaller

// -----

// A kernel with its own flags or barriers shares too, for tiling-insert-sync to complete.
func.func @synchronised() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 98304
    %b = tiling.alloc ub 98304
    %c = tiling.alloc ub 98304
    tiling.fill f32 0.0 to %a count 8
    tiling.fill f32 0.0 to %b count 8
    tiling.fill f32 0.0 to %c count 8
    tiling.barrier v
  }
  func.return
}
// CHECK-LABEL: @synchronised
// CHECK-COUNT-3: tiling.alloc ub 98304 at 0

// -----

// A given address can leave no gap that is wide enough.
func.func @gaps() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 32 at 98304
    %b = tiling.alloc ub 100000
    tiling.copy %a to %b length 32
  }
  func.return
}
// CHECK: error: this kernel needs 198,336 bytes of UB
// CHECK: note: these would fit but for the gaps between them

// -----

// Each memory has its own capacity.
func.func @cube() {
  tiling.launch "k" cores 1 as %core {
    %left = tiling.alloc l0a 40000 copies 2
  }
  func.return
}
// CHECK: error: this kernel needs 80,896 bytes of L0A, and Ascend910B2 has 65,536
