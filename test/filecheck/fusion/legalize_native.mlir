// RUN: xdsl-opt %s --split-input-file -p fusion-legalize | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p fusion-legalize | xdsl-opt --split-input-file -p fusion-legalize | filecheck %s

// A select reads the mask of a comparison, inverted or not, and the booleans are never made.
!t = !ascend.tensor<[64], f32>
!ub = !ascend.tensor<[64], f32, ub>
!out = !ascend.tensor<[64], f32>
builtin.module attributes {ascend.soc = "Ascend910B2"} {
  func.func @one_mask(%x: !t) -> !out {
    %y = fusion.buffer : !out
    fusion.launch "k" {
      fusion.group [64] [parallel] {
        %a = fusion.read %x : !ub
        %e = ascend.exp %a : !ub
        %c = ascend.compare lt %a, %e : !ub -> !ascend.tensor<[64], i1, ub>
        %n = ascend.not %c : !ascend.tensor<[64], i1, ub>
        %b = ascend.select %n, %a, %e : !ascend.tensor<[64], i1, ub>, !ub
        fusion.write %b to %y
      }
    }
    func.return %y : !out
  }
}

// CHECK-LABEL: @one_mask
// CHECK:       [[A:%.*]] = fusion.read %x
// CHECK-NEXT:  [[E:%.*]] = ascend.exp [[A]]
// CHECK-NEXT:  [[MASK:%.*]] = fusion.compare lt [[A]], [[E]]
// CHECK-NEXT:  [[B:%.*]] = fusion.select [[MASK]], [[E]], [[A]]
// CHECK-NEXT:  fusion.write [[B]]

// -----

// An unsigned result takes no negative number.
!t = !ascend.tensor<[64], f16>
!ub = !ascend.tensor<[64], f16, ub>
!out = !ascend.tensor<[64], ui8>
builtin.module attributes {ascend.soc = "Ascend910B2"} {
  func.func @to_unsigned(%x: !t) -> !out {
    %y = fusion.buffer : !out
    fusion.launch "k" {
      fusion.group [64] [parallel] {
        %a = fusion.read %x : !ub
        %b = ascend.cast %a {round = "floor"} : !ub -> !ascend.tensor<[64], ui8, ub>
        fusion.write %b to %y
      }
    }
    func.return %y : !out
  }
}

// CHECK-LABEL: @to_unsigned
// CHECK:       [[A:%.*]] = fusion.read %x
// CHECK-NEXT:  [[ZERO:%.*]] = fusion.fill 0.0
// CHECK-NEXT:  [[CLAMPED:%.*]] = ascend.max [[A]], [[ZERO]]
// CHECK-NEXT:  fusion.narrow [[CLAMPED]] {round = "floor"} : !ascend.tensor<[64], ui8, ub>

// -----

// A chip whose casts always saturate sign-extends first.
!t = !ascend.tensor<[64], i32>
!ub = !ascend.tensor<[64], i32, ub>
!out = !ascend.tensor<[64], i16>
builtin.module attributes {ascend.soc = "Ascend310B1"} {
  func.func @wrap(%x: !t) -> !out {
    %y = fusion.buffer : !out
    fusion.launch "k" {
      fusion.group [64] [parallel] {
        %a = fusion.read %x : !ub
        %b = ascend.cast %a : !ub -> !ascend.tensor<[64], i16, ub>
        fusion.write %b to %y
      }
    }
    func.return %y : !out
  }
}

// CHECK-LABEL: @wrap
// CHECK:       [[A:%.*]] = fusion.read %x
// CHECK-NEXT:  [[N:%.*]] = fusion.fill 16
// CHECK-NEXT:  [[HIGH:%.*]] = fusion.vector shl [[A]], [[N]]
// CHECK-NEXT:  [[LOW:%.*]] = fusion.vector shr [[HIGH]], [[N]]
// CHECK-NEXT:  fusion.narrow [[LOW]] : !ascend.tensor<[64], i16, ub>

// -----

// The chip's integer division is guarded against a divisor of 0.
!t = !ascend.tensor<[64], i64>
!ub = !ascend.tensor<[64], i64, ub>
!out = !ascend.tensor<[64], i64>
builtin.module attributes {ascend.soc = "Ascend950PR_9589"} {
  func.func @divide(%x: !t) -> !out {
    %y = fusion.buffer : !out
    fusion.launch "k" {
      fusion.group [64] [parallel] {
        %a = fusion.read %x : !ub
        %b = ascend.div %a, %a : !ub
        fusion.write %b to %y
      }
    }
    func.return %y : !out
  }
}

// CHECK-LABEL: @divide
// CHECK:       [[A:%.*]] = fusion.read %x
// CHECK-NEXT:  [[ZERO:%.*]] = fusion.fill 0
// CHECK-NEXT:  [[MASK:%.*]] = fusion.compare ne [[A]], [[ZERO]]
// CHECK-NEXT:  [[QUOTIENT:%.*]] = fusion.vector div [[A]], [[A]]
// CHECK-NEXT:  fusion.select [[MASK]], [[QUOTIENT]], [[ZERO]]
