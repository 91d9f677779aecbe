// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p convert-ascend-to-linalg,convert-linalg-to-ascend | filecheck %s

// CHECK: MLIR 19 has no type for !ascend.hif8
func.func @missing_type(%x: !ascend.tensor<[4], !ascend.hif8>) -> !ascend.tensor<[4], !ascend.hif8> {
  func.return %x : !ascend.tensor<[4], !ascend.hif8>
}

// -----

// CHECK: no argument has n alone as an extent; run ascend-bind-sizes first
func.func @hidden_size(%x: !ascend.tensor<[2*n], f32>) -> !ascend.tensor<[n, 2], f32> {
  %y = ascend.reshape %x : !ascend.tensor<[2*n], f32> -> !ascend.tensor<[n, 2], f32>
  func.return %y : !ascend.tensor<[n, 2], f32>
}

// -----

// CHECK:      @every_op_is_listed: error: 2 nodes are not supported
// CHECK-NEXT:   linalg.reduce (it reduces with arith.mulf): %product
// CHECK-NEXT:   math.atan: %y
func.func @every_op_is_listed(%x: tensor<2x2xf32>, %start: tensor<2xf32>) -> tensor<2xf32> {
  %product = linalg.reduce ins(%x : tensor<2x2xf32>) outs(%start : tensor<2xf32>) dimensions = [1]
    (%a: f32, %b: f32) {
      %c = arith.mulf %a, %b : f32
      linalg.yield %c : f32
    }
  %y = math.atan %product : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
