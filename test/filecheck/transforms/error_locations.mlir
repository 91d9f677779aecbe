// RUN: xdsl-opt %s -p convert-ascend-to-linalg --verify-diagnostics | filecheck %s
// RUN: xdsl-opt %s -p convert-aclnn-to-ascend --verify-diagnostics | filecheck %s --check-prefix GENERIC

// The stock parser records no location for a function, or for an op in generic form.

// CHECK: error_locations.mlir:7:1: error: argument 0 must be an !ascend.tensor in gm
func.func @signature(%x: !ascend.tensor<[4], f32, ub>) {
  func.return
}

func.func @generic_form(%x: !ascend.tensor<[n], f32>) {
  // GENERIC: error_locations.mlir:13:3: error: no value for the size n
  %y = "aclnn.cat"(%x) <{dim = 0 : i64}> : (!ascend.tensor<[n], f32>) -> !ascend.tensor<[n], f32>
  func.return
}
