// RUN: xdsl-opt %s -p 'convert-ascend-to-tiling{soc=Ascend910B2}' | filecheck %s --check-prefix A2
// RUN: xdsl-opt %s -p 'convert-ascend-to-tiling{soc=Ascend950PR_9589}' | filecheck %s --check-prefix A5

// A left operand that is transposed in l1, a bias, and a k that is not whole blocks.
!a = !ascend.tensor<[20, 5], f16>
!a_l1 = !ascend.tensor<[20, 5], f16, l1>
!turned = !ascend.tensor<[5, 20], f16, l1>
!lhs = !ascend.tensor<[5, 20], f16, l0a>
!b = !ascend.tensor<[20, 24], f16>
!b_l1 = !ascend.tensor<[20, 24], f16, l1>
!rhs = !ascend.tensor<[20, 24], f16, l0b>
!bias = !ascend.tensor<[24], f32>
!bias_l1 = !ascend.tensor<[24], f32, l1>
!bias_bt = !ascend.tensor<[24], f32, bt>
!sums = !ascend.tensor<[5, 24], f32, l0c>
!y = !ascend.tensor<[5, 24], f32>

func.func @placed(%a: !a, %b: !b, %bias: !bias) -> !y {
  %a_l1 = ascend.copy_in %a from [0, 0] : !a -> !a_l1
  %turned = ascend.transpose %a_l1 perm [1, 0] : !a_l1 -> !turned
  %lhs = ascend.move %turned from [0, 0] : !turned -> !lhs
  %b_l1 = ascend.copy_in %b from [0, 0] : !b -> !b_l1
  %rhs = ascend.move %b_l1 from [0, 0] : !b_l1 -> !rhs
  %bias_l1 = ascend.copy_in %bias from [0] : !bias -> !bias_l1
  %table = ascend.move %bias_l1 from [0] : !bias_l1 -> !bias_bt
  %sums = ascend.matmul %lhs, %rhs acc %table : (!lhs, !rhs, !bias_bt) -> !sums
  %y = ascend.store %sums : !sums -> !y
  func.return %y : !y
}

// A2: tiling.copy %row to %table length 128
// A2: tiling.fill_matrix f16 0.0 to %a_l1[640] length 384
// A2-NEXT: tiling.load_nz f16 %a to %a_l1 shape [20, 5] pitch 10 column_stride 1024
// A2: tiling.img2col f16 %a_l1 to %lhs image [1, 32, 16] shape [32, 16] {transpose}
// A2: tiling.img2col f16 %b_l1 to %rhs image [1, 32, 32] shape [32, 32]
// A2-NEXT: tiling.mmad f16 -> f32 %lhs, %rhs, %table to %sums shape [16, 20, 32]
// A2-NEXT: tiling.fixpipe f32 -> f32 %sums to %y shape [5, 24] source_stride 1024 pitch 96
// A2-NOT: tiling.launch

// A5: tiling.load_2d_v2 f16 %a_l1 to %lhs fractals [2, 1] strides [1024, 512] {transpose}
// A5: tiling.load_2d_v2 f16 %b_l1 to %rhs fractals [2, 2] strides [1024, 1024] {transpose}
