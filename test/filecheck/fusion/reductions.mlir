// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion | xdsl-opt --split-input-file | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-tiling | filecheck %s --check-prefix KERNEL

// A reduced result gives the group a new axis. A sum of f16 is taken in f32, and a mask keeps the padding out.
!x = !ascend.tensor<[16, 50], f16>
!y = !ascend.tensor<[16, 1], f16>
func.func @sum_of_rows(%x: !x) -> !y {
  %y = ascend.reduce add %x dims [1] : !x -> !y
  func.return %y : !y
}

// CHECK-LABEL: @sum_of_rows
// CHECK:       fusion.group [16, 50] [parallel, reduction] {
// CHECK-NEXT:  [[X:%.*]] = fusion.read %x strides [50, 1]
// CHECK-NEXT:  [[WIDE:%.*]] = ascend.cast [[X]]
// CHECK-NEXT:  [[SUM:%.*]] = ascend.reduce add [[WIDE]] dims [1] : {{.*}} -> !ascend.tensor<[16, 1], f32, ub>
// CHECK-NEXT:  [[Y:%.*]] = ascend.cast [[SUM]]
// CHECK-NEXT:  fusion.write [[Y]] to {{%.*}} strides [1, 0]
// KERNEL-LABEL: @sum_of_rows
// KERNEL:       tiling.reduce add f32 {{.*}} repeats 16 mask 50

// -----

// The new axis stands where it lies in memory, so columns are folded elementwise.
!x = !ascend.tensor<[4, 64], f32>
!y = !ascend.tensor<[1, 64], f32>
func.func @max_of_columns(%x: !x) -> !y {
  %y = ascend.reduce max %x dims [0] : !x -> !y
  func.return %y : !y
}

// CHECK-LABEL: @max_of_columns
// CHECK:       fusion.group [4, 64] [reduction, parallel] {
// CHECK-NEXT:  [[X:%.*]] = fusion.read %x strides [64, 1]
// CHECK-NEXT:  ascend.reduce max [[X]] dims [0]
// KERNEL-LABEL: @max_of_columns
// KERNEL:       tiling.vector max f32 [[IN:%.*]], [[IN]][512] to [[HALF:%.*]] count 128
// KERNEL-NEXT:  tiling.vector max f32 [[HALF]], [[HALF]][256] to {{%.*}} count 64

// -----

// A result that is repeated along its own rows stays in the group, and is read in place. So does a second result.
!x = !ascend.tensor<[2, 256], f32>
!m = !ascend.tensor<[2, 1], f32>
func.func @consumers(%a: !x, %b: !x) -> (!x, !x) {
  %x = ascend.add %a, %b : !x
  %m = ascend.reduce max %x dims [1] : !x -> !m
  %s = ascend.broadcast %m : !m -> !x
  %y = ascend.sub %x, %s : !x
  func.return %x, %y : !x, !x
}

// CHECK-LABEL: @consumers
// CHECK:       fusion.group [2, 256] [parallel, reduction] {
// CHECK:       [[X:%.*]] = ascend.add
// CHECK-NEXT:  fusion.write [[X]]
// CHECK-NEXT:  [[MAX:%.*]] = ascend.reduce max [[X]] dims [1]
// CHECK-NEXT:  [[SPREAD:%.*]] = ascend.broadcast [[MAX]]
// CHECK-NEXT:  [[Y:%.*]] = ascend.sub [[X]], [[SPREAD]]
// CHECK-NEXT:  fusion.write [[Y]]
// CHECK-NOT:   fusion.group
// KERNEL-LABEL: @consumers
// KERNEL:       tiling.reduce max f32 {{%.*}} to [[MAX:%[^ ]*]]
// KERNEL-NEXT:  tiling.broadcast i32 [[MAX]] to [[BLOCKS:%.*]] {disjoint}
// KERNEL:       tiling.vector sub f32 {{.*}}, [[BLOCKS]]{{.*}} block_strides [1, 0, 1] repeat_strides [8, 0, 8]

// -----

// A reduction over other axes goes through workspace.
!x = !ascend.tensor<[16, 64], f32>
!m = !ascend.tensor<[16, 1], f32>
!y = !ascend.tensor<[1, 1], f32>
func.func @other_axes(%x: !x) -> !y {
  %m = ascend.reduce max %x dims [1] : !x -> !m
  %y = ascend.reduce add %m dims [0] : !m -> !y
  func.return %y : !y
}

// CHECK-LABEL: @other_axes
// CHECK:       fusion.group [16, 64] [parallel, reduction] {
// CHECK:       fusion.write {{%.*}} to [[BETWEEN:%.*]] strides [1, 0]
// CHECK:       fusion.group [16] [reduction] {
// CHECK-NEXT:  fusion.read [[BETWEEN]]

// -----

// An empty axis gives the identity.
!x = !ascend.tensor<[4, 0], i32>
!y = !ascend.tensor<[4, 1], i32>
func.func @empty_axis(%x: !x) -> !y {
  %y = ascend.reduce min %x dims [1] : !x -> !y
  func.return %y : !y
}

// CHECK-LABEL: @empty_axis
// CHECK:       fusion.group [4] [parallel] {
// CHECK-NEXT:  fusion.fill 2147483647

// -----

// An arg-reduction is the least index at which the extreme stands.
!x = !ascend.tensor<[8, 64], f32>
!y = !ascend.tensor<[8, 1], i32>
func.func @arg_reductions(%x: !x) -> (!y, !y) {
  %high = ascend.argmax %x dim 1 : !x -> !y
  %low = ascend.argmin %x dim 1 : !x -> !y
  func.return %high, %low : !y, !y
}

// CHECK-LABEL: @arg_reductions
// CHECK:       [[X:%.*]] = fusion.read %x
// CHECK:       ascend.reduce max [[X]] dims [1]
// CHECK:       [[INDICES:%.*]] = fusion.select
// CHECK:       ascend.reduce min {{%.*}} dims [1]
// CHECK:       fusion.write
// CHECK:       ascend.reduce min [[X]] dims [1]
// CHECK-NOT:   fusion.group

// -----

// A running sum adds each row to the ones at twice the distance in each step.
!x = !ascend.tensor<[4, 64], i32>
func.func @running_sum(%x: !x) -> !x {
  %y = ascend.cumsum %x dim 0 : !x
  func.return %y : !x
}

// CHECK-LABEL: @running_sum
// CHECK:       fusion.group [4, 64] [reduction, parallel] {
// CHECK-NEXT:  [[X:%.*]] = fusion.read %x strides [64, 1]
// CHECK-NEXT:  [[Y:%.*]] = ascend.cumsum [[X]] dim 0
// CHECK-NEXT:  fusion.write [[Y]]
// KERNEL-LABEL: @running_sum
// KERNEL:       tiling.vector add i32 [[IN:%.*]][256], [[IN]] to [[ONCE:%.*]][256] count 192
// KERNEL:       tiling.vector add i32 [[ONCE]][512], [[ONCE]] to {{%.*}}[512] count 128

// -----

// No vector unit adds f64, so the AI CPU adds halves.
!x = !ascend.tensor<[4], f64>
!y = !ascend.tensor<[1], f64>
func.func @doubles(%x: !x) -> !y {
  %y = ascend.reduce add %x dims [0] : !x -> !y
  func.return %y : !y
}

// CHECK-LABEL:   @doubles
// CHECK-COUNT-2: fusion.group on aicpu

// -----

// Each core carries its part of a row from tile to tile, and the parts are combined after a barrier.
!x = !ascend.tensor<[4096], f32>
!y = !ascend.tensor<[1], f32>
func.func @split(%x: !x) -> !y {
  %y = fusion.buffer : !y
  fusion.launch "sum" {
    fusion.group [4096] [reduction] #fusion.schedule<tile = [512], split = 4> {
      %a = fusion.read %x : !ascend.tensor<[4096], f32, ub>
      %s = ascend.reduce add %a dims [0] : !ascend.tensor<[4096], f32, ub> -> !ascend.tensor<[1], f32, ub>
      fusion.write %s to %y strides [0]
    }
  }
  func.return %y : !y
}

// CHECK-LABEL: @split
// CHECK:       fusion.group [4096] [reduction] #fusion.schedule<tile = [512], split = 4> {
// KERNEL-LABEL: @split
// KERNEL:       [[PARTIALS:%.*]] = tiling.workspace 128
// KERNEL:       tiling.launch "sum" mixed 0:1 cores 4
// KERNEL:       tiling.fill {{.*}} to [[CARRIED:%[^ ]*]] count 8
// KERNEL:       scf.for
// KERNEL:       tiling.vector add f32 [[CARRIED]], {{%.*}} to [[CARRIED]] count 8
// KERNEL:       tiling.copy [[CARRIED]] to [[PARTIALS]][%core * 32] length 32
// KERNEL-NEXT:  tiling.sync_all
// KERNEL:       tiling.copy [[PARTIALS]]{{.*}} length 128
