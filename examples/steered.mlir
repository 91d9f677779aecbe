// join.mlir for 4,096 rows, after convert-ascend-to-fusion, with part of a schedule and the way to join given by hand.
func.func @join(%x: !ascend.tensor<[4096, 3], f32>, %y: !ascend.tensor<[4096, 2], f32>) -> !ascend.tensor<[4096, 5], f32> {
  %out = fusion.buffer : !ascend.tensor<[4096, 5], f32>
  fusion.launch "relu_concat" {
    fusion.group [4096, 5] [parallel, whole] #fusion.schedule<cores = 4, tile = [256, 5]> {
      %a = fusion.read %x strides [3, 1] : !ascend.tensor<[4096, 3], f32, ub>
      %b = fusion.read %y strides [2, 1] : !ascend.tensor<[4096, 2], f32, ub>
      %r = ascend.relu %b : !ascend.tensor<[4096, 2], f32, ub>
      %c = fusion.merge %a, %r from axis 1 at [0, 3] by gather : !ascend.tensor<[4096, 5], f32, ub>
      fusion.write %c to %out strides [5, 1]
    }
  }
  func.return %out : !ascend.tensor<[4096, 5], f32>
}
