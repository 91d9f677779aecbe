// RUN: xdsl-opt %s -p canonicalize | filecheck %s

!t = !ascend.tensor<[n, 8], f32>
!flat = !ascend.tensor<[8*n], f32>
!half = !ascend.tensor<[n, 4], f32>
!empty = !ascend.tensor<[n, 0], f32>
!double = !ascend.tensor<[n, 16], f32>

// CHECK-LABEL: @identities
// CHECK-NEXT: func.return %x, %y
func.func @identities(%x: !t, %y: !flat) -> (!t, !flat) {
  %0 = ascend.view %x from [0, 0] : !t -> !t
  %1 = ascend.reshape %0 : !t -> !t
  %2 = ascend.transpose %1 perm [0, 1] : !t -> !t
  %3 = ascend.broadcast %2 : !t -> !t
  %4 = ascend.cast %3 {round = "floor"} : !t -> !t
  %5 = ascend.concat %4 dim 1 : (!t) -> !t
  %6 = ascend.split %5 dim 1 : (!t) -> !t
  %7 = ascend.assemble %6 at [[0, 0]] : (!t) -> !t
  %8 = ascend.as_strided %y offset 0 strides [1] : !flat -> !flat
  func.return %7, %8 : !t, !flat
}

!square = !ascend.tensor<[4, 4], f32>
!shifted = !ascend.tensor<[4, 4], f32, origin [1, 0]>

// CHECK-LABEL: @not_identities
// CHECK: "test.op"(%reversed, %transposed, %clamped, %fixed, %private, %shifted)
func.func @not_identities(%x: !square) {
  %reversed = ascend.view %x from [3, 0] step [-1, 1] : !square -> !square
  %transposed = ascend.transpose %x perm [1, 0] : !square -> !square
  %clamped = ascend.cast %x {saturate} : !square -> !square
  %fixed = ascend.reshape %x {dont_touch} : !square -> !square
  %private = ascend.concat %x dim 0 {no_reuse_inputs} : (!square) -> !square
  %shifted = ascend.reshape %x : !square -> !shifted
  "test.op"(%reversed, %transposed, %clamped, %fixed, %private, %shifted)
      : (!square, !square, !square, !square, !square, !shifted) -> ()
  func.return
}

// CHECK-LABEL: @view_of_view
// CHECK-NEXT: %b = ascend.view %x from [0, 13] step [1, -4]
// CHECK-NEXT: func.return %b
func.func @view_of_view(%x: !double) -> !half {
  %a = ascend.view %x from [0, 15] step [1, -2] : !double -> !ascend.tensor<[n, 8], f32, origin [0, 100]>
  %b = ascend.view %a from [0, 101] step [1, 2] : !ascend.tensor<[n, 8], f32, origin [0, 100]> -> !half
  func.return %b : !half
}

// CHECK-LABEL: @reshape_of_reshape
// CHECK-NEXT: %b = ascend.reshape %x
// CHECK-NEXT: func.return %b, %x
func.func @reshape_of_reshape(%x: !t) -> (!ascend.tensor<[8, n], f32>, !t) {
  %a = ascend.reshape %x : !t -> !flat
  %b = ascend.reshape %a : !flat -> !ascend.tensor<[8, n], f32>
  %back = ascend.reshape %a : !flat -> !t
  func.return %b, %back : !ascend.tensor<[8, n], f32>, !t
}

// CHECK-LABEL: @chains_stop_at_subgraphs
// CHECK: ascend.reshape %a
// CHECK: ascend.view %c
func.func @chains_stop_at_subgraphs(%x: !t, %y: !double) -> (!t, !half) {
  %a = ascend.reshape %x {subgraph = 0 : i64} : !t -> !flat
  %b = ascend.reshape %a {subgraph = 1 : i64} : !flat -> !t
  %c = ascend.view %y from [0, 1] {subgraph = 0 : i64} : !double -> !t
  %d = ascend.view %c from [0, 1] {subgraph = 1 : i64} : !t -> !half
  func.return %b, %d : !t, !half
}

// CHECK-LABEL: @empty_inputs
// CHECK-NEXT: %a = ascend.concat %x, %x dim 1
// CHECK-NEXT: func.return %a, %x, %none
func.func @empty_inputs(%x: !half, %none: !empty) -> (!t, !half, !empty) {
  %a = ascend.concat %x, %none, %x dim 1 : (!half, !empty, !half) -> !t
  %b = ascend.concat %none, %x dim 1 : (!empty, !half) -> !half
  %c = ascend.concat %none, %none dim 1 : (!empty, !empty) -> !empty
  func.return %a, %b, %c : !t, !half, !empty
}

// CHECK-LABEL: @nested_concats
// CHECK-NEXT: %c = ascend.concat %x, %y, %y, %x dim 1
// CHECK-NEXT: func.return %c
func.func @nested_concats(%x: !half, %y: !half) -> !double {
  %a = ascend.concat %x, %y dim 1 : (!half, !half) -> !t
  %b = ascend.concat %y, %x dim 1 : (!half, !half) -> !t
  %same = ascend.reshape %b : !t -> !t
  %c = ascend.concat %a, %same dim 1 : (!t, !t) -> !double
  func.return %c : !double
}

// CHECK-LABEL: @concats_that_stay_nested
// CHECK: ascend.concat %shared, %fixed, %apart dim 1
// CHECK: ascend.concat %other_axis, %shared dim 0
func.func @concats_that_stay_nested(%x: !half) -> (!ascend.tensor<[n, 24], f32>, !ascend.tensor<[2*n, 8], f32>) {
  %shared = ascend.concat %x, %x dim 1 : (!half, !half) -> !t
  %fixed = ascend.concat %x, %x dim 1 {dont_touch} : (!half, !half) -> !t
  %apart = ascend.concat %x, %x dim 1 {subgraph = 1 : i64} : (!half, !half) -> !t
  %a = ascend.concat %shared, %fixed, %apart dim 1 : (!t, !t, !t) -> !ascend.tensor<[n, 24], f32>
  %other_axis = ascend.concat %x, %x dim 1 : (!half, !half) -> !t
  %b = ascend.concat %other_axis, %shared dim 0 : (!t, !t) -> !ascend.tensor<[2*n, 8], f32>
  func.return %a, %b : !ascend.tensor<[n, 24], f32>, !ascend.tensor<[2*n, 8], f32>
}
