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

// CHECK-LABEL: @product_of_halves
// CHECK:         ascend.matmul %{{.*}}, %{{.*}} acc %c : (!ascend.tensor<[2, 8], f16>, !ascend.tensor<[8, 4], f16>,
func.func @product_of_halves(%a: tensor<2x8xf16>, %b: tensor<4x8xf16>, %c: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %y = linalg.generic {
    indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
    iterator_types = ["parallel", "parallel", "reduction"]
  } ins(%a, %b : tensor<2x8xf16>, tensor<4x8xf16>) outs(%c : tensor<2x4xf32>) {
  ^bb0(%left: f16, %right: f16, %sum: f32):
    %wide_left = arith.extf %left : f16 to f32
    %wide_right = arith.extf %right : f16 to f32
    %term = arith.mulf %wide_left, %wide_right : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<2x4xf32>
  func.return %y : tensor<2x4xf32>
}

// CHECK-LABEL: @named_reduction
// CHECK:         [[PEAK:%.*]] = ascend.reduce max %x dims [0]
// CHECK-NEXT:    [[ROW:%.*]] = ascend.reshape [[PEAK]]
// CHECK-NEXT:    ascend.max %start, [[ROW]]
func.func @named_reduction(%x: tensor<8x4xi32>, %start: tensor<4xi32>) -> tensor<4xi32> {
  %y = linalg.reduce ins(%x : tensor<8x4xi32>) outs(%start : tensor<4xi32>) dimensions = [0]
    (%a: i32, %b: i32) {
      %c = arith.maxsi %a, %b : i32
      linalg.yield %c : i32
    }
  func.return %y : tensor<4xi32>
}
