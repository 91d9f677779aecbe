// relu(a * b) on the cube unit, in three steps along K that accumulate in L0C.
// On the 910B the cube and vector units meet only in global memory, so the product is stored and loaded again.

!a = !ascend.tensor<[32, 96], f16>
!b = !ascend.tensor<[96, 48], f16>
!a_l1 = !ascend.tensor<[32, 96], f16, l1>
!b_l1 = !ascend.tensor<[96, 48], f16, l1>
!left = !ascend.tensor<[32, 32], f16, l0a>
!right = !ascend.tensor<[32, 48], f16, l0b>
!sum = !ascend.tensor<[32, 48], f32, l0c>
!y = !ascend.tensor<[32, 48], f32>

func.func @matmul_relu(%a: !a, %b: !b) -> !y {
  %a_l1 = ascend.copy_in %a from [0, 0] : !a -> !a_l1
  %b_l1 = ascend.copy_in %b from [0, 0] : !b -> !b_l1

  %a0 = ascend.move %a_l1 from [0, 0] : !a_l1 -> !left
  %b0 = ascend.move %b_l1 from [0, 0] : !b_l1 -> !right
  %sum0 = ascend.matmul %a0, %b0 : (!left, !right) -> !sum

  %a1 = ascend.move %a_l1 from [0, 32] : !a_l1 -> !left
  %b1 = ascend.move %b_l1 from [32, 0] : !b_l1 -> !right
  %sum1 = ascend.matmul %a1, %b1 acc %sum0 : (!left, !right, !sum) -> !sum

  %a2 = ascend.move %a_l1 from [0, 64] : !a_l1 -> !left
  %b2 = ascend.move %b_l1 from [64, 0] : !b_l1 -> !right
  %sum2 = ascend.matmul %a2, %b2 acc %sum1 : (!left, !right, !sum) -> !sum

  %product = ascend.store %sum2 : !sum -> !y
  %y = ascend.relu %product : !y
  func.return %y : !y
}
