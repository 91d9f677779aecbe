// RUN: xdsl-opt %s --split-input-file -p fusion-legalize | filecheck %s

// An op that is one instruction stays.
!t = !ascend.tensor<[64], f32>
!ub = !ascend.tensor<[64], f32, ub>
func.func @native(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !ub
      %b = ascend.exp %a : !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @native
// CHECK:       [[A:%.*]] = fusion.read %x
// CHECK-NEXT:  [[B:%.*]] = ascend.exp [[A]]
// CHECK-NEXT:  fusion.write [[B]]

// -----

// A type that the chip cannot compute in is widened, and a constant with it. Two ops share the widened operand.
!t = !ascend.tensor<[64], bf16>
!ub = !ascend.tensor<[64], bf16, ub>
func.func @widened(%x: !t) -> (!t, !t) {
  %y = fusion.buffer : !t
  %z = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !ub
      %half = fusion.fill 0.5 : !ub
      %b = ascend.mul %a, %half : !ub
      %c = ascend.exp %a : !ub
      fusion.write %b to %y
      fusion.write %c to %z
    }
  }
  func.return %y, %z : !t, !t
}

// CHECK-LABEL: @widened
// CHECK:       [[A:%.*]] = fusion.read %x
// CHECK-NEXT:  [[WIDE:%.*]] = ascend.cast [[A]] : {{.*}} -> !ascend.tensor<[64], f32, ub>
// CHECK-NEXT:  [[HALF:%.*]] = fusion.fill 0.5 : !ascend.tensor<[64], f32, ub>
// CHECK-NEXT:  [[PRODUCT:%.*]] = ascend.mul [[WIDE]], [[HALF]]
// CHECK-NEXT:  [[B:%.*]] = ascend.cast [[PRODUCT]] : {{.*}} -> !ascend.tensor<[64], bf16, ub>
// CHECK-NEXT:  ascend.exp [[WIDE]]
// CHECK:       fusion.write [[B]] to %y

// -----

// A cast that the chip lacks takes steps that lose nothing.
!t = !ascend.tensor<[64], f32>
!ub = !ascend.tensor<[64], f32, ub>
!bytes = !ascend.tensor<[64], i8, ub>
func.func @cast_in_steps(%x: !ascend.tensor<[64], i8>) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !bytes
      %b = ascend.cast %a : !bytes -> !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @cast_in_steps
// CHECK:       [[A:%.*]] = fusion.read %x
// CHECK-NEXT:  [[HALF:%.*]] = ascend.cast [[A]] : {{.*}} -> !ascend.tensor<[64], f16, ub>
// CHECK-NEXT:  [[B:%.*]] = ascend.cast [[HALF]] : {{.*}} -> !ascend.tensor<[64], f32, ub>
// CHECK-NEXT:  fusion.write [[B]]

// -----

// Some ops are cheaper on the bits.
!t = !ascend.tensor<[64], bf16>
!ub = !ascend.tensor<[64], bf16, ub>
func.func @on_the_bits(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.read %x : !ub
      %b = ascend.abs %a : !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @on_the_bits
// CHECK:       [[BITS:%.*]] = ascend.bitcast %{{.*}} -> !ascend.tensor<[64], i16, ub>
// CHECK-NEXT:  [[MASK:%.*]] = fusion.fill 32767
// CHECK-NEXT:  [[CLEARED:%.*]] = ascend.and [[BITS]], [[MASK]]
// CHECK-NEXT:  [[B:%.*]] = ascend.bitcast [[CLEARED]]
// CHECK-NEXT:  fusion.write [[B]]

// -----

// An op on nothing but fills is folded.
!t = !ascend.tensor<[64], f32>
!ub = !ascend.tensor<[64], f32, ub>
func.func @folded() -> !t {
  %y = fusion.buffer : !t
  fusion.launch "k" {
    fusion.group [64] [parallel] {
      %a = fusion.fill 3.0 : !ub
      %b = ascend.mul %a, %a : !ub
      fusion.write %b to %y
    }
  }
  func.return %y : !t
}

// CHECK-LABEL: @folded
// CHECK:       fusion.group
// CHECK-NEXT:  [[NINE:%.*]] = fusion.fill 9.0
// CHECK-NEXT:  fusion.write [[NINE]]
