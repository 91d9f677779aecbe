// RUN: xdsl-opt %s --split-input-file -p fusion-roll-groups | filecheck %s

// Each instance picks its buffer, and its shift in bytes.
!t = !ascend.tensor<[1000], f16>
!ub = !ascend.tensor<[1000], f16, ub>
!y = !ascend.tensor<[2000], f16>
func.func @other_buffers_and_offsets(%p: !t, %q: !t) -> !y {
  %y = fusion.buffer : !y
  fusion.launch "k" {
    fusion.group [1000] [parallel] {
      %a = fusion.read %p : !ub
      fusion.write %a to %y
    }
    fusion.group [1000] [parallel] {
      %b = fusion.read %q : !ub
      fusion.write %b to %y offset 1000
    }
  }
  func.return %y : !y
}

// CHECK-LABEL: @other_buffers_and_offsets
// CHECK:       fusion.group [1000] [parallel] instances 2 {
// CHECK-NEXT:  [[IN:%.*]] = fusion.pick %p, %q shifts [0, 0]
// CHECK-NEXT:  [[OUT:%.*]] = fusion.pick %y shifts [0, 2000]
// CHECK-NEXT:  [[A:%.*]] = fusion.read [[IN]] strides [1]
// CHECK-NEXT:  fusion.write [[A]] to [[OUT]] strides [1]
// CHECK-NOT:   fusion.group

// -----

// What all instances share needs no pick.
!t = !ascend.tensor<[1000], f16>
!ub = !ascend.tensor<[1000], f16, ub>
!y = !ascend.tensor<[2000], f16>
func.func @same_read(%p: !t) -> !y {
  %y = fusion.buffer : !y
  fusion.launch "k" {
    fusion.group [1000] [parallel] {
      %a = fusion.read %p : !ub
      fusion.write %a to %y offset 1000
    }
    fusion.group [1000] [parallel] {
      %b = fusion.read %p : !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !y
}

// CHECK-LABEL: @same_read
// CHECK:       instances 2 {
// CHECK-NEXT:  [[OUT:%.*]] = fusion.pick %y shifts [0, -2000]
// CHECK-NEXT:  [[A:%.*]] = fusion.read %p strides [1]
// CHECK-NEXT:  fusion.write [[A]] to [[OUT]] offset 1000 strides [1]

// -----

// Other ops are other code.
!t = !ascend.tensor<[1000], f16>
!ub = !ascend.tensor<[1000], f16, ub>
!y = !ascend.tensor<[2000], f16>
func.func @other_ops(%p: !t) -> !y {
  %y = fusion.buffer : !y
  fusion.launch "k" {
    fusion.group [1000] [parallel] {
      %a = fusion.read %p : !ub
      %aa = ascend.exp %a : !ub
      fusion.write %aa to %y
    }
    fusion.group [1000] [parallel] {
      %b = fusion.read %p : !ub
      %bb = ascend.abs %b : !ub
      fusion.write %bb to %y offset 1000
    }
  }
  func.return %y : !y
}

// CHECK-LABEL: @other_ops
// CHECK-NOT:   instances
// CHECK:       ascend.exp
// CHECK:       fusion.group [1000] [parallel] {
// CHECK:       ascend.abs

// -----

// So are other strides.
!t = !ascend.tensor<[1000], f16>
!ub = !ascend.tensor<[1000], f16, ub>
!y = !ascend.tensor<[2000], f16>
func.func @other_strides(%p: !t) -> !y {
  %y = fusion.buffer : !y
  fusion.launch "k" {
    fusion.group [1000] [parallel] {
      %a = fusion.read %p : !ub
      fusion.write %a to %y
    }
    fusion.group [1000] [parallel] {
      %b = fusion.read %p offset 999 strides [-1] : !ub
      fusion.write %b to %y offset 1000
    }
  }
  func.return %y : !y
}

// CHECK-LABEL: @other_strides
// CHECK-NOT:   instances
// CHECK:       fusion.read %p offset 999 strides [-1]
