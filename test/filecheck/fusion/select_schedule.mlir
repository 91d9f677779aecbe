// RUN: xdsl-opt %s --split-input-file -p fusion-select-schedule | filecheck %s

// A little work takes one core and one tile.
!t = !ascend.tensor<[64], f32>
!ub = !ascend.tensor<[64], f32, ub>
func.func @small(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @small
// CHECK:       #fusion.schedule<cores = 1, tile = [64], buffers = 1>

// -----

// A lot is spread over many cores, in double-buffered tiles of whole rows.
!t = !ascend.tensor<[4096, 1024], f32>
!ub = !ascend.tensor<[4096, 1024], f32, ub>
func.func @large(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096, 1024] [parallel, parallel] {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @large
// CHECK:       #fusion.schedule<cores = {{[2-4][0-9]}}, tile = [{{[0-9]+}}, 1024], buffers = 2>

// -----

// Given cores are kept, even more than there are tiles.
!t = !ascend.tensor<[64], f32>
!ub = !ascend.tensor<[64], f32, ub>
func.func @given_cores(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [64] [parallel] #fusion.schedule<cores = 40> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @given_cores
// CHECK:       #fusion.schedule<cores = 40, tile = [16],

// -----

// A given tile is kept. If two of it do not fit, it is not double-buffered.
!t = !ascend.tensor<[4096, 1024], f32>
!ub = !ascend.tensor<[4096, 1024], f32, ub>
func.func @given_tile(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096, 1024] [parallel, parallel] #fusion.schedule<tile = [32, 1024]> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @given_tile
// CHECK:       #fusion.schedule<cores = {{[0-9]+}}, tile = [32, 1024], buffers = 1>

// -----

// The tile shrinks to make room for given buffers.
!t = !ascend.tensor<[4096, 1024], f32>
!ub = !ascend.tensor<[4096, 1024], f32, ub>
func.func @given_buffers(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096, 1024] [parallel, parallel] #fusion.schedule<cores = 2, buffers = 16, order = [1, 0]> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @given_buffers
// CHECK:       #fusion.schedule<cores = 2, tile = [{{[12]}}, 1024], buffers = 16, order = [1, 0]>

// -----

// A whole axis is never cut.
!t = !ascend.tensor<[256, 1024], f32>
!ub = !ascend.tensor<[256, 1024], f32, ub>
func.func @whole_axis(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [256, 1024] [whole, parallel] {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @whole_axis
// CHECK:       tile = [256, {{[0-9]+}}]

// -----

// A group that gives no cores shares those of its launch.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @cores_of_a_neighbour(%x: !t) -> (!t, !t) {
  %y = fusion.buffer : !t
  %z = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] {
      %a = fusion.read %x : !ub
      %n = ascend.exp %a : !ub
      fusion.write %n to %y
    }
    fusion.group [4096] [parallel] #fusion.schedule<cores = 3> {
      %b = fusion.read %x : !ub
      %m = ascend.abs %b : !ub
      fusion.write %m to %z
    }
  }
  func.return %y, %z : !t, !t
}

// CHECK-LABEL: @cores_of_a_neighbour
// CHECK:       #fusion.schedule<cores = 3,
// CHECK:       #fusion.schedule<cores = 3,

// -----

// Parts of whole blocks are joined by copies.
!t = !ascend.tensor<[800, 80], f16>
!ub = !ascend.tensor<[800, 80], f16, ub>
func.func @joined_by_copy(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [800, 80] [parallel, whole] {
      %a = fusion.read %x strides [80, 1] : !ascend.tensor<[800, 64], f16, ub>
      %b = fusion.read %x offset 64 strides [80, 1] : !ascend.tensor<[800, 16], f16, ub>
      %c = fusion.merge %b, %a from axis 1 at [0, 16] : !ub
      fusion.write %c to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @joined_by_copy
// CHECK:       fusion.merge {{.*}} by copy :

// -----

// Others are joined in the chip's own way.
!t = !ascend.tensor<[800, 7], f16>
!ub = !ascend.tensor<[800, 7], f16, ub>
func.func @joined_by_transpose(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [800, 7] [parallel, whole] {
      %a = fusion.read %x strides [7, 1] : !ascend.tensor<[800, 4], f16, ub>
      %b = fusion.read %x offset 4 strides [7, 1] : !ascend.tensor<[800, 3], f16, ub>
      %c = fusion.merge %b, %a from axis 1 at [0, 3] : !ub
      fusion.write %c to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @joined_by_transpose
// CHECK:       fusion.merge {{.*}} by transpose :

// -----

// On the 950 that is a table of offsets.
!t = !ascend.tensor<[800, 8], f16>
!ub = !ascend.tensor<[800, 8], f16, ub>
builtin.module attributes {ascend.soc = "Ascend950PR_9589"} {
  func.func @joined_by_table(%x: !t) -> !t {
    %y = fusion.buffer : !t
    fusion.launch "k" {
      fusion.group [800, 8] [parallel, whole] {
        %a = fusion.read %x strides [8, 1] : !ascend.tensor<[800, 4], f16, ub>
        %b = fusion.read %x offset 4 strides [8, 1] : !ascend.tensor<[800, 4], f16, ub>
        %c = fusion.merge %b, %a from axis 1 at [0, 4] adjacent : !ub
        fusion.write %c to %y
      }
    }
    func.return %y : !t
  }
}

// CHECK-LABEL: @joined_by_table
// CHECK:       fusion.merge {{.*}} adjacent by gather :

// -----

// A given method is kept.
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
// CHECK:       fusion.merge {{.*}} by gather :
