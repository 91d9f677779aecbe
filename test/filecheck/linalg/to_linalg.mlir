// RUN: xdsl-opt %s -p convert-ascend-to-linalg | filecheck %s

// CHECK-LABEL: @sizes(%x: tensor<?x3xf32> {ascend.extents = "[n, 3]"}) -> tensor<?x3xf32>
// CHECK:         %n = tensor.dim %x
// CHECK:         %negated = linalg.generic
// CHECK:           arith.negf
// CHECK:         %y = tensor.concat dim(0) %x, %negated
func.func @sizes(%x: !ascend.tensor<[n, 3], f32>) -> !ascend.tensor<[2*n, 3], f32> {
  %negated = ascend.neg %x : !ascend.tensor<[n, 3], f32>
  %y = ascend.concat %x, %negated dim 0
      : (!ascend.tensor<[n, 3], f32>, !ascend.tensor<[n, 3], f32>) -> !ascend.tensor<[2*n, 3], f32>
  func.return %y : !ascend.tensor<[2*n, 3], f32>
}

// CHECK-LABEL: @signless(%x: tensor<4xi8> {ascend.unsigned}) -> (tensor<4xi8> {ascend.unsigned})
// CHECK:         arith.maxui
func.func @signless(%x: !ascend.tensor<[4], ui8>) -> !ascend.tensor<[4], ui8> {
  %y = ascend.max %x, %x : !ascend.tensor<[4], ui8>
  func.return %y : !ascend.tensor<[4], ui8>
}

// CHECK-LABEL: @constants_keep_every_bit
// CHECK:         arith.constant dense<[0, -2147483648, 1266679808]> : tensor<3xi32>
// CHECK:         arith.bitcast %{{.*}} : i32 to f32
func.func @constants_keep_every_bit() -> !ascend.tensor<[3], f32> {
  %y = ascend.constant dense<[0.0, -0.0, 16777216.0]> : !ascend.tensor<[3], f32>
  func.return %y : !ascend.tensor<[3], f32>
}

// CHECK-LABEL: @halves_add_up_in_f32
// CHECK:         iterator_types = ["parallel", "reduction"]} ins(%x : tensor<?x8xf16>) outs(%{{.*}} : tensor<?xf32>)
// CHECK:           arith.addf
// CHECK:         arith.truncf
func.func @halves_add_up_in_f32(%x: !ascend.tensor<[n, 8], f16>) -> !ascend.tensor<[n, 1], f16> {
  %y = ascend.reduce add %x dims [1] : !ascend.tensor<[n, 8], f16> -> !ascend.tensor<[n, 1], f16>
  func.return %y : !ascend.tensor<[n, 1], f16>
}
