// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion --print-op-generic | xdsl-opt --split-input-file | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-tiling | filecheck %s --check-prefix=KERNEL

// Heads are read where a projection left them, and the result is stored as its transpose.
!tokens = !ascend.tensor<[1, 40, 2, 16], f16>
!heads = !ascend.tensor<[1, 2, 40, 16], f16>
func.func @in_place(%x: !tokens) -> !tokens {
  %h = ascend.transpose %x perm [0, 2, 1, 3] : !tokens -> !heads
  %a = ascend.attention %h, %h, %h scale 0.25 {causal} : (!heads, !heads, !heads) -> !heads
  %y = ascend.transpose %a perm [0, 2, 1, 3] : !heads -> !tokens
  func.return %y : !tokens
}

// CHECK-LABEL: @in_place
// CHECK:       fusion.group on cube [1, 2, 40, 40] [parallel, parallel, parallel, reduction]
// CHECK-NEXT:    [[Q:%.*]] = fusion.read %x strides [1280, 16, 32, 1] :
// CHECK-NEXT:    [[K:%.*]] = fusion.read %x strides [1280, 16, 32, 1] :
// CHECK-NEXT:    [[V:%.*]] = fusion.read %x strides [1280, 16, 32, 1] :
// CHECK-NEXT:    [[A:%.*]] = ascend.attention [[Q]], [[K]], [[V]] scale
// CHECK-NEXT:    fusion.write [[A]] to {{%.*}} strides [1280, 16, 32, 1]
// CHECK-NOT:   fusion.launch

// KERNEL-LABEL: @in_place
// KERNEL:       tiling.launch "attention" mixed 1:2
// KERNEL:         tiling.mmad
// KERNEL:         tiling.fixpipe f32 -> f32 {{%.*}} to [[SCORES:%[a-z_0-9]+]]
// KERNEL:         tiling.copy_pad [[SCORES]]
// KERNEL:         tiling.compare le f32
// KERNEL:         tiling.vector exp f32
// KERNEL:         tiling.copy_pad {{%.*}} to [[WEIGHTS:%[a-z_0-9]+]]
// KERNEL:         tiling.load_nz f16 [[WEIGHTS]]
// KERNEL:         tiling.mmad

// -----

// A mask that is broadcast is read in place. A bias whose keys are not contiguous is copied first.
!t = !ascend.tensor<[1, 1, 8, 16], f16>
!row = !ascend.tensor<[1, 1, 1, 8], i1>
!mask = !ascend.tensor<[1, 1, 8, 8], i1>
!bias = !ascend.tensor<[1, 1, 8, 8], f32>
func.func @mask_and_bias(%x: !t, %row: !row, %turned: !bias) -> !t {
  %mask = ascend.broadcast %row : !row -> !mask
  %bias = ascend.transpose %turned perm [0, 1, 3, 2] : !bias -> !bias
  %y = ascend.attention %x, %x, %x mask(%mask : !mask) bias(%bias : !bias) scale 0.25 : (!t, !t, !t) -> !t
  func.return %y : !t
}

// CHECK-LABEL: @mask_and_bias
// CHECK:         fusion.read %turned
// CHECK-NEXT:    fusion.write {{%.*}} to [[COPY:%[a-z_0-9]+]]
// CHECK:       fusion.group on cube
// CHECK:         [[MASK:%.*]] = fusion.read %row strides [{{.*}}, 0, 1] :
// CHECK-NEXT:    [[BIAS:%.*]] = fusion.read [[COPY]] :
// CHECK-NEXT:    ascend.attention {{.*}} mask([[MASK]] : {{.*}}) bias([[BIAS]] :

// -----

// A chip with one kind of core multiplies twice, with a softmax between.
!t = !ascend.tensor<[1, 1, 16, 16], f16>
builtin.module attributes {ascend.soc = "Ascend310P3"} {
  func.func @unfused(%x: !t) -> !t {
    %y = ascend.attention %x, %x, %x scale 0.25 : (!t, !t, !t) -> !t
    func.return %y : !t
  }
}

// CHECK-LABEL: @unfused
// CHECK:         ascend.matmul
// CHECK:         ascend.exp
// CHECK:         ascend.matmul
