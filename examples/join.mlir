// A concat of short rows, one of them computed. `n` is bound when the program runs.

func.func @join(%x: !ascend.tensor<[n, 3], f32>, %y: !ascend.tensor<[n, 2], f32>) -> !ascend.tensor<[n, 5], f32> {
  %r = ascend.relu %y : !ascend.tensor<[n, 2], f32>
  %c = ascend.concat %x, %r dim 1
      : (!ascend.tensor<[n, 3], f32>, !ascend.tensor<[n, 2], f32>) -> !ascend.tensor<[n, 5], f32>
  func.return %c : !ascend.tensor<[n, 5], f32>
}
