// RUN: xdsl-opt %s --split-input-file -p convert-fusion-to-tiling | filecheck %s

// The schedule gives the cores, the loop, and the size and the copies of each buffer.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @scheduled(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] #fusion.schedule<cores = 2, tile = [512], buffers = 3> {
      %a = fusion.read %x : !ub
      %b = ascend.exp %a : !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @scheduled
// CHECK:       [[Y:%.*]] = tiling.output
// CHECK-NEXT:  tiling.launch "k" cores 2 as
// CHECK:       [[IN:%.*]] = tiling.alloc ub 2048 copies 3
// CHECK-NEXT:  [[OUT:%.*]] = tiling.alloc ub 2048 copies 3
// CHECK:       scf.for [[TILE:%\w+]] =
// CHECK-NEXT:  [[IN_SLOT:%.*]] = tiling.slot [[IN]][[[TILE]]]
// CHECK-NEXT:  tiling.copy %x[[[TILE]] * 2048] to [[IN_SLOT]] length 2048
// CHECK-NEXT:  [[OUT_SLOT:%.*]] = tiling.slot [[OUT]][[[TILE]]]
// CHECK-NEXT:  tiling.vector exp f32 [[IN_SLOT]] to [[OUT_SLOT]] count 512
// CHECK-NEXT:  tiling.copy [[OUT_SLOT]] to [[Y]][[[TILE]] * 2048] length 2048

// -----

// A short last tile shortens the copies.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @ragged(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] #fusion.schedule<cores = 1, tile = [1000], buffers = 2> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @ragged
// CHECK:       [[EXTENT:%.*]] = arith.minsi
// CHECK:       tiling.copy_pad %x[{{.*}}] to %{{.*}} length [[EXTENT]] * 4

// -----

// Without the padded copy, it is peeled off and gets code of its own.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
builtin.module attributes {ascend.soc = "Ascend310P3"} {
  func.func @peeled(%x: !t) -> !t {
    %y = fusion.buffer : !t
    fusion.launch "k" {
      fusion.group [4096] [parallel] #fusion.schedule<cores = 1, tile = [1000], buffers = 2> {
        %a = fusion.read %x : !ub
        fusion.write %a to %y
      }
    }
    func.return %y : !t
  }
}

// CHECK-LABEL: @peeled
// CHECK:       scf.for
// CHECK:       tiling.copy %x[%{{.*}} * 4000] to %{{.*}} length 4000
// CHECK:       }
// CHECK:       tiling.copy %x[16000] to %{{.*}} length 384

// -----

// With this order, consecutive tiles go down a column.
!t = !ascend.tensor<[4096, 1024], f32>
!ub = !ascend.tensor<[4096, 1024], f32, ub>
func.func @order(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096, 1024] [parallel, parallel] #fusion.schedule<cores = 1, tile = [8, 256], buffers = 2, order = [1, 0]> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @order
// CHECK:       scf.for [[TILE:%\w+]] =
// CHECK-NEXT:  [[ROW:%.*]] = arith.remsi [[TILE]], %c512
// CHECK-NEXT:  [[COLUMN:%.*]] = arith.floordivsi [[TILE]], %c512
// CHECK:       tiling.copy %x[[[ROW]] * 32768 + [[COLUMN]] * 1024]

// -----

// What no tile changes is done before the loop.
!t = !ascend.tensor<[4096, 1024], f32>
!ub = !ascend.tensor<[4096, 1024], f32, ub>
func.func @hoisted(%x: !t, %w: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096, 1024] [parallel, parallel] #fusion.schedule<cores = 1, tile = [4, 1024], buffers = 2> {
      %a = fusion.read %x : !ub
      %row = fusion.read %w strides [0, 1] : !ub
      %b = ascend.add %a, %row : !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @hoisted
// CHECK:       tiling.copy %w to
// CHECK:       scf.for
// CHECK-NOT:   %w
// CHECK:       tiling.vector add f32

// -----

// A launch starts as many cores as any group asks for.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @cores_that_differ(%x: !t) -> (!t, !t) {
  %y = fusion.buffer : !t
  %z = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] #fusion.schedule<cores = 1, tile = [4096], buffers = 1> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
    fusion.group [4096] [parallel] #fusion.schedule<cores = 4, tile = [1024], buffers = 1> {
      %b = fusion.read %x : !ub
      fusion.write %b to %z
    }
  }
  func.return %y, %z : !t, !t
}

// CHECK-LABEL: @cores_that_differ
// CHECK:       tiling.launch "k" cores 4
// CHECK:       scf.if
// CHECK:       to %y length 16384
// CHECK:       scf.for
// CHECK:       to %z[{{.*}}] length 4096

// -----

// The merge says which instruction joins it.
!t = !ascend.tensor<[800, 7], f16>
!ub = !ascend.tensor<[800, 7], f16, ub>
func.func @given_method(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [800, 7] [parallel, whole] {
      %a = fusion.read %x strides [7, 1] : !ascend.tensor<[800, 4], f16, ub>
      %b = fusion.read %x offset 4 strides [7, 1] : !ascend.tensor<[800, 3], f16, ub>
      %c = fusion.merge %b, %a from axis 1 at [0, 3] by gather : !ub
      fusion.write %c to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @given_method
// CHECK:       tiling.gather i16 {{.*}} to %joined
// CHECK-NOT:   tiling.transpose
// CHECK:       func.return

// -----

// An op that a pass added after the conversion is legalised, and a missing schedule is chosen.
!t = !ascend.tensor<[64], bf16>
!ub = !ascend.tensor<[64], bf16, ub>
func.func @unfinished(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !ub
      %b = ascend.exp %a : !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @unfinished
// CHECK:       tiling.cast bf16 -> f32
// CHECK-NEXT:  tiling.vector exp f32
// CHECK-NEXT:  tiling.cast f32 -> bf16
