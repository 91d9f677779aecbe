// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p convert-aclnn-to-ascend | filecheck %s

// CHECK: the tensors of aclnn.cat must be in gm, not ub
func.func @on_chip(%a: !ascend.tensor<[4], f16, ub>) {
  %y = aclnn.cat %a dim 0 : (!ascend.tensor<[4], f16, ub>) -> !ascend.tensor<[4], f16>
  func.return
}

// -----

// CHECK: formats must have one entry, or 2 for the inputs and the output, not 3
func.func @too_many_formats(%a: !ascend.tensor<[4], f16>) {
  %y = aclnn.cat %a dim 0 {formats = ["ND", "ND", "ND"]} : (!ascend.tensor<[4], f16>) -> !ascend.tensor<[4], f16>
  func.return
}

// -----

// CHECK: invalid.mlir:{{[0-9]+}}:3: error: aclnnCat fails with 161002 (ACLNN_ERR_PARAM_INVALID): on axis 1, input 1 has extent 4 but input 0 has 3
func.func @extents_differ(%a: !ascend.tensor<[2, 3], f16>, %b: !ascend.tensor<[2, 4], f16>) {
  %y = aclnn.cat %a, %b dim 0 : (!ascend.tensor<[2, 3], f16>, !ascend.tensor<[2, 4], f16>) -> !ascend.tensor<[4, 3], f16>
  func.return
}

// -----

// CHECK: 161002 {{.*}}: the output has format ND but input 0 has NCHW
func.func @formats_differ(%a: !ascend.tensor<[4], f16>) {
  %y = aclnn.cat %a dim 0 {formats = ["NCHW", "ND"]} : (!ascend.tensor<[4], f16>) -> !ascend.tensor<[4], f16>
  func.return
}

// -----

// CHECK: 161002 {{.*}}: input 0 has type bf16, but Ascend910A has no bf16
builtin.module attributes {ascend.soc = "Ascend910A"} {
  func.func @type_not_on_chip(%a: !ascend.tensor<[4], bf16>) {
    %y = aclnn.cat %a dim 0 : (!ascend.tensor<[4], bf16>) -> !ascend.tensor<[4], bf16>
    func.return
  }
}

// -----

// CHECK: no value for the size n
func.func @route_depends_on_sizes(%a: !ascend.tensor<[n], f16>) {
  %y = aclnn.cat %a dim 0 : (!ascend.tensor<[n], f16>) -> !ascend.tensor<[n], f16>
  func.return
}

// -----

// CHECK: aclnnCat would leave its output of shape [4] undefined
func.func @output_never_written(%a: !ascend.tensor<[0], f16>) {
  %y = aclnn.cat %a dim 0 : (!ascend.tensor<[0], f16>) -> !ascend.tensor<[4], f16>
  func.return
}
