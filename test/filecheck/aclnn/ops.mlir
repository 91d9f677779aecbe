// RUN: ROUNDTRIP
// RUN: ROUNDTRIP_GENERIC

func.func @calls(%a: !ascend.tensor<[n, 3], f16>, %b: !ascend.tensor<[n, 5], i8>) {
  // CHECK: %y = aclnn.cat %a, %b dim -1 : (!ascend.tensor<[n, 3], f16>, !ascend.tensor<[n, 5], i8>) -> !ascend.tensor<[n, 8], f32>
  %y = aclnn.cat %a, %b dim -1 : (!ascend.tensor<[n, 3], f16>, !ascend.tensor<[n, 5], i8>) -> !ascend.tensor<[n, 8], f32>
  // CHECK-NEXT: %labelled = aclnn.cat %a dim 0 {formats = ["NC"]} :
  %labelled = aclnn.cat %a dim 0 {formats = ["NC"]} : (!ascend.tensor<[n, 3], f16>) -> !ascend.tensor<[n, 3], f16>
  // CHECK-NEXT: %refused = aclnn.cat %a dim 7 {formats = ["FRACTAL_NZ", "ND"]} :
  %refused = aclnn.cat %a dim 7 {formats = ["FRACTAL_NZ", "ND"]} : (!ascend.tensor<[n, 3], f16>) -> !ascend.tensor<[1], i1>
  // CHECK-NEXT: %none = aclnn.cat dim 0 : () -> !ascend.tensor<[0], f32>
  %none = aclnn.cat dim 0 : () -> !ascend.tensor<[0], f32>
  func.return
}
