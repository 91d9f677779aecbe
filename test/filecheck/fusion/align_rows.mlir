// RUN: xdsl-opt %s --split-input-file -p fusion-align-rows | filecheck %s

// Nine rows of 154 bytes make a lane. The last 2 rows get a group of their own.
!t = !ascend.tensor<[803, 77], f16>
!ub = !ascend.tensor<[803, 77], f16, ub>
func.func @in_lanes(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [803, 77] [parallel, whole] {
      %a = fusion.read %x strides [77, 1] : !ascend.tensor<[803, 74], f16, ub>
      %b = fusion.read %x offset 74 strides [77, 1] : !ascend.tensor<[803, 3], f16, ub>
      %c = fusion.merge %b, %a from axis 1 at [0, 3] : !ub
      fusion.write %c to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @in_lanes
// CHECK:       fusion.group [89, 9, 77] [parallel, whole, whole] aligned from 1 {
// CHECK-NEXT:  [[A:%.*]] = fusion.read %x strides [693, 77, 1] : !ascend.tensor<[89, 9, 74], f16, ub>
// CHECK-NEXT:  [[B:%.*]] = fusion.read %x offset 74 strides [693, 77, 1]
// CHECK-NEXT:  [[C:%.*]] = fusion.merge [[B]], [[A]] from axis 2 at [0, 3]
// CHECK-NEXT:  fusion.write [[C]] to %y strides [693, 77, 1]
// CHECK:       fusion.group [2, 77] [parallel, whole] aligned from 1 {
// CHECK-NEXT:  fusion.read %x offset 61677 strides [77, 1]

// -----

// Parts that are long enough for a burst each need only their rows padded.
!t = !ascend.tensor<[800, 96], f16>
!ub = !ascend.tensor<[800, 96], f16, ub>
func.func @long_parts(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [800, 96] [parallel, whole] {
      %a = fusion.read %x strides [96, 1] : !ascend.tensor<[800, 45], f16, ub>
      %b = fusion.read %x offset 45 strides [96, 1] : !ascend.tensor<[800, 51], f16, ub>
      %c = fusion.merge %b, %a from axis 1 at [0, 51] : !ub
      fusion.write %c to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @long_parts
// CHECK:       fusion.group [800, 96] [parallel, whole] aligned from 1 {

// -----

// Sixteen narrow rows end on a block by themselves.
!t = !ascend.tensor<[800, 7], f16>
!ub = !ascend.tensor<[800, 7], f16, ub>
func.func @narrow_rows(%x: !t) -> !t {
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

// CHECK-LABEL: @narrow_rows
// CHECK:       fusion.group [800, 7] [parallel, whole] {

// -----

// Parts of whole blocks are joined by copies.
!t = !ascend.tensor<[800, 80], f16>
!ub = !ascend.tensor<[800, 80], f16, ub>
func.func @whole_blocks(%x: !t) -> !t {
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

// CHECK-LABEL: @whole_blocks
// CHECK:       fusion.group [800, 80] [parallel, whole] {

// -----

// A gather needs no lanes.
!t = !ascend.tensor<[803, 77], f16>
!ub = !ascend.tensor<[803, 77], f16, ub>
func.func @joined_by_gather(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [803, 77] [parallel, whole] {
      %a = fusion.read %x strides [77, 1] : !ascend.tensor<[803, 74], f16, ub>
      %b = fusion.read %x offset 74 strides [77, 1] : !ascend.tensor<[803, 3], f16, ub>
      %c = fusion.merge %b, %a from axis 1 at [0, 3] by gather : !ub
      fusion.write %c to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @joined_by_gather
// CHECK:       fusion.group [803, 77] [parallel, whole] {

// -----

// A tile that is given fixes the axes.
!t = !ascend.tensor<[803, 77], f16>
!ub = !ascend.tensor<[803, 77], f16, ub>
func.func @given_tile(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [803, 77] [parallel, whole] #fusion.schedule<tile = [16, 77]> {
      %a = fusion.read %x strides [77, 1] : !ascend.tensor<[803, 74], f16, ub>
      %b = fusion.read %x offset 74 strides [77, 1] : !ascend.tensor<[803, 3], f16, ub>
      %c = fusion.merge %b, %a from axis 1 at [0, 3] : !ub
      fusion.write %c to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @given_tile
// CHECK:       fusion.group [803, 77] [parallel, whole] #fusion.schedule<tile = [16, 77]> {
