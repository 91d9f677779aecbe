// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics | filecheck %s

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @read_past_the_end(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %a = fusion.read %x offset 1 : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: fusion.read reaches from byte 4 to 132 of a buffer of 128

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @strides_of_another_rank(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %a = fusion.read %x strides [1] : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: strides [1] must have one entry for each of the 2 axes

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @write_to_an_argument(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %a = fusion.read %x : !ub
      fusion.write %a to %x
    }
  }
  func.return %y : !t
}

// CHECK: only a fusion.buffer can be written

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @write_that_overlaps_itself(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %a = fusion.read %x : !ub
      fusion.write %a to %y strides [2, 1]
    }
  }
  func.return %y : !t
}

// CHECK: strides [2, 1] make a write of shape [8, 4] overlap itself

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @write_of_another_shape(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [32] [parallel] {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: a write of shape [8, 4] is in a group of [32]

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @no_write(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %a = fusion.read %x : !ub
    }
  }
  func.return %y : !t
}

// CHECK: a group needs a fusion.write

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @read_of_what_the_launch_writes(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %a = fusion.read %y : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: this launch both reads and writes %y

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @value_from_outside(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %a = ascend.load %x : !t -> !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: ascend.load uses a value from outside its group; use fusion.read

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @parts_that_overlap(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, whole] {
      %h = fusion.read %x strides [4, 1] : !ascend.tensor<[8, 2], f32, ub>
      %a = fusion.merge %h, %h from axis 1 at [0, 1] : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: the parts must fill each of a row's 4 elements once, but their 4 fill 3

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @merged_axis_that_is_parallel(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %h = fusion.read %x strides [4, 1] : !ascend.tensor<[8, 2], f32, ub>
      %a = fusion.merge %h, %h from axis 1 at [0, 2] : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: axis 1 is part of a merged or aligned row, so it must be whole

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @instances_that_write_one_place(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] instances 2 {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: each of the group's 2 instances must write a place of its own

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @tile_larger_than_the_group(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] #fusion.schedule<tile = [16, 4]> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: tile [16, 4] does not lie within the group's extents [8, 4]

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @tile_that_cuts_a_whole_axis(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, whole] #fusion.schedule<tile = [8, 2]> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: tile [8, 2] cuts axis 1, which is whole: it must keep its extent of 4

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @order_that_repeats_an_axis(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] #fusion.schedule<order = [1, 1]> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: order [1, 1] must list each of the group's 2 axes once

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @no_buffers(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] #fusion.schedule<buffers = 0> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: buffers must be from 1 to 64, not 0

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @misspelt_field(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] #fusion.schedule<core = 2> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: a schedule's fields are {{.*}}did you mean 'cores'?

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @tile_on_the_ai_cpu(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group on aicpu #fusion.schedule<tile = [8, 4]> {
      %b = fusion.read %x : !t
      %a = ascend.neg %b : !t
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: a group on aicpu is not tiled, so its schedule has no tile

// -----

!ub = !ascend.tensor<[64], f32, ub>
!mask = !ascend.tensor<[64], i1, ub>
func.func @write_of_a_mask(%x: !ascend.tensor<[64], f32>, %p: !ascend.tensor<[64], i1>) {
  %y = fusion.buffer : !ascend.tensor<[64], i1>
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !ub
      %b = fusion.compare lt %a, %a : !mask
      fusion.write %b to %y
    }
  }
  func.return
}
// CHECK: a bit mask can only be the first operand of a fusion.select

// -----

!ub = !ascend.tensor<[64], f32, ub>
!mask = !ascend.tensor<[64], i1, ub>
func.func @select_on_booleans(%x: !ascend.tensor<[64], f32>, %p: !ascend.tensor<[64], i1>) {
  %y = fusion.buffer : !ascend.tensor<[64], f32>
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !ub
      %c = fusion.read %p : !mask
      %b = fusion.select %c, %a, %a : !ub
      fusion.write %b to %y
    }
  }
  func.return
}
// CHECK: the mask of a fusion.select is the result of a fusion.compare

// -----

!ub = !ascend.tensor<[64], f32, ub>
!mask = !ascend.tensor<[64], i1, ub>
func.func @narrow_to_a_float(%x: !ascend.tensor<[64], f32>, %p: !ascend.tensor<[64], i1>) {
  %y = fusion.buffer : !ascend.tensor<[64], f32>
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !ub
      %b = fusion.narrow %a : !ub
      fusion.write %b to %y
    }
  }
  func.return
}
// CHECK: fusion.narrow turns integers or floats into integers

// -----

!t = !ascend.tensor<[8, 64], f32>
!ub = !ascend.tensor<[8, 64], f32, ub>
!row = !ascend.tensor<[8, 1], f32, ub>
func.func @reduce_along_a_parallel_axis(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 64] [parallel, parallel] {
      %a = fusion.read %x : !ub
      %s = ascend.reduce add %a dims [1] : !ub -> !row
      fusion.write %s to %y strides [1, 0]
    }
  }
  func.return %y : !t
}

// CHECK: ascend.reduce works along [1], and the group's reduction axes are []

// -----

!t = !ascend.tensor<[8, 64], f32>
!ub = !ascend.tensor<[8, 64], f32, ub>
!row = !ascend.tensor<[8, 1], f32, ub>
func.func @reduced_write_that_moves(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 64] [parallel, reduction] {
      %a = fusion.read %x : !ub
      %s = ascend.reduce add %a dims [1] : !ub -> !row
      fusion.write %s to %y strides [1, 1]
    }
  }
  func.return %y : !t
}

// CHECK: fusion.write of a reduced value needs strides of 0 on axes [1], not [1, 1]

// -----

!t = !ascend.tensor<[8, 64], f32>
!ub = !ascend.tensor<[8, 64], f32, ub>
!row = !ascend.tensor<[8, 1], f32, ub>
func.func @broadcast_along_a_parallel_axis(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 64] [parallel, parallel] {
      %a = fusion.read %x : !ub
      %r = fusion.read %x : !row
      %b = ascend.broadcast %r : !row -> !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK: in this group, ascend.broadcast can only turn [8, 64] into [8, 64]; give a read strides of 0 instead

// -----

!t = !ascend.tensor<[8, 64], f32>
!ub = !ascend.tensor<[8, 64], f32, ub>
!row = !ascend.tensor<[8, 1], f32, ub>
func.func @split_without_a_reduction(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [8, 64] [parallel, parallel] #fusion.schedule<split = 2> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: split is for a group with a reduction axis
