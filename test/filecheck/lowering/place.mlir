// RUN: xdsl-opt %s --split-input-file -p ascend-place,ascend-place | filecheck %s

// Work moves to ub. A view of an argument stays in gm, and each value is loaded once. Sizes may be symbolic.
!t = !ascend.tensor<[n, 4], f32>
func.func @one_kernel(%x: !ascend.tensor<[n, 8], f32>) -> !ascend.tensor<[4, n], f32> {
  %v = ascend.view %x from [0, 4] : !ascend.tensor<[n, 8], f32> -> !t
  %s = ascend.add %v, %v : !t
  %y = ascend.transpose %s perm [1, 0] : !t -> !ascend.tensor<[4, n], f32>
  func.return %y : !ascend.tensor<[4, n], f32>
}

// CHECK-LABEL: @one_kernel
// CHECK-NEXT:  %v = ascend.view %x {{.*}} -> !ascend.tensor<[n, 4], f32>
// CHECK-NEXT:  %v_ub = ascend.load %v
// CHECK-NEXT:  %s = ascend.add %v_ub, %v_ub : !ascend.tensor<[n, 4], f32, ub>
// CHECK-NEXT:  %y = ascend.transpose %s {{.*}} -> !ascend.tensor<[4, n], f32, ub>
// CHECK-NEXT:  %y_gm = ascend.store %y
// CHECK-NEXT:  func.return %y_gm

// -----

// A value passes from one subgraph to another through gm.
!t = !ascend.tensor<[8], f16>
func.func @two_kernels(%x: !t) -> !t {
  %a = ascend.neg %x {subgraph = 1 : i64} : !t
  %b = ascend.abs %a {subgraph = 2 : i64} : !t
  func.return %b : !t
}

// CHECK-LABEL: @two_kernels
// CHECK-NEXT:  %x_ub = ascend.load %x {subgraph = 1 : i64}
// CHECK-NEXT:  %a = ascend.neg %x_ub
// CHECK-NEXT:  %a_gm = ascend.store %a {subgraph = 1 : i64}
// CHECK-NEXT:  %a_ub = ascend.load %a_gm {subgraph = 2 : i64}
// CHECK-NEXT:  %b = ascend.abs %a_ub
// CHECK-NEXT:  %b_gm = ascend.store %b {subgraph = 2 : i64}

// -----

// Each result has a buffer of its own, and as_strided reads only gm.
!t = !ascend.tensor<[8], f16>
func.func @results(%x: !t) -> (!t, !t, !t, !t) {
  %a = ascend.neg %x : !t
  %r = ascend.as_strided %a offset 7 strides [-1] : !t -> !t
  func.return %x, %a, %a, %r : !t, !t, !t, !t
}

// CHECK-LABEL: @results
// CHECK:       %[[AGAIN:.*]] = ascend.store %a
// CHECK-NEXT:  %[[A:.*]] = ascend.store %a
// CHECK-NEXT:  %r = ascend.as_strided %[[A]]
// CHECK-NEXT:  %x_gm = ascend.store %x_ub
// CHECK-NEXT:  %r_ub = ascend.load %r
// CHECK-NEXT:  %r_gm = ascend.store %r_ub
// CHECK-NEXT:  func.return %x_gm, %[[A]], %[[AGAIN]], %r_gm
