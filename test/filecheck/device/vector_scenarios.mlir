// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p tiling-allocate -t ascend-run | filecheck %s

// Mistakes with atomic stores, pad values and reductions, each followed by its repair. The arguments count up from 0.

// 20. The partial sums of a split k are stored without the atomic mode.
func.func @plain_partial_sums(%x: !ascend.tensor<[16], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "zero" cores 1 as %core {
    %a = tiling.alloc ub 32
    tiling.fill f32 0.0 to %a count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %a to %y length 32
  }
  tiling.launch "add_parts" cores 2 as %core {
    %a = tiling.alloc ub 32
    tiling.copy %x[%core * 32] to %a length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK: error: race: WAW: tiling.copy on MTE3 of core 1 writes gm %y bytes [0, 32)
// CHECK-NEXT: note: tiling.copy on MTE3 of core 0 writes gm %y bytes [0, 32)

// -----

// With that mode, but onto a result that nobody zeroed.
func.func @sums_onto_junk(%x: !ascend.tensor<[16], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "add_parts" cores 2 as %core {
    %a = tiling.alloc ub 32
    tiling.copy %x[%core * 32] to %a length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy atomic add f32 %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: uninitialised: tiling.copy on MTE3 of core 1 leaves gm %y bytes [0, 32) undefined in a result: never written

// -----

// Repaired: an earlier launch zeroes the result.
func.func @sums_onto_zeros(%x: !ascend.tensor<[16], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "zero" cores 1 as %core {
    %a = tiling.alloc ub 32
    tiling.fill f32 0.0 to %a count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %a to %y length 32
  }
  tiling.launch "add_parts" cores 2 as %core {
    %a = tiling.alloc ub 32
    tiling.copy %x[%core * 32] to %a length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy atomic add f32 %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [8.0, 10.0, 12.0, 14.0, 16.0, 18.0, 20.0, 22.0]

// -----

// 21. A row's maximum covers the whole last block of a padded load that has no pad value.
func.func @maximum_of_padding(%x: !ascend.tensor<[5], f32>) -> !ascend.tensor<[1], f32> {
  %y = tiling.output : !ascend.tensor<[1], f32>
  tiling.launch "row_maximum" cores 1 as %core {
    %a = tiling.alloc ub 32
    %b = tiling.alloc ub 32
    tiling.copy_pad %x to %a length 20
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.reduce max f32 %a to %b repeats 1 mask 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy_pad %b to %y length 4
  }
  func.return %y : !ascend.tensor<[1], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: uninitialised: {{.*}} leaves gm %y bytes [0, 4) undefined in a result: the padding of the load at

// -----

// Repaired: the padding is minus infinity.
func.func @maximum_with_pad_value(%x: !ascend.tensor<[5], f32>) -> !ascend.tensor<[1], f32> {
  %y = tiling.output : !ascend.tensor<[1], f32>
  tiling.launch "row_maximum" cores 1 as %core {
    %a = tiling.alloc ub 32
    %b = tiling.alloc ub 32
    tiling.copy_pad f32 %x to %a length 20 padding [0, 12] value -inf
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.reduce max f32 %a to %b repeats 1 mask 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy_pad %b to %y length 4
  }
  func.return %y : !ascend.tensor<[1], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [1] of f32
// CHECK-NEXT: [4.0]

// -----

// 22. The scalar unit reads a reduction's result with no flag from V.
func.func @early_read(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "scale_by_sum" cores 1 as %core {
    %a = tiling.alloc ub 32
    %b = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.reduce add f32 %a to %b count 8
    %sum = tiling.read f32 %b
    tiling.barrier v
    tiling.vector mul f32 %a, %sum to %a count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: race: RAW: tiling.read on S of core 0 reads ub %b bytes [0, 4)
// CHECK-NEXT: note: tiling.reduce on V of core 0 writes ub %b bytes [0, 4)
// CHECK-NEXT: note: put tiling.set_flag v -> s

// -----

// Repaired: S waits for V.
func.func @read_after_flag(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "scale_by_sum" cores 1 as %core {
    %a = tiling.alloc ub 32
    %b = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.reduce add f32 %a to %b count 8
    tiling.set_flag v -> s
    tiling.wait_flag v -> s
    %sum = tiling.read f32 %b
    tiling.barrier v
    tiling.vector mul f32 %a, %sum to %a count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 28.0, 56.0, 84.0, 112.0, 140.0, 168.0, 196.0]
