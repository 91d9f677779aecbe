// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p ascend-compile | filecheck %s

func.func @unbound(%x: !ascend.tensor<[n], f16>) -> !ascend.tensor<[n], f16> {
  func.return %x : !ascend.tensor<[n], f16>
}

// CHECK: error: {{.*}}n{{.*}}sizes

// -----

func.func @type(%x: !ascend.tensor<[4], f32>) -> !ascend.tensor<[4], f8E5M2> {
  %y = ascend.cast %x : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f8E5M2>
  func.return %y : !ascend.tensor<[4], f8E5M2>
}

// CHECK: invalid.mlir:{{.*}}: error: Ascend910B2 has no f8E5M2; the chips that have it are Ascend950

// -----

func.func @foreign(%x: !ascend.tensor<[4], f32>) -> !ascend.tensor<[4], f32> {
  %y = "test.op"(%x) : (!ascend.tensor<[4], f32>) -> !ascend.tensor<[4], f32>
  func.return %y : !ascend.tensor<[4], f32>
}

// CHECK: error: test.op cannot be lowered: it has no decomposition, no vector instructions and no kernel
