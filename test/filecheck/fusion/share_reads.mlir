// RUN: xdsl-opt %s --split-input-file -p fusion-share-reads | filecheck %s

// Two groups with the same read become one, which loads it once.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @same_read(%x: !t) -> (!t, !t) {
  %y = fusion.buffer : !t
  %z = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] {
      %a = fusion.read %x : !ub
      %n = ascend.exp %a : !ub
      fusion.write %n to %y
    }
    fusion.group [4096] [parallel] {
      %b = fusion.read %x : !ub
      %m = ascend.abs %b : !ub
      fusion.write %m to %z
    }
  }
  func.return %y, %z : !t, !t
}

// CHECK-LABEL: @same_read
// CHECK:       [[A:%.*]] = fusion.read %x
// CHECK-NEXT:  [[N:%.*]] = ascend.exp [[A]]
// CHECK-NEXT:  fusion.write [[N]] to %y
// CHECK-NEXT:  [[M:%.*]] = ascend.abs [[A]]
// CHECK-NEXT:  fusion.write [[M]] to %z
// CHECK-NOT:   fusion.group

// -----

// Reads that interleave within a block lie in the same bytes.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @interleaved_reads(%x: !ascend.tensor<[8192], f32>) -> (!t, !t) {
  %y = fusion.buffer : !t
  %z = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] {
      %a = fusion.read %x strides [2] : !ub
      %n = ascend.exp %a : !ub
      fusion.write %n to %y
    }
    fusion.group [4096] [parallel] {
      %b = fusion.read %x offset 1 strides [2] : !ub
      %m = ascend.abs %b : !ub
      fusion.write %m to %z
    }
  }
  func.return %y, %z : !t, !t
}

// CHECK-LABEL: @interleaved_reads
// CHECK:       fusion.read %x strides [2]
// CHECK-NOT:   fusion.group
// CHECK:       fusion.read %x offset 1 strides [2]

// -----

// Different bytes gain nothing.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @different_halves(%x: !ascend.tensor<[8192], f32>) -> (!t, !t) {
  %y = fusion.buffer : !t
  %z = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] {
      %a = fusion.read %x : !ub
      %n = ascend.exp %a : !ub
      fusion.write %n to %y
    }
    fusion.group [4096] [parallel] {
      %b = fusion.read %x offset 4096 : !ub
      %m = ascend.abs %b : !ub
      fusion.write %m to %z
    }
  }
  func.return %y, %z : !t, !t
}

// CHECK-LABEL: @different_halves
// CHECK:       fusion.write %{{.*}} to %y
// CHECK:       fusion.group
// CHECK-NEXT:  fusion.read %x offset 4096

// -----

// A broadcast is too small to be worth it.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @shared_broadcast(%x: !t) -> (!t, !t) {
  %y = fusion.buffer : !t
  %z = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] {
      %a = fusion.read %x strides [0] : !ub
      %n = ascend.exp %a : !ub
      fusion.write %n to %y
    }
    fusion.group [4096] [parallel] {
      %b = fusion.read %x strides [0] : !ub
      %m = ascend.abs %b : !ub
      fusion.write %m to %z
    }
  }
  func.return %y, %z : !t, !t
}

// CHECK-LABEL: @shared_broadcast
// CHECK:       fusion.write %{{.*}} to %y
// CHECK:       fusion.group

// -----

// A group with a schedule stays as it is.
!t = !ascend.tensor<[4096], f32>
!ub = !ascend.tensor<[4096], f32, ub>
func.func @scheduled(%x: !t) -> (!t, !t) {
  %y = fusion.buffer : !t
  %z = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [4096] [parallel] {
      %a = fusion.read %x : !ub
      %n = ascend.exp %a : !ub
      fusion.write %n to %y
    }
    fusion.group [4096] [parallel] #fusion.schedule<cores = 2> {
      %b = fusion.read %x : !ub
      %m = ascend.abs %b : !ub
      fusion.write %m to %z
    }
  }
  func.return %y, %z : !t, !t
}

// CHECK-LABEL: @scheduled
// CHECK:       fusion.write %{{.*}} to %y
// CHECK:       fusion.group [4096] [parallel] #fusion.schedule<cores = 2>
