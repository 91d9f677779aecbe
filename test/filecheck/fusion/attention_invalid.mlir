// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics 2>&1 | filecheck %s

// The extents are those of the scores.
!t = !ascend.tensor<[1, 1, 8, 16], f16>
func.func @f(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group on cube [1, 1, 8, 16] [parallel, parallel, parallel, reduction] {
      %a = fusion.read %x : !t
      %b = ascend.attention %a, %a, %a scale 0.25 : (!t, !t, !t) -> !t
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK: the extents must be those of the scores, [1, 1, 8, 8], not [1, 1, 8, 16]

// -----

// No other op joins it.
!t = !ascend.tensor<[1, 1, 8, 16], f16>
func.func @f(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group on cube [1, 1, 8, 8] [parallel, parallel, parallel, reduction] {
      %a = fusion.read %x : !t
      %b = ascend.attention %a, %a, %a scale 0.25 : (!t, !t, !t) -> !t
      %c = ascend.relu %b : !t
      fusion.write %c to %y
    }
  }
  func.return %y : !t
}

// CHECK: a group that attends holds one ascend.attention, the reads of its operands and one write of its result
