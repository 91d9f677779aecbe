// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p 'convert-ascend-to-fusion{remarks=true}' -o %t 2>&1 | filecheck %s --check-prefix REMARK

// Layout ops become the strides of a read.
!x = !ascend.tensor<[64, 100], f32>
!v = !ascend.tensor<[64, 32], f32>
!y = !ascend.tensor<[32, 64], f32>
func.func @views(%x: !x) -> !y {
  %v = ascend.view %x from [0, 70] step [1, -2] : !x -> !v
  %t = ascend.transpose %v perm [1, 0] : !v -> !y
  %y = ascend.relu %t : !y
  func.return %y : !y
}

// CHECK-LABEL: @views
// CHECK-NEXT:  [[Y:%.*]] = fusion.buffer
// CHECK-NEXT:  fusion.launch "relu_view_transpose" {
// CHECK-NEXT:  fusion.group [32, 64] [parallel, parallel] {
// CHECK-NEXT:  [[A:%.*]] = fusion.read %x offset 70 strides [-2, 100]
// CHECK-NEXT:  [[B:%.*]] = ascend.relu [[A]]
// CHECK-NEXT:  fusion.write [[B]] to [[Y]] strides [64, 1]
// CHECK:       func.return [[Y]]
// REMARK:      launch "relu_view_transpose" ends here: the function returns this value

// -----

// Short members are merged in UB. A constant becomes a fill.
!x = !ascend.tensor<[500, 3], f32>
!y = !ascend.tensor<[500, 6], f32>
func.func @short_members(%x: !x) -> !y {
  %zeros = ascend.constant dense<0.0> : !x
  %y = ascend.concat %x, %zeros dim 1 : (!x, !x) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @short_members
// CHECK:       fusion.group [500, 6] [parallel, whole] {
// CHECK-NEXT:  [[A:%.*]] = fusion.read %x strides [3, 1] : !ascend.tensor<[500, 3], f32, ub>
// CHECK-NEXT:  [[ZEROS:%.*]] = fusion.fill 0.0 : !ascend.tensor<[500, 3], f32, ub>
// CHECK-NEXT:  [[C:%.*]] = fusion.merge [[A]], [[ZEROS]] from axis 1 at [0, 3]
// CHECK-NEXT:  fusion.write [[C]]

// -----

// Each long member is a group that writes straight to its place.
!x = !ascend.tensor<[50, 3000], f32>
!y = !ascend.tensor<[50, 6000], f32>
func.func @long_members(%a: !x, %b: !x) -> !y {
  %r = ascend.relu %b : !x
  %y = ascend.concat %a, %r dim 1 : (!x, !x) -> !y
  func.return %y : !y
}

// CHECK-LABEL: @long_members
// CHECK:       fusion.group [50, 3000] [parallel, parallel] {
// CHECK-NEXT:  [[A:%.*]] = fusion.read %a strides [3000, 1]
// CHECK-NEXT:  fusion.write [[A]] to [[Y:%.*]] strides [6000, 1]
// CHECK-NEXT:  }
// CHECK-NEXT:  fusion.group [50, 3000] [parallel, parallel] {
// CHECK:       fusion.write %{{.*}} to [[Y]] offset 3000 strides [6000, 1]

// -----

// Loads and copies that were placed by hand are there, with their names. They let the parts lie back to back.
!x = !ascend.tensor<[500, 3], f32>
!ub = !ascend.tensor<[500, 3], f32, ub>
!both = !ascend.tensor<[500, 6], f32, ub>
func.func @placed(%x: !x) -> !ascend.tensor<[500, 6], f32> {
  %first = ascend.load %x {dont_touch} : !x -> !ub
  %second = ascend.load %x {dont_touch} : !x -> !ub
  %copy = ascend.ub2ub %second : !ub
  %c = ascend.concat %first, %copy dim 1 {no_reuse_inputs} : (!ub, !ub) -> !both
  %y = ascend.store %c : !both -> !ascend.tensor<[500, 6], f32>
  func.return %y : !ascend.tensor<[500, 6], f32>
}

// CHECK-LABEL: @placed
// CHECK:       %first = fusion.read %x strides [3, 1] {dont_touch}
// CHECK-NEXT:  %second = fusion.read %x strides [3, 1] {dont_touch}
// CHECK-NEXT:  [[COPY:%.*]] = ascend.ub2ub %second
// CHECK-NEXT:  fusion.merge %first, [[COPY]] from axis 1 at [0, 3] adjacent :

// -----

// Subgraphs never share a launch, and each launch is named for what it computes.
!t = !ascend.tensor<[8], f16>
func.func @subgraphs(%x: !t) -> !t {
  %a = ascend.exp %x {subgraph = 1 : i64} : !t
  %b = ascend.abs %a {subgraph = 2 : i64} : !t
  func.return %b : !t
}

// CHECK-LABEL: @subgraphs
// CHECK:       fusion.launch "exp" {
// CHECK:       fusion.write %{{.*}} to [[BETWEEN:%\w+]]
// CHECK:       fusion.launch "abs" {
// CHECK:       fusion.read [[BETWEEN]]
// REMARK:      launch "exp" ends here: the ascend.abs at {{.*}} that reads this value is in another subgraph

// -----

// An order that no few loop nests express goes through workspace.
!a = !ascend.tensor<[101, 97], f16>
!b = !ascend.tensor<[97, 101], f16>
func.func @not_affine(%x: !a) -> !b {
  %t = ascend.transpose %x perm [1, 0] : !a -> !b
  %r = ascend.reshape %t : !b -> !a
  %y = ascend.transpose %r perm [1, 0] : !a -> !b
  func.return %y : !b
}

// CHECK-LABEL: @not_affine
// CHECK:       [[A:%.*]] = fusion.read %x strides [1, 97]
// CHECK-NEXT:  fusion.write [[A]] to [[BETWEEN:%\w+]]
// CHECK:       fusion.launch
// CHECK:       fusion.read [[BETWEEN]] strides [1, 97]
// REMARK:      ends here: a value on the way here goes through gm, as no few loop nests can express

// -----

// A scatter writes into a copy of its base, in a later launch.
!x = !ascend.tensor<[100], f32>
!base = !ascend.tensor<[400], f32>
func.func @scatter(%x: !x, %base: !base) -> !base {
  %y = ascend.as_strided_scatter %x into %base offset 7 strides [3] : (!x, !base) -> !base
  func.return %y : !base
}

// CHECK-LABEL: @scatter
// CHECK:       [[BASE:%.*]] = fusion.read %base strides [1]
// CHECK-NEXT:  fusion.write [[BASE]] to [[Y:%\w+]] strides [1]
// CHECK:       fusion.launch
// CHECK:       fusion.write %{{.*}} to [[Y]] offset 7 strides [3]

// -----

// Many short runs are joined with the base's elements between them, and stored densely.
!x = !ascend.tensor<[1000], f32>
!base = !ascend.tensor<[3000], f32>
func.func @scatter_of_short_runs(%x: !x, %base: !base) -> !base {
  %y = ascend.as_strided_scatter %x into %base offset 2 strides [3] : (!x, !base) -> !base
  func.return %y : !base
}

// CHECK-LABEL: @scatter_of_short_runs
// CHECK:       [[GAPS:%.*]] = fusion.read %base strides [3, 1]
// CHECK-NEXT:  [[X:%.*]] = fusion.read %x strides [1
// CHECK-NEXT:  [[ROWS:%.*]] = fusion.merge [[GAPS]], [[X]] from axis 1
// CHECK-NEXT:  fusion.write [[ROWS]] to %{{.*}} strides [3, 1]
// CHECK-NOT:   fusion.launch
// CHECK:       func.return

// -----

// What the vector unit cannot compute goes to the AI CPU.
!t = !ascend.tensor<[8], f64>
func.func @aicpu(%x: !t) -> !t {
  %y = ascend.exp %x : !t
  func.return %y : !t
}

// CHECK-LABEL: @aicpu
// CHECK:       fusion.group on aicpu {
// CHECK-NEXT:  [[A:%.*]] = fusion.read %x : !ascend.tensor<[8], f64>
// CHECK-NEXT:  [[B:%.*]] = ascend.exp [[A]]
// CHECK-NEXT:  fusion.write [[B]] to %y
// REMARK:      launch "exp" ends here: ascend.exp runs on the AI CPU

// -----

// 4-bit values are unpacked, moved and packed.
!t = !ascend.tensor<[64], f4E2M1FN>
builtin.module attributes {ascend.soc = "Ascend950PR_9589"} {
  func.func @four_bits(%x: !t) -> !t {
    %y = ascend.view %x from [63] step [-1] : !t -> !t
    func.return %y : !t
  }
}

// CHECK-LABEL: @four_bits
// CHECK:       [[PAIRS:%.*]] = fusion.unpack f4E2M1FN
// CHECK-NEXT:  fusion.write [[PAIRS]] to [[UNPACKED:%\w+]]
// CHECK:       fusion.read [[UNPACKED]] offset 63 strides [-1] : !ascend.tensor<[64], bf16, ub>
// CHECK:       fusion.pack f4E2M1FN

// -----

// A merge that would not fit in UB falls back to a group for each member. Those are then rolled.
!x = !ascend.tensor<[8000, 543], i8>
!y = !ascend.tensor<[8000, 2172], i8>
builtin.module attributes {ascend.soc = "Ascend910A"} {
  func.func @fallback(%a: !x, %b: !x, %c: !x, %d: !x) -> !y {
    %y = ascend.concat %a, %b, %c, %d dim 1 : (!x, !x, !x, !x) -> !y
    func.return %y : !y
  }
}

// CHECK-LABEL: @fallback
// CHECK:       fusion.group [8000, 543] [parallel, parallel] instances 4 {
// CHECK-NOT:   fusion.merge
// REMARK:      this value is fused less boldly than it could be: the smallest tile of this group needs {{.*}} bytes of UB

// -----

// Calls are inlined first.
!t = !ascend.tensor<[8], f16>
func.func private @helper(%x: !t) -> !t {
  %y = ascend.exp %x : !t
  func.return %y : !t
}
func.func @calls(%x: !t) -> !t {
  %a = func.call @helper(%x) : (!t) -> !t
  %b = func.call @helper(%a) : (!t) -> !t
  func.return %b : !t
}

// CHECK-LABEL: @calls
// CHECK:       [[A:%.*]] = ascend.exp
// CHECK-NEXT:  ascend.exp [[A]]
