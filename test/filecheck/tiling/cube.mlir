// RUN: ROUNDTRIP
// RUN: ROUNDTRIP_GENERIC

func.func @cube(%x: !ascend.tensor<[4096], f16>) -> !ascend.tensor<[4096], f32> {
  %y = tiling.output : !ascend.tensor<[4096], f32>
  tiling.launch "cube" cores 1 as %core {
    %ub = tiling.alloc ub 4096
    %l1 = tiling.alloc l1 4096
    %a = tiling.alloc l0a 4096
    %b = tiling.alloc l0b 4096
    %c = tiling.alloc l0c 4096
    %bias = tiling.alloc bt 128
    %scales = tiling.alloc fix 128
    tiling.load_nz f16 %x[%core * 64] to %l1 shape [5, 37]
    tiling.load_nz i8 %x to %l1 shape [5, 37] pitch 48 column_stride 640 row_stride 64 matrices 2 matrix_strides [288, 2048] {bypass_l2}
    tiling.load_2d f16 %l1[512] to %b repeats 3 stride 1024 gap 512 {transpose}
    tiling.load_transposed i8 %l1 to %a repeats 2 stride 1024 gap 512 fractal_gap 1024
    tiling.load_2d_v2 f32 %l1 to %a fractals [1, 2] strides [512, 512] {transpose}
    tiling.img2col f16 %l1 to %b image [1, 32, 16] shape [32, 16]
    tiling.img2col f16 %l1, 1.5 to %a image [8, 8, 16] filter [3, 2] strides [2, 1] dilations [1, 2] padding [1, 1, 0, 2] from [0, %core * 16] shape [16, 32] {transpose}
    tiling.load_bias f16 %l1 to %bias length 64
    tiling.fill_matrix f16 0.0 to %l1[320] repeats 4 length 192 gap 320
    tiling.preload_l0c f32 %ub to %c bursts 2 fractals 1 gaps [0, 1024]
    tiling.mmad f16 -> f32 %a, %b, %bias to %c shape [16, 32, 16] accumulate %core unit_flag %core + 2
    tiling.mmad i4 -> i32 %a, %b to %c shape [16, 64, 16]
    tiling.mmad f8E4M3FN -> f32 %a, %b to %c shape [1, 32, 16] {rhs_type = f8E5M2, no_gemv}
    tiling.mmad f32 -> f32 %a, %b to %c shape [16, 8, 16] {hf32 = "even", k_align}
    tiling.fixpipe f32 -> f16 %c to %y shape [16, 16] source_stride 2048 pitch 64 unit_flag 3 {relu, layout = "nz"}
    tiling.fixpipe i32 -> f16 %c, %scales to %y shape [3, 5] matrices 2 matrix_strides [1024, 64]
    tiling.fixpipe atomic add f32 -> bf16 %c to %y shape [3, 5]
    tiling.copy_l0c i32 -> i8 %c to %ub fractals 2 {scale = 2.500000e-01 : f32, offset = 3 : i64}
  }
  func.return %y : !ascend.tensor<[4096], f32>
}

// CHECK: tiling.load_nz f16 %x[%core * 64] to %l1 shape [5, 37]
// CHECK-NEXT: tiling.load_nz i8 %x to %l1 shape [5, 37] pitch 48 column_stride 640 row_stride 64 matrices 2 matrix_strides [288, 2048] {bypass_l2}
// CHECK-NEXT: tiling.load_2d f16 %l1[512] to %b repeats 3 stride 1024 gap 512 {transpose}
// CHECK-NEXT: tiling.load_transposed i8 %l1 to %a repeats 2 stride 1024 gap 512 fractal_gap 1024
// CHECK-NEXT: tiling.load_2d_v2 f32 %l1 to %a fractals [1, 2] strides [512, 512] {transpose}
// CHECK-NEXT: tiling.img2col f16 %l1 to %b image [1, 32, 16] shape [32, 16]
// CHECK-NEXT: tiling.img2col f16 %l1, 1.5 to %a image [8, 8, 16] filter [3, 2] strides [2, 1] dilations [1, 2] padding [1, 1, 0, 2] from [0, %core * 16] shape [16, 32] {transpose}
// CHECK-NEXT: tiling.load_bias f16 %l1 to %bias length 64
// CHECK-NEXT: tiling.fill_matrix f16 0.0 to %l1[320] repeats 4 length 192 gap 320
// CHECK-NEXT: tiling.preload_l0c f32 %ub to %c bursts 2 fractals 1 gaps [0, 1024]
// CHECK-NEXT: tiling.mmad f16 -> f32 %a, %b, %bias to %c shape [16, 32, 16] accumulate %core unit_flag %core + 2
// CHECK-NEXT: tiling.mmad i4 -> i32 %a, %b to %c shape [16, 64, 16]
// CHECK-NEXT: tiling.mmad f8E4M3FN -> f32 %a, %b to %c shape [1, 32, 16] {rhs_type = f8E5M2, no_gemv}
// CHECK-NEXT: tiling.mmad f32 -> f32 %a, %b to %c shape [16, 8, 16] {hf32 = "even", k_align}
// CHECK-NEXT: tiling.fixpipe f32 -> f16 %c to %y shape [16, 16] source_stride 2048 pitch 64 unit_flag 3 {relu, layout = "nz"}
// CHECK-NEXT: tiling.fixpipe i32 -> f16 %c, %scales to %y shape [3, 5] matrices 2 matrix_strides [1024, 64]
// CHECK-NEXT: tiling.fixpipe atomic add f32 -> bf16 %c to %y shape [3, 5]
// CHECK-NEXT: tiling.copy_l0c i32 -> i8 %c to %ub fractals 2 {scale = 2.500000e-01 : f32, offset = 3 : i64}
