// RUN: xdsl-opt %s -p convert-linalg-to-ascend | filecheck %s

#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (j)>
#swapped = affine_map<(i, j) -> (j, i)>

// CHECK-LABEL: @layout(%x: !ascend.tensor<[2, 8], f16>) -> !ascend.tensor<[4, 2, 2], f16>
// CHECK-NEXT:    %odd = ascend.view %x from [0, 1] step [1, 2]
// CHECK-NEXT:    %twice = ascend.concat %odd, %odd dim 0
// CHECK-NEXT:    %turned = ascend.transpose %twice perm [1, 0]
// CHECK-NEXT:    %y = ascend.reshape %turned
func.func @layout(%x: tensor<2x8xf16>) -> tensor<4x2x2xf16> {
  %odd = tensor.extract_slice %x[0, 1] [2, 4] [1, 2] : tensor<2x8xf16> to tensor<2x4xf16>
  %twice = tensor.concat dim(0) %odd, %odd : (tensor<2x4xf16>, tensor<2x4xf16>) -> tensor<4x4xf16>
  %empty = tensor.empty() : tensor<4x4xf16>
  %turned = linalg.transpose ins(%twice : tensor<4x4xf16>) outs(%empty : tensor<4x4xf16>) permutation = [1, 0]
  %y = tensor.expand_shape %turned [[0], [1, 2]] output_shape [4, 2, 2] : tensor<4x4xf16> into tensor<4x2x2xf16>
  func.return %y : tensor<4x2x2xf16>
}

// CHECK-LABEL: @maps_become_layout_ops
// CHECK-NEXT:    %[[X:.*]] = ascend.transpose %x perm [1, 0]
// CHECK-NEXT:    %[[BIAS:.*]] = ascend.broadcast %bias
// CHECK-NEXT:    %[[SUM:.*]] = ascend.add %[[X]], %[[BIAS]]
// CHECK-NEXT:    %y = ascend.cast %[[SUM]] : !ascend.tensor<[3, 2], f32> -> !ascend.tensor<[3, 2], bf16>
func.func @maps_become_layout_ops(%x: tensor<2x3xf32>, %bias: tensor<2xf32>) -> tensor<3x2xbf16> {
  %empty = tensor.empty() : tensor<3x2xbf16>
  %y = linalg.generic {indexing_maps = [#swapped, #row, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x, %bias : tensor<2x3xf32>, tensor<2xf32>) outs(%empty : tensor<3x2xbf16>) {
  ^bb0(%a: f32, %b: f32, %out: bf16):
    %sum = arith.addf %a, %b : f32
    %narrow = arith.truncf %sum : f32 to bf16
    linalg.yield %narrow : bf16
  } -> tensor<3x2xbf16>
  func.return %y : tensor<3x2xbf16>
}

// CHECK-LABEL: @equal_extents_share_a_name(%x: !ascend.tensor<[x_dim0], i32>, %y: !ascend.tensor<[x_dim0], i32>)
// CHECK-SAME:    -> !ascend.tensor<[2*x_dim0], i32>
func.func @equal_extents_share_a_name(%x: tensor<?xi32>, %y: tensor<?xi32>) -> tensor<?xi32> {
  %sum = linalg.add ins(%x, %y : tensor<?xi32>, tensor<?xi32>) outs(%x : tensor<?xi32>) -> tensor<?xi32>
  %both = tensor.concat dim(0) %sum, %y : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  func.return %both : tensor<?xi32>
}

// CHECK-LABEL: @inserts_that_cover_a_tensor
// CHECK-NEXT:    %y = ascend.assemble %a, %b at
func.func @inserts_that_cover_a_tensor(%a: tensor<2xf32>, %b: tensor<3xf32>) -> tensor<5xf32> {
  %empty = tensor.empty() : tensor<5xf32>
  %part = tensor.insert_slice %a into %empty[3] [2] [1] : tensor<2xf32> into tensor<5xf32>
  %y = tensor.insert_slice %b into %part[0] [3] [1] : tensor<3xf32> into tensor<5xf32>
  func.return %y : tensor<5xf32>
}
