// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p tiling-allocate -t ascend-run | filecheck %s

// Mistakes on the cube side, each followed by its repair. The arguments count up from 0.

// 23. An i8 matmul steps through L1 as if a fractal held 16 columns, as one of f16 does. It holds 32.
func.func @wrong_fractal_width(%x: !ascend.tensor<[16, 64], i8>) -> !ascend.tensor<[2], i32> {
  %y = tiling.output : !ascend.tensor<[2], i32>
  tiling.launch "wrong_fractal_width" cores 1 as %core {
    %l1 = tiling.alloc l1 1024
    %a = tiling.alloc l0a 512
    %b = tiling.alloc l0b 512
    %c = tiling.alloc l0c 1024
    tiling.load_nz i8 %x to %l1 shape [16, 64]
    tiling.set_flag mte2 -> mte1
    tiling.wait_flag mte2 -> mte1
    tiling.for %k = 0 to 64 step 32 {
      tiling.load_2d i8 %l1[%k * 32] to %a
      tiling.load_2d i8 %l1[%k * 32] to %b
      tiling.set_flag mte1 -> m
      tiling.wait_flag mte1 -> m
      tiling.mmad i8 -> i32 %a, %b to %c shape [16, 32, 16] accumulate %k
      tiling.set_flag m -> mte1
      tiling.wait_flag m -> mte1
    }
    tiling.set_flag m -> fix
    tiling.wait_flag m -> fix
    tiling.fixpipe i32 -> i32 %c to %y shape [1, 2]
  }
  func.return %y : !ascend.tensor<[2], i32>
}
// CHECK: error: out-of-bounds: tiling.load_2d on MTE1 of core 0 (%k = 32) reads l1 %l1 bytes [1024, 1536)
// CHECK-SAME: but %l1 has bytes [0, 1024)

// -----

// Repaired: 32 columns are one fractal of 512 bytes.
func.func @right_fractal_width(%x: !ascend.tensor<[16, 64], i8>) -> !ascend.tensor<[2], i32> {
  %y = tiling.output : !ascend.tensor<[2], i32>
  tiling.launch "right_fractal_width" cores 1 as %core {
    %l1 = tiling.alloc l1 1024
    %a = tiling.alloc l0a 512
    %b = tiling.alloc l0b 512
    %c = tiling.alloc l0c 1024
    tiling.load_nz i8 %x to %l1 shape [16, 64]
    tiling.set_flag mte2 -> mte1
    tiling.wait_flag mte2 -> mte1
    tiling.for %k = 0 to 64 step 32 {
      tiling.load_2d i8 %l1[%k * 16] to %a
      tiling.load_2d i8 %l1[%k * 16] to %b
      tiling.set_flag mte1 -> m
      tiling.wait_flag mte1 -> m
      tiling.mmad i8 -> i32 %a, %b to %c shape [16, 32, 16] accumulate %k
      tiling.set_flag m -> mte1
      tiling.wait_flag m -> mte1
    }
    tiling.set_flag m -> fix
    tiling.wait_flag m -> fix
    tiling.fixpipe i32 -> i32 %c to %y shape [1, 2]
  }
  func.return %y : !ascend.tensor<[2], i32>
}
// CHECK: result 0: [2] of i32
// CHECK-NEXT: [85344, 214368]

// -----

// 24. A loop over k reloads L1 while MTE1 still reads it.
func.func @reload(%x: !ascend.tensor<[2, 8], f16>) -> !ascend.tensor<[2], f32> {
  %y = tiling.output : !ascend.tensor<[2], f32>
  tiling.launch "reload" cores 1 as %core {
    %l1 = tiling.alloc l1 512
    %a = tiling.alloc l0a 512
    %b = tiling.alloc l0b 512
    %c = tiling.alloc l0c 1024
    tiling.for %k = 0 to 2 {
      tiling.load_nz f16 %x[%k * 8] to %l1 shape [2, 4] pitch 16
      tiling.set_flag mte2 -> mte1
      tiling.wait_flag mte2 -> mte1
      tiling.load_2d f16 %l1 to %a
      tiling.load_2d f16 %l1 to %b
      tiling.set_flag mte1 -> m
      tiling.wait_flag mte1 -> m
      tiling.mmad f16 -> f32 %a, %b to %c shape [2, 4, 2] accumulate %k
      tiling.set_flag m -> mte1
      tiling.wait_flag m -> mte1
    }
    tiling.set_flag m -> fix
    tiling.wait_flag m -> fix
    tiling.fixpipe f32 -> f32 %c to %y shape [1, 2]
  }
  func.return %y : !ascend.tensor<[2], f32>
}
// CHECK: error: race: WAR: tiling.load_nz on MTE2 of core 0 (%k = 1) writes l1 %l1
// CHECK-NEXT: note: tiling.load_2d on MTE1 of core 0 (%k = 0) reads l1 %l1
// CHECK-NEXT: note: put tiling.set_flag mte1 -> mte2

// -----

// Repaired: MTE1 tells MTE2 that it is done.
func.func @reload_after_flag(%x: !ascend.tensor<[2, 8], f16>) -> !ascend.tensor<[2], f32> {
  %y = tiling.output : !ascend.tensor<[2], f32>
  tiling.launch "reload_after_flag" cores 1 as %core {
    %l1 = tiling.alloc l1 512
    %a = tiling.alloc l0a 512
    %b = tiling.alloc l0b 512
    %c = tiling.alloc l0c 1024
    tiling.for %k = 0 to 2 {
      tiling.load_nz f16 %x[%k * 8] to %l1 shape [2, 4] pitch 16
      tiling.set_flag mte2 -> mte1
      tiling.wait_flag mte2 -> mte1
      tiling.load_2d f16 %l1 to %a
      tiling.load_2d f16 %l1 to %b
      tiling.set_flag mte1 -> mte2
      tiling.wait_flag mte1 -> mte2
      tiling.set_flag mte1 -> m
      tiling.wait_flag mte1 -> m
      tiling.mmad f16 -> f32 %a, %b to %c shape [2, 4, 2] accumulate %k
      tiling.set_flag m -> mte1
      tiling.wait_flag m -> mte1
    }
    tiling.set_flag m -> fix
    tiling.wait_flag m -> fix
    tiling.fixpipe f32 -> f32 %c to %y shape [1, 2]
  }
  func.return %y : !ascend.tensor<[2], f32>
}
// CHECK: result 0: [2] of f32
// CHECK-NEXT: [140.0, 364.0]
