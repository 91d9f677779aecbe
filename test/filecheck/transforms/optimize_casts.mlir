// Which concats are candidates, and what the rewrite does to one.
// RUN: xdsl-opt %s -p 'ascend-optimize-casts{remarks=true}' 2> %t | filecheck %s --check-prefixes CHECK,EXACT
// RUN: filecheck %s --check-prefix REMARK < %t
// RUN: xdsl-opt %s -p 'ascend-optimize-casts{allow-lossy=true remarks=true}' 2> %t | filecheck %s --check-prefixes CHECK,LOSSY
// RUN: filecheck %s --check-prefix LOSSY-REMARK < %t

// The default chip joins by transposes. Arguments in ub stand for computed tensors.
!f32 = !ascend.tensor<[8, 3], f32, ub>
!f16 = !ascend.tensor<[8, 3], f16, ub>
!i32 = !ascend.tensor<[8, 3], i32, ub>
!f32x2 = !ascend.tensor<[8, 6], f32, ub>
!f16x2 = !ascend.tensor<[8, 6], f16, ub>
!i32x2 = !ascend.tensor<[8, 6], i32, ub>

// CHECK-LABEL: @not_candidates
// CHECK-NOT: ascend.cast %a{{[ ]}}
// CHECK-NOT: ascend.cast %x
// REMARK-NOT: remark
func.func @not_candidates(%a: !f32, %x: !ascend.tensor<[3], f32>) {
  %twice = ascend.concat %a, %a dim 1 : (!f32, !f32) -> !f32x2
  %0 = ascend.cast %twice : !f32x2 -> !f16x2
  %1 = ascend.neg %twice : !f32x2
  %apart = ascend.concat %a, %a dim 1 : (!f32, !f32) -> !f32x2
  %2 = ascend.cast %apart {subgraph = 0 : i64} : !f32x2 -> !f16x2
  %fixed = ascend.concat %a, %a dim 1 {dont_touch} : (!f32, !f32) -> !f32x2
  %3 = ascend.cast %fixed : !f32x2 -> !f16x2
  %before_fixed = ascend.concat %a, %a dim 1 : (!f32, !f32) -> !f32x2
  %4 = ascend.cast %before_fixed {dont_touch} : !f32x2 -> !f16x2
  %private = ascend.concat %a dim 1 {no_reuse_inputs} : (!f32) -> !f32
  %5 = ascend.cast %private : !f32 -> !f16
  %in_gm = ascend.concat %x dim 0 : (!ascend.tensor<[3], f32>) -> !ascend.tensor<[3], f32>
  %6 = ascend.cast %in_gm : !ascend.tensor<[3], f32> -> !ascend.tensor<[3], f16>
  func.return
}

// Each distinct input gets one cast, with the attributes of the one that goes.
// CHECK-LABEL: @narrower
// CHECK-NEXT: %0 = ascend.cast %a {subgraph = 1 : i64, round = "floor", saturate} :
// CHECK-NEXT: %1 = ascend.cast %b {subgraph = 1 : i64, round = "floor", saturate} :
// CHECK-NEXT: %c = ascend.concat %0, %1, %0 dim 1 {{.*}} -> !ascend.tensor<[8, 16], f16, ub, valid [8, 9], origin [4, 0]>
// CHECK-NEXT: ascend.view %c from [4, 1]
func.func @narrower(%a: !f32, %b: !f32) {
  // REMARK: optimize_casts.mlir:45:3:
  // REMARK-SAME: remark: [ascend-optimize-casts] now joins in f16: f16 is narrower than f32; casts: 2 new, 0 cancelled
  %c = ascend.concat %a, %b, %a dim 1 {subgraph = 1 : i64} : (!f32, !f32, !f32) -> !ascend.tensor<[8, 9], f32, ub>
  %h = ascend.cast %c {round = "floor", saturate, subgraph = 1 : i64}
      : !ascend.tensor<[8, 9], f32, ub> -> !ascend.tensor<[8, 16], f16, ub, valid [8, 9], origin [4, 0]>
  %v = ascend.view %h from [4, 1] : !ascend.tensor<[8, 16], f16, ub, valid [8, 9], origin [4, 0]> -> !f16
  func.return
}

// CHECK-LABEL: @as_wide
// CHECK-NEXT: ascend.concat %a, %a
// CHECK-NEXT: ascend.cast %c
// REMARK-NEXT: left in f32: i32 is not narrower than f32, and a transpose's cost grows with the bytes
func.func @as_wide(%a: !f32) -> !i32x2 {
  %c = ascend.concat %a, %a dim 1 : (!f32, !f32) -> !f32x2
  %i = ascend.cast %c : !f32x2 -> !i32x2
  func.return %i : !i32x2
}

// CHECK-LABEL: @reverse_cast_cancels
// CHECK-NEXT: %0 = ascend.cast %b
// CHECK-NEXT: %c = ascend.concat %a, %0
// CHECK-NEXT: func.return %c
// REMARK-NEXT: casts: 1 new, 1 cancelled
func.func @reverse_cast_cancels(%a: !f16, %b: !f32) -> !f16x2 {
  %wide = ascend.cast %a : !f16 -> !f32
  %c = ascend.concat %wide, %b dim 1 : (!f32, !f32) -> !f32x2
  %h = ascend.cast %c : !f32x2 -> !f16x2
  func.return %h : !f16x2
}

// CANN used to delete a reverse cast that had other readers.
// CHECK-LABEL: @reverse_cast_stays
// CHECK-NEXT: %read = ascend.cast %a
// CHECK-NEXT: %fixed = ascend.cast %b {dont_touch}
// CHECK-NEXT: %c = ascend.concat %a, %b
// CHECK-NEXT: func.return %c, %read
// REMARK-NEXT: casts: 0 new, 2 cancelled
func.func @reverse_cast_stays(%a: !f16, %b: !f16) -> (!f16x2, !f32) {
  %read = ascend.cast %a : !f16 -> !f32
  %fixed = ascend.cast %b {dont_touch} : !f16 -> !f32
  %c = ascend.concat %read, %fixed dim 1 : (!f32, !f32) -> !f32x2
  %h = ascend.cast %c : !f32x2 -> !f16x2
  func.return %h, %read : !f16x2, !f32
}

// CANN cancels every reverse cast. This one drops fractions.
// CHECK-LABEL: @through_an_integer
// EXACT-NEXT: %whole = ascend.cast %a
// EXACT-NEXT: %0 = ascend.cast %whole
// EXACT-NEXT: ascend.concat %0, %0
// LOSSY-NEXT: ascend.concat %a, %a
// REMARK-NEXT: casts: 1 new, 0 cancelled
// LOSSY-REMARK: casts: 0 new, 1 cancelled, 1 of them changing values (allow-lossy)
func.func @through_an_integer(%a: !f16) -> !f16x2 {
  %whole = ascend.cast %a : !f16 -> !i32
  %c = ascend.concat %whole, %whole dim 1 : (!i32, !i32) -> !i32x2
  %h = ascend.cast %c : !i32x2 -> !f16x2
  func.return %h : !f16x2
}

// CHECK-LABEL: @saturate_clamps_infinity
// EXACT-NEXT: %wide = ascend.cast %a
// EXACT-NEXT: %0 = ascend.cast %wide {saturate}
// EXACT-NEXT: ascend.concat %0, %0
// LOSSY-NEXT: ascend.concat %a, %a
// REMARK-NEXT: casts: 1 new, 0 cancelled
func.func @saturate_clamps_infinity(%a: !f16) -> !f16x2 {
  %wide = ascend.cast %a : !f16 -> !f32
  %c = ascend.concat %wide, %wide dim 1 : (!f32, !f32) -> !f32x2
  %h = ascend.cast %c {saturate} : !f32x2 -> !f16x2
  func.return %h : !f16x2
}

// The inner concat has had its turn by the time that a cast follows it.
// CHECK-LABEL: @program_order
// CHECK-NEXT: %inner = ascend.concat %a, %a
// CHECK-NEXT: %0 = ascend.cast %inner
// CHECK-NEXT: %outer = ascend.concat %0
// REMARK-NEXT: casts: 1 new, 0 cancelled
// REMARK-NOT: remark
func.func @program_order(%a: !f32) -> !f16x2 {
  %inner = ascend.concat %a, %a dim 1 : (!f32, !f32) -> !f32x2
  %outer = ascend.concat %inner dim 0 : (!f32x2) -> !f32x2
  %h = ascend.cast %outer : !f32x2 -> !f16x2
  func.return %h : !f16x2
}
