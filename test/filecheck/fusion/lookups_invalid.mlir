// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p fusion-select-schedule | filecheck %s

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @an_axis_past_the_end(%x: !t, %ids: !ascend.tensor<[8], i32>) -> !t {
  %y = fusion.buffer from %x : !t
  fusion.launch "k" {
    fusion.group [8, 4] [ordered, parallel] {
      %i = fusion.read %ids strides [1, 0] : !ascend.tensor<[8, 4], i32, ub>
      %a = fusion.gather %x[%i] strides [0, 1] #fusion.indexing<axis 0 extent 9 stride 4, of [8] at 0 [1, 0]> : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: fusion.gather reaches from byte 0 to 144 of a buffer of 128

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @an_index_too_many(%x: !t, %ids: !ascend.tensor<[8], i32>) -> !t {
  %y = fusion.buffer from %x : !t
  fusion.launch "k" {
    fusion.group [8, 4] [ordered, parallel] {
      %i = fusion.read %ids strides [1, 0] : !ascend.tensor<[8, 4], i32, ub>
      %a = fusion.gather %x[%i, %i] strides [0, 1] #fusion.indexing<axis 0 extent 8 stride 4, of [8] at 0 [1, 0]> : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: fusion.gather has 2 indices for 1 axes

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @positions_outside_the_indices(%x: !t, %ids: !ascend.tensor<[8], i32>) -> !t {
  %y = fusion.buffer from %x : !t
  fusion.launch "k" {
    fusion.group [8, 4] [ordered, parallel] {
      %i = fusion.read %ids strides [1, 0] : !ascend.tensor<[8, 4], i32, ub>
      %a = fusion.gather %x[%i] strides [0, 1] #fusion.indexing<axis 0 extent 8 stride 4, of [7] at 0 [1, 0]> : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: 0 [1, 0] does not walk a nest of [8, 4] within indices of [7]

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @a_method_of_merges(%x: !t, %ids: !ascend.tensor<[8], i32>) -> !t {
  %y = fusion.buffer from %x : !t
  fusion.launch "k" {
    fusion.group [8, 4] [ordered, parallel] {
      %i = fusion.read %ids strides [1, 0] : !ascend.tensor<[8, 4], i32, ub>
      %a = fusion.gather %x[%i] strides [0, 1] #fusion.indexing<axis 0 extent 8 stride 4, of [8] at 0 [1, 0]> by transpose : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: fusion.gather works by copy or gather, not by transpose

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @unordered_updates(%x: !t, %ids: !ascend.tensor<[8], i32>) -> !t {
  %y = fusion.buffer from %x : !t
  fusion.launch "k" {
    fusion.group [8, 4] [parallel, parallel] {
      %i = fusion.read %ids strides [1, 0] : !ascend.tensor<[8, 4], i32, ub>
      %a = fusion.read %x : !ub
      fusion.scatter add %a to %y[%i] strides [0, 1] #fusion.indexing<axis 0 extent 8 stride 4, of [8] at 0 [1, 0]>
    }
  }
  func.return %y : !t
}

// CHECK: a scatter has stride 0 on axis 0, so that must be ordered

// -----

!t = !ascend.tensor<[8, 4], f32>
!ub = !ascend.tensor<[8, 4], f32, ub>
func.func @two_axes_of_stride_zero(%x: !t, %ids: !ascend.tensor<[8], i32>) -> !t {
  %y = fusion.buffer from %x : !t
  fusion.launch "k" {
    fusion.group [8, 4] [ordered, parallel] {
      %i = fusion.read %ids strides [1, 0] : !ascend.tensor<[8, 4], i32, ub>
      %a = fusion.read %x : !ub
      fusion.scatter add %a to %y[%i] strides [0, 0] #fusion.indexing<axis 0 extent 8 stride 4, of [8] at 0 [1, 0]>
    }
  }
  func.return %y : !t
}

// CHECK: overlap itself along more than one axis of stride 0

// -----

!t = !ascend.tensor<[8, 4], i64>
!ub = !ascend.tensor<[8, 4], i64, ub>
func.func @no_atomic_add(%x: !t, %ids: !ascend.tensor<[8], i32>) -> !t {
  %y = fusion.buffer from %x : !t
  fusion.launch "k" {
    fusion.group [8, 4] [ordered, parallel] {
      %i = fusion.read %ids strides [1, 0] : !ascend.tensor<[8, 4], i32, ub>
      %a = fusion.read %x : !ub
      fusion.scatter add %a to %y[%i] strides [0, 1] #fusion.indexing<axis 0 extent 8 stride 4, of [8] at 0 [1, 0]> by copy
    }
  }
  func.return %y : !t
}

// CHECK: this scatter cannot work by copy: {{.*}}atomic add
