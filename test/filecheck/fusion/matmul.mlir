// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion --print-op-generic | xdsl-opt --split-input-file | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-tiling | filecheck %s --check-prefix=KERNEL

// A transposed operand is read in place. The bias, the relu and the cast ride on the cube's instructions.
!x = !ascend.tensor<[32, 64], f16>
!w = !ascend.tensor<[48, 64], f16>
!t = !ascend.tensor<[64, 48], f16>
!row = !ascend.tensor<[48], f32>
!sums = !ascend.tensor<[32, 48], f32>
!y = !ascend.tensor<[32, 48], f16>
func.func @linear(%x: !x, %w: !w, %row: !row) -> !y {
  %t = ascend.transpose %w perm [1, 0] : !w -> !t
  %bias = ascend.broadcast %row : !row -> !sums
  %p = ascend.matmul %x, %t acc %bias : (!x, !t, !sums) -> !sums
  %r = ascend.relu %p : !sums
  %y = ascend.cast %r : !sums -> !y
  func.return %y : !y
}

// CHECK-LABEL: @linear
// CHECK:       fusion.group on cube [32, 48, 64] [parallel, parallel, reduction]
// CHECK-NEXT:    [[A:%.*]] = fusion.read %x :
// CHECK-NEXT:    [[B:%.*]] = fusion.read %w strides [1, 64] :
// CHECK-NEXT:    [[BIAS:%.*]] = fusion.read %row strides [0, 1] :
// CHECK-NEXT:    [[P:%.*]] = ascend.matmul [[A]], [[B]] acc [[BIAS]] :
// CHECK-NEXT:    [[R:%.*]] = ascend.relu [[P]] : !ascend.tensor<[32, 48], f32>
// CHECK-NEXT:    [[H:%.*]] = ascend.cast [[R]] :
// CHECK-NEXT:    fusion.write [[H]] to
// CHECK-NOT:   fusion.launch

// KERNEL-LABEL: @linear
// KERNEL:       tiling.launch "matmul_relu_cast" cube
// KERNEL:       [[TABLE:%.*]] = tiling.alloc bt
// KERNEL:       tiling.mmad f16 -> f32 %{{.*}}, %{{.*}}, [[TABLE]] to [[SUMS:%[a-z_]*]] shape
// KERNEL-NEXT:  tiling.fixpipe f32 -> f16 [[SUMS]] to {{.*}} {relu}

// -----

// Other elementwise work joins the launch on the vector cores, which get each tile through workspace.
!t = !ascend.tensor<[64, 64], f16>
func.func @residual(%x: !t, %w: !t) -> !t {
  %p = ascend.matmul %x, %w : (!t, !t) -> !t
  %y = ascend.add %p, %x : !t
  func.return %y : !t
}

// CHECK-LABEL: @residual
// CHECK:         [[P:%.*]] = ascend.matmul
// CHECK-DAG:     [[TILE:%.*]] = ascend.load [[P]] :
// CHECK-DAG:     [[X:%.*]] = fusion.read %x strides [64, 1] : !ascend.tensor<[64, 64], f16, ub>
// CHECK:         [[SUM:%.*]] = ascend.add [[TILE]], [[X]] :
// CHECK-NEXT:    fusion.write [[SUM]] to
// CHECK-NOT:   fusion.launch

// KERNEL-LABEL: @residual
// KERNEL:       [[RING:%.*]] = tiling.workspace
// KERNEL:       tiling.launch "matmul_add" mixed 1:2
// KERNEL:       tiling.on_cube
// KERNEL:         tiling.fixpipe f32 -> f16 %{{.*}} to [[RING]]
// KERNEL:       tiling.on_vector
// KERNEL:         tiling.copy [[RING]]
// KERNEL:         tiling.vector add f16

// -----

// A batch that shares the right operand becomes more rows.
!x = !ascend.tensor<[3, 5, 16], f16>
!w = !ascend.tensor<[16, 32], f16>
!y = !ascend.tensor<[3, 5, 32], f16>
func.func @folded_batch(%x: !x, %w: !w) -> !y {
  %y = ascend.matmul %x, %w : (!x, !w) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @folded_batch
// CHECK:       fusion.group on cube [15, 32, 16] [parallel, parallel, reduction]

// -----

// A batch that broadcasts the left operand reads it with a stride of 0.
!x = !ascend.tensor<[5, 16], f16>
!w = !ascend.tensor<[3, 16, 32], f16>
!y = !ascend.tensor<[3, 5, 32], f16>
func.func @broadcast_batch(%x: !x, %w: !w) -> !y {
  %y = ascend.matmul %x, %w : (!x, !w) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @broadcast_batch
// CHECK:       fusion.group on cube [3, 5, 32, 16] [parallel, parallel, parallel, reduction]
// CHECK-NEXT:    fusion.read %x strides [0, 16, 1] :

// -----

// A split into heads makes them a batch axis, which the cube writes in their new order.
!x = !ascend.tensor<[32, 16], f16>
!w = !ascend.tensor<[16, 128], f16>
!p = !ascend.tensor<[32, 128], f16>
!split = !ascend.tensor<[32, 2, 64], f16>
!y = !ascend.tensor<[2, 32, 64], f16>
func.func @heads(%x: !x, %w: !w) -> !y {
  %p = ascend.matmul %x, %w : (!x, !w) -> !p
  %s = ascend.reshape %p : !p -> !split
  %y = ascend.transpose %s perm [1, 0, 2] : !split -> !y
  func.return %y : !y
}

// CHECK-LABEL: @heads
// CHECK:       fusion.group on cube [2, 32, 64, 16]
// CHECK:         fusion.read %w strides [64, 128, 1] :
// CHECK-NEXT:    [[P:%.*]] = ascend.matmul
// CHECK-NEXT:    fusion.write [[P]] to
// CHECK-NOT:   fusion.launch

// -----

// An operand with no contiguous axis is copied first, into rows of whole blocks.
!wide = !ascend.tensor<[8, 20], f16>
!x = !ascend.tensor<[8, 10], f16>
!w = !ascend.tensor<[10, 16], f16>
!y = !ascend.tensor<[8, 16], f16>
func.func @copied_operand(%wide: !wide, %w: !w) -> !y {
  %x = ascend.view %wide from [0, 0] step [1, 2] : !wide -> !x
  %y = ascend.matmul %x, %w : (!x, !w) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @copied_operand
// CHECK:         fusion.write %{{.*}} to [[ROWS:%.*]] strides [16, 1]
// CHECK:       fusion.group on cube [8, 16, 10]
// CHECK-NEXT:    fusion.read [[ROWS]] strides [16, 1] :

// -----

// Work that reads only a part of the product stays a launch of its own.
!t = !ascend.tensor<[32, 32], f16>
!y = !ascend.tensor<[32, 16], f16>
func.func @part(%x: !t) -> !y {
  %p = ascend.matmul %x, %x : (!t, !t) -> !t
  %v = ascend.view %p from [0, 16] : !t -> !y
  %y = ascend.abs %v : !y
  func.return %y : !y
}

// CHECK-LABEL: @part
// CHECK:         fusion.write %{{.*}} to [[PRODUCT:%.*]]
// CHECK:       fusion.launch
// CHECK:         fusion.read [[PRODUCT]] offset 16 strides [32, 1] :

// -----

// A product of depth 0 is zeros, and needs no cube.
!x = !ascend.tensor<[8, 0], f16>
!w = !ascend.tensor<[0, 16], f16>
!y = !ascend.tensor<[8, 16], f16>
func.func @depth_zero(%x: !x, %w: !w) -> !y {
  %y = ascend.matmul %x, %w : (!x, !w) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @depth_zero
// CHECK-NOT:   on cube
// CHECK:       fusion.fill 0.0

// -----

// A deep k is split over the cube cores. After a barrier, the vector cores add up the parts.
!x = !ascend.tensor<[16, 32768], f16>
!w = !ascend.tensor<[32768, 16], f16>
!y = !ascend.tensor<[16, 16], f32>
func.func @deep(%x: !x, %w: !w) -> !y {
  %y = ascend.matmul %x, %w : (!x, !w) -> !y
  func.return %y : !y
}

// KERNEL-LABEL: @deep
// KERNEL:       [[PARTS:%.*]] = tiling.workspace
// KERNEL:       tiling.fixpipe f32 -> f32 %{{.*}} to [[PARTS]]
// KERNEL:       tiling.sync_all
// KERNEL:       tiling.copy [[PARTS]]
// KERNEL:       tiling.vector add f32
