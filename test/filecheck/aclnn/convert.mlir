// RUN: xdsl-opt %s --split-input-file -p convert-aclnn-to-ascend | filecheck %s

// CHECK-LABEL: @batched
// CHECK-NEXT: %x = ascend.as_strided
// CHECK-NEXT: %0 = ascend.load %x {subgraph = 1 : i64}
// CHECK-NEXT: %1 = ascend.store %0 {subgraph = 1 : i64}
// CHECK-NEXT: %2 = ascend.load %x {subgraph = 2 : i64}
// CHECK-NEXT: %3 = ascend.store %2 {subgraph = 2 : i64}
// CHECK-NEXT: %4 = ascend.concat %1, %3 dim 1 {subgraph = 3 : i64}
// CHECK-NEXT: %y = ascend.cast %4 {subgraph = 4 : i64}
// CHECK-NEXT: func.return %y
builtin.module {
  func.func @batched(%storage: !ascend.tensor<[32], f16>) -> !ascend.tensor<[4, 6], f32> {
    %x = ascend.as_strided %storage offset 0 strides [8, 1] : !ascend.tensor<[32], f16> -> !ascend.tensor<[4, 3], f16>
    %y = aclnn.cat %x, %x dim -1 : (!ascend.tensor<[4, 3], f16>, !ascend.tensor<[4, 3], f16>) -> !ascend.tensor<[4, 6], f32>
    func.return %y : !ascend.tensor<[4, 6], f32>
  }
}

// -----

// CHECK-LABEL: @strided_inputs_are_read_in_place
// CHECK-NEXT: %x = ascend.as_strided
// CHECK-NEXT: %0 = ascend.concat %x, %x dim 1 {subgraph = 1 : i64}
// CHECK-NEXT: %y = ascend.cast %0 {subgraph = 2 : i64}
builtin.module attributes {ascend.soc = "Ascend950PR_9589"} {
  func.func @strided_inputs_are_read_in_place(%storage: !ascend.tensor<[32], f16>) -> !ascend.tensor<[4, 6], f32> {
    %x = ascend.as_strided %storage offset 0 strides [8, 1] : !ascend.tensor<[32], f16> -> !ascend.tensor<[4, 3], f16>
    %y = aclnn.cat %x, %x dim -1 : (!ascend.tensor<[4, 3], f16>, !ascend.tensor<[4, 3], f16>) -> !ascend.tensor<[4, 6], f32>
    func.return %y : !ascend.tensor<[4, 6], f32>
  }
}

// -----

// CHECK-LABEL: @any_layout_op_makes_strides
// CHECK-NEXT: %t = ascend.transpose %a perm [1, 0] {subgraph = 7 : i64}
// CHECK-NEXT: %0 = ascend.load %t {subgraph = 8 : i64}
// CHECK-NEXT: %1 = ascend.store %0 {subgraph = 8 : i64}
// CHECK-NEXT: %y = ascend.cast %1 {subgraph = 9 : i64}
func.func @any_layout_op_makes_strides(%a: !ascend.tensor<[2, 3], f16>) -> !ascend.tensor<[3, 2], f32> {
  %t = ascend.transpose %a perm [1, 0] {subgraph = 7 : i64} : !ascend.tensor<[2, 3], f16> -> !ascend.tensor<[3, 2], f16>
  %y = aclnn.cat %t dim 0 : (!ascend.tensor<[3, 2], f16>) -> !ascend.tensor<[3, 2], f32>
  func.return %y : !ascend.tensor<[3, 2], f32>
}

// -----

// CHECK-LABEL: @scatter_is_the_view_copy
// CHECK-NEXT: %y = ascend.concat %a, %a dim 0 {subgraph = 1 : i64}
// CHECK-NEXT: ascend.as_strided_scatter %y into %out offset 0 strides [2] {subgraph = 2 : i64}
func.func @scatter_is_the_view_copy(%a: !ascend.tensor<[4], f16>, %out: !ascend.tensor<[16], f16>) -> !ascend.tensor<[16], f16> {
  %y = aclnn.cat %a, %a dim 0 : (!ascend.tensor<[4], f16>, !ascend.tensor<[4], f16>) -> !ascend.tensor<[8], f16>
  %z = ascend.as_strided_scatter %y into %out offset 0 strides [2] : (!ascend.tensor<[8], f16>, !ascend.tensor<[16], f16>) -> !ascend.tensor<[16], f16>
  func.return %z : !ascend.tensor<[16], f16>
}

// CHECK-LABEL: @contiguous_output_belongs_to_the_last_step
// CHECK-NEXT: %y = ascend.concat %a, %a dim 0 {subgraph = 3 : i64}
// CHECK-NEXT: ascend.as_strided_scatter %y into %out offset 4 strides [1] {subgraph = 3 : i64}
func.func @contiguous_output_belongs_to_the_last_step(%a: !ascend.tensor<[4], f16>, %out: !ascend.tensor<[16], f16>) -> !ascend.tensor<[16], f16> {
  %y = aclnn.cat %a, %a dim 0 : (!ascend.tensor<[4], f16>, !ascend.tensor<[4], f16>) -> !ascend.tensor<[8], f16>
  %z = ascend.as_strided_scatter %y into %out offset 4 strides [1] : (!ascend.tensor<[8], f16>, !ascend.tensor<[16], f16>) -> !ascend.tensor<[16], f16>
  func.return %z : !ascend.tensor<[16], f16>
}

// -----

// CHECK-LABEL: @no_steps
// CHECK-NEXT: %y = ascend.constant {{.*}} : !ascend.tensor<[0, 3], f16>
// CHECK-NEXT: func.return %y
func.func @no_steps(%a: !ascend.tensor<[0, 3], f16>) -> !ascend.tensor<[0, 3], f16> {
  %y = aclnn.cat %a dim 0 : (!ascend.tensor<[0, 3], f16>) -> !ascend.tensor<[0, 3], f16>
  func.return %y : !ascend.tensor<[0, 3], f16>
}

// -----

// CHECK-LABEL: @concat_v2
// CHECK-NEXT: ascend.concat {{.*}} dim 0 {concat_v2, subgraph = 1 : i64}
// CHECK-NEXT: func.return
!t = !ascend.tensor<[8], f32>
func.func @concat_v2(%a: !t) -> !ascend.tensor<[264], f32> {
  %y = aclnn.cat %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a, %a dim 0
    : (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) -> !ascend.tensor<[264], f32>
  func.return %y : !ascend.tensor<[264], f32>
}
