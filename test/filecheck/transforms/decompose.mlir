// RUN: xdsl-opt %s -p ascend-place | filecheck %s

// CHECK-LABEL: @softmax_of_halves_computes_in_f32
// CHECK:         ascend.cast {{.*}} -> !ascend.tensor<[n, 8], f32
// CHECK:         ascend.reduce max {{.*}} dims [1]
// CHECK:         ascend.sub
// CHECK:         ascend.exp
// CHECK:         ascend.reduce add {{.*}} dims [1]
// CHECK:         ascend.div
// CHECK:         ascend.cast {{.*}} -> !ascend.tensor<[n, 8], f16
func.func @softmax_of_halves_computes_in_f32(%x: !ascend.tensor<[n, 8], f16>) -> !ascend.tensor<[n, 8], f16> {
  %y = ascend.softmax %x dim 1 : !ascend.tensor<[n, 8], f16>
  func.return %y : !ascend.tensor<[n, 8], f16>
}

// CHECK-LABEL: @variance_is_taken_around_the_mean
// CHECK:         ascend.reduce add
// CHECK:         [[CENTRED:%.*]] = ascend.sub
// CHECK:         ascend.mul [[CENTRED]], [[CENTRED]]
// CHECK:         ascend.reduce add
// CHECK:         ascend.rsqrt
func.func @variance_is_taken_around_the_mean(%x: !ascend.tensor<[4, 8], f32>) -> !ascend.tensor<[4, 8], f32> {
  %y = ascend.layer_norm %x dim 1 epsilon 1.0e-05 : !ascend.tensor<[4, 8], f32>
  func.return %y : !ascend.tensor<[4, 8], f32>
}

// CHECK-LABEL: @a_short_iota_is_a_literal
// CHECK-NEXT:    ascend.constant dense<[0, 1, 2]>
func.func @a_short_iota_is_a_literal() -> !ascend.tensor<[3], i64> {
  %y = ascend.iota : !ascend.tensor<[3], i64>
  func.return %y : !ascend.tensor<[3], i64>
}
