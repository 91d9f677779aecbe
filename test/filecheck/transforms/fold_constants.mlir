// RUN: xdsl-opt %s -p canonicalize | filecheck %s

!one = !ascend.tensor<[], i64>
!ints = !ascend.tensor<[4], i64>
!floats = !ascend.tensor<[4], f32>
!rows = !ascend.tensor<[n, 4], f32>

// CHECK-LABEL: @through_layout_ops
// CHECK-NEXT: [[SUM:%.*]] = ascend.constant dense<[6.0, 5.0, 4.0, 3.0]>
// CHECK-NEXT: func.return [[SUM]]
func.func @through_layout_ops() -> !floats {
  %range = ascend.constant dense<[0, 1, 2, 3]> : !ints
  %reversed = ascend.view %range from [3] step [-1] : !ints -> !ints
  %three = ascend.constant dense<3> : !one
  %threes = ascend.broadcast %three : !one -> !ints
  %sum = ascend.add %reversed, %threes : !ints
  %result = ascend.cast %sum : !ints -> !floats
  func.return %result : !floats
}

// CHECK-LABEL: @splat_of_any_size
// CHECK-NEXT: [[ZERO:%.*]] = ascend.constant dense<-0.0> {my.note} : !ascend.tensor<[n, 4], f32>
// CHECK-NEXT: func.return [[ZERO]]
func.func @splat_of_any_size() -> !rows {
  %zero = ascend.constant dense<0.0> : !rows
  %result = ascend.neg %zero {my.note} : !rows
  func.return %result : !rows
}

// CHECK-LABEL: @input_of_a_concat
// CHECK-NEXT: [[NEGATED:%.*]] = ascend.constant dense<[0, -1, -2, -3]>
// CHECK-NEXT: ascend.concat %{{\w+}}, [[NEGATED]]
func.func @input_of_a_concat(%x: !ints) -> !ascend.tensor<[8], i64> {
  %range = ascend.constant dense<[0, 1, 2, 3]> : !ints
  %negated = ascend.neg %range : !ints
  %result = ascend.concat %x, %negated dim 0 : (!ints, !ints) -> !ascend.tensor<[8], i64>
  func.return %result : !ascend.tensor<[8], i64>
}

!large = !ascend.tensor<[16385, 4], i64>
!placed = !ascend.tensor<[4], i64, ub>

// CHECK-LABEL: @not_folded
// CHECK: ascend.neg %{{\w+}} : !ascend.tensor<[16385, 4], i64>
// CHECK: ascend.neg %{{\w+}} {dont_touch}
// CHECK: ascend.neg %{{\w+}} {subgraph = 1 : i64}
// CHECK: ascend.neg %{{\w+}} : !ascend.tensor<[4], i64, ub>
// CHECK: ascend.view %{{\w+}} from [k]
// CHECK-NEXT: ascend.neg
func.func @not_folded() {
  %range = ascend.constant dense<[0, 1, 2, 3]> : !ints
  %repeated = ascend.broadcast %range : !ints -> !large
  %too_large = ascend.neg %repeated : !large
  %fixed = ascend.neg %range {dont_touch} : !ints
  %apart = ascend.neg %range {subgraph = 1 : i64} : !ints
  %loaded = ascend.load %range : !ints -> !placed
  %in_ub = ascend.neg %loaded : !placed
  %window = ascend.view %range from [k] : !ints -> !ascend.tensor<[2], i64>
  %unbound = ascend.neg %window : !ascend.tensor<[2], i64>
  "test.op"(%too_large, %fixed, %apart, %in_ub, %unbound) : (!large, !ints, !ints, !placed, !ascend.tensor<[2], i64>) -> ()
  func.return
}
