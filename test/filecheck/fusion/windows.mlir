// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion --print-op-generic | xdsl-opt --split-input-file | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-tiling | filecheck %s --check-prefix=KERNEL

// One launch reorders the image and the weights. The next multiplies, and writes the channels first again.
!x = !ascend.tensor<[1, 32, 16, 16], f16>
!w = !ascend.tensor<[48, 32, 3, 3], f16>
!b = !ascend.tensor<[48], f16>
!y = !ascend.tensor<[1, 48, 8, 8], f16>
func.func @dense(%x: !x, %w: !w, %b: !b) -> !y {
  %y = ascend.conv %x, %w bias %b stride [2, 2] padding [[1, 1], [1, 1]] : (!x, !w, !b) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @dense
// CHECK:       fusion.launch "transpose"
// CHECK:       fusion.launch "conv"
// CHECK-NEXT:  fusion.group on cube [64, 48, 288] [parallel, parallel, reduction]
// CHECK-NEXT:    [[X:%.*]] = fusion.read {{.*}} : !ascend.tensor<[256, 32], f16>
// CHECK-NEXT:    [[A:%.*]] = fusion.img2col [[X]] image [16, 16] window [3, 3] stride [2, 2] padding {{\[\[}}1, 1], [1, 1]] :
// CHECK-NEXT:    [[W:%.*]] = fusion.read {{.*}} strides [1, 288] :
// CHECK-NEXT:    [[B:%.*]] = fusion.read %b strides [0, 1] :
// CHECK-NEXT:    [[P:%.*]] = ascend.matmul [[A]], [[W]] acc [[B]] {ascend.part_of = "conv"} :
// CHECK-NEXT:    [[T:%.*]] = ascend.load [[P]]
// CHECK-NEXT:    fusion.write [[T]] to {{.*}} strides [1, 64]
// CHECK-NOT:   fusion.launch

// KERNEL-LABEL: @dense
// KERNEL:       tiling.img2col f16 {{.*}} filter [3, 3] strides [2, 2]

// -----

// An image with its channels last is read in place, and a line is an image of one column.
!last = !ascend.tensor<[1, 64, 16], f16>
!x = !ascend.tensor<[1, 16, 64], f16>
!w = !ascend.tensor<[32, 16, 3], f16>
!y = !ascend.tensor<[1, 32, 62], f16>
!z = !ascend.tensor<[1, 62, 32], f16>
func.func @channels_last(%last: !last, %w: !w) -> !z {
  %x = ascend.transpose %last perm [0, 2, 1] : !last -> !x
  %y = ascend.conv %x, %w : (!x, !w) -> !y
  %r = ascend.relu %y : !y
  %z = ascend.transpose %r perm [0, 2, 1] : !y -> !z
  func.return %z : !z
}

// CHECK-LABEL: @channels_last
// CHECK:       [[X:%.*]] = fusion.read %last :
// CHECK-NEXT:  [[A:%.*]] = fusion.img2col [[X]] image [64, 1] window [3, 1] :
// CHECK:       [[P:%.*]] = ascend.matmul [[A]],
// CHECK-NEXT:  [[R:%.*]] = ascend.relu [[P]] : !ascend.tensor<[62, 32], f16>
// CHECK-NEXT:  fusion.write [[R]] to

// -----

// A 1 by 1 filter is a product of the weights and the image, both where they lie.
!x = !ascend.tensor<[1, 32, 8, 8], f16>
!w = !ascend.tensor<[48, 32, 1, 1], f16>
!y = !ascend.tensor<[1, 48, 8, 8], f16>
func.func @pointwise(%x: !x, %w: !w) -> !y {
  %y = ascend.conv %x, %w : (!x, !w) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @pointwise
// CHECK:       fusion.group on cube [48, 64, 32]
// CHECK-NEXT:    [[W:%.*]] = fusion.read %w :
// CHECK-NEXT:    [[X:%.*]] = fusion.read %x :
// CHECK-NEXT:    ascend.matmul [[W]], [[X]] {ascend.part_of = "conv"} :

// -----

// A depthwise convolution is a product for each tap, on the vector unit.
!x = !ascend.tensor<[1, 8, 65], f32>
!w = !ascend.tensor<[8, 1, 2], f32>
!y = !ascend.tensor<[1, 8, 64], f32>
func.func @depthwise(%x: !x, %w: !w) -> !y {
  %y = ascend.conv %x, %w groups 8 : (!x, !w) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @depthwise
// CHECK:       fusion.group [8, 64] [parallel, parallel]
// CHECK-DAG:     [[X0:%.*]] = fusion.read %x strides [65, 1]
// CHECK-DAG:     [[W0:%.*]] = fusion.read %w strides [2, 0]
// CHECK-DAG:     [[X1:%.*]] = fusion.read %x offset 1 strides [65, 1]
// CHECK-DAG:     [[W1:%.*]] = fusion.read %w offset 1 strides [2, 0]
// CHECK-DAG:     [[A:%.*]] = ascend.mul [[X0]], [[W0]]
// CHECK-DAG:     [[B:%.*]] = ascend.mul [[X1]], [[W1]]
// CHECK:         ascend.add [[A]], [[B]]

// -----

// A pool of many taps is a reduction, so that its kernel does not grow with the window.
!x = !ascend.tensor<[1, 8, 256], f32>
!y = !ascend.tensor<[1, 8, 7], f32>
func.func @wide_pool(%x: !x) -> !y {
  %y = ascend.pool max %x window [64] stride [32] : !x -> !y
  func.return %y : !y
}

// CHECK-LABEL: @wide_pool
// CHECK:       fusion.group [8, 7, 64] [parallel, parallel, reduction]
// CHECK-NEXT:    [[X:%.*]] = fusion.read %x strides [256, 32, 1]
// CHECK-NEXT:    ascend.reduce max [[X]] dims [2]
