// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: @syntax
// CHECK:      tiling.compare lt f32 %a, %b to %m count 64
// CHECK-NEXT: tiling.compare ne f16 %a, 0.5 to %m repeats 2 block_strides [2] repeat_strides [16]
// CHECK-NEXT: tiling.select f32 %m, %a, %b to %b count 60
// CHECK-NEXT: tiling.select f16 %m, %a, -1.0 to %b repeats 2 mask 100 repeat_strides [16, 8]
// CHECK-NEXT: tiling.select f32 %m, %a, %b to %b repeats 1 {reuse_bits}
// CHECK-NEXT: tiling.routine erf f32 %a, %m to %b count 64 scratch 768
// CHECK-NEXT: tiling.routine xor i16 %a, %a[256], %m to %b count 64 scratch 256
// CHECK-NEXT: tiling.cast i32 -> i16 %a to %b count 64 {saturate}
// CHECK-NEXT: tiling.vector add f16 %a, %b to %b count 64 {saturate}
func.func @syntax() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    %b = tiling.alloc ub 1024
    %m = tiling.alloc ub 1024
    tiling.compare lt f32 %a, %b to %m count 64
    tiling.compare ne f16 %a, 0.5 to %m repeats 2 block_strides [2] repeat_strides [16]
    tiling.select f32 %m, %a, %b to %b count 60
    tiling.select f16 %m, %a, -1.0 to %b repeats 2 mask 100 repeat_strides [16, 8]
    tiling.select f32 %m, %a, %b to %b repeats 1 {reuse_bits}
    tiling.routine erf f32 %a, %m to %b count 64 scratch 768
    tiling.routine xor i16 %a, %a[256], %m to %b count 64 scratch 256
    tiling.cast i32 -> i16 %a to %b count 64 {saturate}
    tiling.vector add f16 %a, %b to %b count 64 {saturate}
  }
  func.return
}

// -----

// CHECK: works on whole repeats
func.func @compare_with_a_mask() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    tiling.compare lt f32 %a, %a to %a repeats 1 mask 3
  }
  func.return
}

// -----

// CHECK: one for each of the 3 buffers of elements
func.func @strides_for_the_bit_mask() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    tiling.select f32 %a, %a, %a to %a repeats 1 repeat_strides [8, 8, 8, 8]
  }
  func.return
}

// -----

// CHECK: takes buffers in (ub, ub, ub, ub)
func.func @select_without_a_mask() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    tiling.select f32 %a, %a to %a count 8
  }
  func.return
}

// -----

// CHECK: takes no scalar
func.func @reused_bits_and_a_scalar() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    tiling.select f32 %a, %a, 0.0 to %a count 8 {reuse_bits}
  }
  func.return
}

// -----

// CHECK: exp is no library routine
func.func @no_routine() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    tiling.routine exp f32 %a, %a to %a count 8 scratch 0
  }
  func.return
}

// -----

// CHECK: takes buffers in (ub, ub, ub)
func.func @routine_without_scratch() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    tiling.routine sin f32 %a to %a count 8 scratch 0
  }
  func.return
}

// -----

// CHECK: never saturates f32
func.func @saturating_cast_to_f32() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    tiling.cast f16 -> f32 %a to %a count 8 {saturate}
  }
  func.return
}

// -----

// CHECK: saturates only on the vector unit, in f16 and bf16
func.func @saturating_f32() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 1024
    tiling.vector abs f32 %a to %a count 8 {saturate}
  }
  func.return
}
