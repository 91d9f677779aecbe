// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p fusion-select-schedule | filecheck %s

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @too_many_cores(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] #fusion.schedule<cores = 49> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: error: cores = 49 is too many: Ascend910B2 has 48 vector cores

// -----

!t = !ascend.tensor<[1024, 1024], f32>
!ub = !ascend.tensor<[1024, 1024], f32, ub>
func.func @tile_too_large(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [1024, 1024] [parallel, parallel] #fusion.schedule<tile = [64, 1024]> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: error: tile = [64, 1024] needs 262,144 bytes of UB, and Ascend910B2 has 196,608

// -----

!t = !ascend.tensor<[1024, 1024], f32>
!ub = !ascend.tensor<[1024, 1024], f32, ub>
func.func @too_many_buffers(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [1024, 1024] [parallel, parallel] #fusion.schedule<tile = [16, 1024], buffers = 4> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: error: tile = [16, 1024] with buffers = 4 needs 262,144 bytes of UB

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
builtin.module attributes {ascend.soc = "Ascend310P3"} {
  func.func @scalar_stores_on_two_cores(%x: !t) -> !t {
    %y = fusion.buffer : !t
    fusion.launch "k" {
      fusion.group [8, 4] [parallel, parallel] #fusion.schedule<cores = 2, tile = [1, 4]> {
        %a = fusion.read %x : !ub
        fusion.write %a to %y
      }
    }
    func.return %y : !t
  }
}

// CHECK: error: cores = 2 cannot work with this tile: it stores runs of under 32 bytes

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @copies_of_less_than_a_block(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, whole] {
      %h = fusion.read %x strides [4, 1] : !ascend.tensor<[8, 2], f32, ub>
      %a = fusion.merge %h, %h from axis 1 at [0, 2] by copy : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: error: this merge cannot be joined by copy: the parts of its 16-byte rows are not whole blocks of 32 bytes

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @method_that_the_chip_lacks(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, whole] {
      %h = fusion.read %x strides [4, 1] : !ascend.tensor<[8, 2], f32, ub>
      %a = fusion.merge %h, %h from axis 1 at [0, 2] by scatter : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: error: this merge cannot be joined by scatter: Ascend910B2 has no scatter

// -----

!t = !ascend.tensor<[8, 4], f64>
!ub = !ascend.tensor<[8, 4], f64, ub>
func.func @arithmetic_that_the_vector_unit_lacks(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %b = fusion.read %x : !ub
      %a = ascend.exp %b : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: error: Ascend910B2 has no vector instructions that give exactly this ascend.exp; put it in a group on aicpu

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @cores_for_the_ai_cpu(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group on aicpu #fusion.schedule<cores = 2> {
      %b = fusion.read %x : !t
      %a = ascend.neg %b : !t
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: error: cores = 2 cannot work: this group on aicpu can use 1

// -----

!t = !ascend.tensor<[8], f32>
func.func @still_a_graph(%x: !t) -> !t {
  %y = ascend.neg %x : !t
  func.return %y : !t
}

// CHECK: error: fusion-select-schedule needs the fusion dialect; run convert-ascend-to-fusion first

// -----

!t = !ascend.tensor<[8, 64], f32>
!ub = !ascend.tensor<[8, 64], f32, ub>
!row = !ascend.tensor<[8, 1], f32, ub>
func.func @more_parts_than_tiles(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 64] [parallel, reduction] #fusion.schedule<tile = [8, 32], split = 3> {
      %a = fusion.read %x : !ub
      %s = ascend.reduce add %a dims [1] : !ub -> !row
      fusion.write %s to %y strides [1, 0]
    }
  }
  func.return %y : !t
}

// CHECK: error: split = 3 cannot work: tile = [8, 32] cuts a row into 2

// -----

!t = !ascend.tensor<[8, 64], f32>
!ub = !ascend.tensor<[8, 64], f32, ub>
!row = !ascend.tensor<[8, 1], f32, ub>
func.func @more_parts_than_cores(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 64] [parallel, reduction] #fusion.schedule<cores = 4, tile = [2, 32], split = 2> {
      %a = fusion.read %x : !ub
      %s = ascend.reduce add %a dims [1] : !ub -> !row
      fusion.write %s to %y strides [1, 0]
    }
  }
  func.return %y : !t
}

// CHECK: error: split = 2 cannot work: with tile = [2, 32], the parts of all rows need 8 cores, not 4

// -----

!t = !ascend.tensor<[8, 64], f32>
!ub = !ascend.tensor<[8, 64], f32, ub>
!row = !ascend.tensor<[8, 1], f32, ub>
func.func @split_running_sum(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 64] [parallel, reduction] #fusion.schedule<tile = [8, 32], split = 2> {
      %a = fusion.read %x : !ub
      %s = ascend.cumsum %a dim 1 : !ub
      fusion.write %s to %y
    }
  }
  func.return %y : !t
}

// CHECK: error: split = 2 cannot work: a running sum takes the tiles of a row in order

// -----

!t = !ascend.tensor<[8, 64], f32>
!ub = !ascend.tensor<[8, 64], f32, ub>
!row = !ascend.tensor<[8, 1], f32, ub>
func.func @reduction_axis_outermost(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 64] [parallel, reduction] #fusion.schedule<tile = [2, 32], order = [1, 0]> {
      %a = fusion.read %x : !ub
      %s = ascend.reduce add %a dims [1] : !ub -> !row
      fusion.write %s to %y strides [1, 0]
    }
  }
  func.return %y : !t
}

// CHECK: error: order = [1, 0] cannot work with tile = [2, 32]: reduction axes must come last
