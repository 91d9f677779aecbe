// RUN: xdsl-opt %s -p 'ascend-bind-sizes{sizes="n=3,k=1"}' | filecheck %s
// RUN: xdsl-opt %s -p 'ascend-bind-sizes{sizes="n=3,k=4"}' --verify-diagnostics | filecheck %s --check-prefix OUTSIDE

// CHECK: @everywhere(%x: !ascend.tensor<[6], f32>) -> !ascend.tensor<[3], f32> {
func.func @everywhere(%x: !ascend.tensor<[2*n], f32>) -> !ascend.tensor<[n], f32> {
  // CHECK-NEXT: ascend.view %x from [1] : !ascend.tensor<[6], f32> -> !ascend.tensor<[3], f32>
  // OUTSIDE: bind_sizes.mlir:8:3: error: with k = 4, n = 3, on axis 0 the window runs from 4 to 6, but the operand has 6 elements from 0
  %a = ascend.view %x from [k] : !ascend.tensor<[2*n], f32> -> !ascend.tensor<[n], f32>
  // CHECK-NEXT: offset 1 strides [2] : {{.*}} -> !ascend.tensor<[4], f32, valid [3]>
  %b = ascend.as_strided %x offset k strides [k + 1] : !ascend.tensor<[2*n], f32> -> !ascend.tensor<[n + 1], f32, valid [n]>
  // CHECK-NEXT: at {{\[\[}}3]] : {{.*}} -> !ascend.tensor<[3], f32, origin [3]>
  %c = ascend.assemble %a at [[n*k]] : (!ascend.tensor<[n], f32>) -> !ascend.tensor<[n], f32, origin [n*k]>
  func.return %a : !ascend.tensor<[n], f32>
}

// CHECK: @other_names_stay(%x: !ascend.tensor<[3*m + 3], f32>)
func.func @other_names_stay(%x: !ascend.tensor<[m*n + n], f32>) {
  func.return
}
