// Rounds two tensors to f16, joins them, and widens the result again.
!x = !ascend.tensor<[n, 3], f32>
!wide = !ascend.tensor<[n, 3], f32, ub>
!half = !ascend.tensor<[n, 3], f16, ub>

func.func @round_trip(%x: !x, %y: !x) -> !ascend.tensor<[n, 6], f32> {
  %a = ascend.load %x : !x -> !wide
  %b = ascend.load %y : !x -> !wide
  %p = ascend.cast %a : !wide -> !half
  %q = ascend.cast %b : !wide -> !half
  %joined = ascend.concat %p, %q dim 1 : (!half, !half) -> !ascend.tensor<[n, 6], f16, ub>
  %back = ascend.cast %joined : !ascend.tensor<[n, 6], f16, ub> -> !ascend.tensor<[n, 6], f32, ub>
  %z = ascend.store %back : !ascend.tensor<[n, 6], f32, ub> -> !ascend.tensor<[n, 6], f32>
  func.return %z : !ascend.tensor<[n, 6], f32>
}
