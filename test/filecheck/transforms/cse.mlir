// RUN: xdsl-opt %s -p 'ascend-cse{remarks=true}' 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix REMARK < %t

// Each "test.op" keeps its operands alive, and shows which values are left.
!gm = !ascend.tensor<[16, 16], f16>
!ub = !ascend.tensor<[16, 16], f16, ub>
!half = !ascend.tensor<[8, 16], f16, ub>

// CHECK-LABEL: @chains_collapse
// CHECK-NEXT: %a = ascend.load %x
// CHECK-NEXT: %c = ascend.neg %a
// CHECK-NEXT: "test.op"(%c, %c)
func.func @chains_collapse(%x: !gm) {
  %a = ascend.load %x : !gm -> !ub
  // REMARK: cse.mlir:16:3: remark: [ascend-cse] ascend.load merged into its duplicate at {{.*}}cse.mlir:14:3
  %b = ascend.load %x : !gm -> !ub
  %c = ascend.neg %a : !ub
  %d = ascend.neg %b : !ub
  "test.op"(%c, %d) : (!ub, !ub) -> ()
  func.return
}

// CHECK-LABEL: @operands_and_attributes
// CHECK: "test.op"(%a, %swapped, %zero, %zero, %tagged, %tagged, %same_hash)
func.func @operands_and_attributes(%x: !gm, %y: !gm) {
  %a = ascend.add %x, %y : !gm
  %swapped = ascend.add %y, %x : !gm
  %zero = ascend.add %x, %y {subgraph = 0 : i64} : !gm
  %zero_again = ascend.add %x, %y {subgraph = 0 : i64} : !gm
  %tagged = ascend.add %x, %y {p = -1 : i64, q} : !gm
  %reordered = ascend.add %x, %y {q, p = -1 : i64} : !gm
  %same_hash = ascend.add %x, %y {p = -2 : i64, q} : !gm
  "test.op"(%a, %swapped, %zero, %zero_again, %tagged, %reordered, %same_hash) : (!gm, !gm, !gm, !gm, !gm, !gm, !gm) -> ()
  func.return
}

!f = !ascend.tensor<[2], f32>

// CHECK-LABEL: @floats_compare_by_bits
func.func @floats_compare_by_bits(%x: !f) {
  %zero = ascend.constant dense<0.0> : !f
  %minus_zero = ascend.constant dense<-0.0> : !f
  %as_list = ascend.constant dense<[0.0, 0.0]> : !f
  %as_bytes = "ascend.constant"() <{value = #ascend.bits<"0x0000000000000000">}> : () -> !f
  // CHECK: "test.op"(%zero, %minus_zero, %zero, %zero)
  "test.op"(%zero, %minus_zero, %as_list, %as_bytes) : (!f, !f, !f, !f) -> ()
  %nan = ascend.constant dense<"0x0000C07F"> : !f
  %same_nan = ascend.constant dense<0x7FC00000> : !f
  %other_nan = ascend.constant dense<"0x0100C07F"> : !f
  // CHECK: "test.op"(%nan, %nan, %other_nan)
  "test.op"(%nan, %same_nan, %other_nan) : (!f, !f, !f) -> ()
  %plus = ascend.neg %x {bias = 0.0 : f32} : !f
  %minus = ascend.neg %x {bias = -0.0 : f32} : !f
  // CHECK: "test.op"(%plus, %minus)
  "test.op"(%plus, %minus) : (!f, !f) -> ()
  func.return
}

// PyPTO compares floats to six decimals.
// CHECK-LABEL: @seventh_decimal
// CHECK: "test.op"(%a, %b, %c, %d)
func.func @seventh_decimal(%x: !f) {
  %a = ascend.constant dense<1.0e-7> : !f
  %b = ascend.constant dense<2.0e-7> : !f
  %c = ascend.neg %x {bias = 1.0e-7 : f32} : !f
  %d = ascend.neg %x {bias = 2.0e-7 : f32} : !f
  "test.op"(%a, %b, %c, %d) : (!f, !f, !f, !f) -> ()
  func.return
}

!wide = !ascend.tensor<[16, 16], f16, ub, valid [1, 16]>
!tall = !ascend.tensor<[16, 16], f16, ub, valid [11, 6]>

// PyPTO runs the digits of a valid shape together.
// CHECK-LABEL: @valid_shapes
// CHECK: "test.op"(%a, %b, %a)
func.func @valid_shapes(%x: !gm) {
  %a = ascend.copy_in %x from [0, 0] : !gm -> !wide
  %b = ascend.copy_in %x from [0, 0] : !gm -> !tall
  %c = ascend.copy_in %x from [0, 0] : !gm -> !wide
  "test.op"(%a, %b, %c) : (!wide, !tall, !wide) -> ()
  func.return
}

// PyPTO confuses the results of one op.
// CHECK-LABEL: @results_by_position
// CHECK-NEXT: %a, %b = ascend.split
// CHECK-NEXT: "test.op"(%a, %b, %b, %a)
func.func @results_by_position(%x: !ub) {
  %a, %b = ascend.split %x dim 0 : (!ub) -> (!half, !half)
  %c, %d = ascend.split %x dim 0 : (!ub) -> (!half, !half)
  "test.op"(%a, %b, %d, %c) : (!half, !half, !half, !half) -> ()
  func.return
}

// PyPTO deletes an op once any one of its results merges.
// CHECK-LABEL: @all_results_or_none
// CHECK: "test.op"(%a, %c)
// CHECK-NEXT: func.return %d
// REMARK: ascend.split kept beside its duplicate at {{.*}}: the function returns it, and each output needs its own buffer
func.func @all_results_or_none(%x: !ub) -> !half {
  %a, %b = ascend.split %x dim 0 : (!ub) -> (!half, !half)
  %c, %d = ascend.split %x dim 0 : (!ub) -> (!half, !half)
  "test.op"(%a, %c) : (!half, !half) -> ()
  func.return %d : !half
}

// CHECK-LABEL: @returned_may_survive
// CHECK: "test.op"(%also_read, %also_read)
// CHECK-NEXT: func.return %only_returned, %also_read
// REMARK-NEXT: ascend.neg kept beside its duplicate at {{.*}}: that one cannot be the survivor (it is only returned)
// REMARK-NEXT: ascend.neg merged
func.func @returned_may_survive(%x: !gm) -> (!gm, !gm) {
  %only_returned = ascend.neg %x : !gm
  %also_read = ascend.neg %x : !gm
  %later = ascend.neg %x : !gm
  "test.op"(%also_read, %later) : (!gm, !gm) -> ()
  func.return %only_returned, %also_read : !gm, !gm
}

!l1 = !ascend.tensor<[16, 16], f16, l1>
!l0a = !ascend.tensor<[16, 16], f16, l0a>

// CHECK-LABEL: @never_merged
func.func @never_merged(%x: !ub) {
  %view = ascend.view %x from [0, 0] : !ub -> !half
  // REMARK-NEXT: ascend.view kept beside its duplicate at {{.*}}: views never merge
  %view_again = ascend.view %x from [0, 0] : !ub -> !half
  // CHECK: "test.op"(%view, %view_again)
  "test.op"(%view, %view_again) : (!half, !half) -> ()
  %in = ascend.move %x from [0, 0] : !ub -> !l1
  // REMARK-NEXT: ascend.move merged
  %in_again = ascend.move %x from [0, 0] : !ub -> !l1
  %out = ascend.move %in from [0, 0] : !l1 -> !l0a
  // CHECK: %out_again = ascend.move %in from
  // REMARK-NEXT: ascend.move kept beside its duplicate at {{.*}}: moves out of l1 never merge
  %out_again = ascend.move %in_again from [0, 0] : !l1 -> !l0a
  // CHECK-NEXT: "test.op"(%out, %out_again)
  "test.op"(%out, %out_again) : (!l0a, !l0a) -> ()
  %copy = ascend.ub2ub %x : !ub
  // REMARK-NEXT: ascend.ub2ub kept beside its duplicate at {{.*}}: each ub2ub keeps a buffer of its own
  %copy_again = ascend.ub2ub %x : !ub
  %plain = ascend.neg %x : !ub
  // REMARK-NEXT: ascend.neg kept beside its duplicate at {{.*}}: it is dont_touch
  %fixed = ascend.neg %x {dont_touch} : !ub
  // CHECK: "test.op"(%copy, %copy_again, %plain, %fixed)
  "test.op"(%copy, %copy_again, %plain, %fixed) : (!ub, !ub, !ub, !ub) -> ()
  func.return
}

// CHECK-LABEL: @private_inputs_stay_distinct
// CHECK: ascend.concat %a, %c dim 0
// REMARK-NEXT: ascend.neg merged
// REMARK-NEXT: ascend.neg kept beside its duplicate at {{.*}}: the no_reuse_inputs concat at {{.*}} would hold one value twice
func.func @private_inputs_stay_distinct(%x: !half) -> !ub {
  %a = ascend.neg %x : !half
  %b = ascend.neg %x : !half
  %c = ascend.neg %x : !half
  %joined = ascend.concat %b, %c dim 0 {no_reuse_inputs} : (!half, !half) -> !ub
  func.return %joined : !ub
}

!at_8 = !ascend.tensor<[16, 16], f16, ub, origin [8, 0]>
!at_n = !ascend.tensor<[16, 16], f16, ub, origin [n, 0]>

// PyPTO rebases neither symbolic offsets nor moves.
// CHECK-LABEL: @readers_follow_the_origin
// CHECK-NEXT: %a = ascend.load
// CHECK-NEXT: %view = ascend.view %a from [k + 8, 0]
// CHECK-NEXT: %move = ascend.move %a from [8, 0]
// CHECK-NEXT: "test.op"
// REMARK-NEXT: ascend.load merged into its duplicate at {{.*}}; its readers move from origin [n, 0] to [8, 0]
func.func @readers_follow_the_origin(%x: !gm) {
  %a = ascend.load %x : !gm -> !at_8
  %b = ascend.load %x : !gm -> !at_n
  %view = ascend.view %b from [n + k, 0] : !at_n -> !half
  %move = ascend.move %b from [n, 0] : !at_n -> !l1
  "test.op"(%view, %move) : (!half, !l1) -> ()
  func.return
}

// CHECK-LABEL: @readers_that_cannot_follow
func.func @readers_that_cannot_follow(%x: !gm) {
  %a = ascend.load %x : !gm -> !at_8
  // REMARK-NEXT: the ascend.neg at {{.*}} cannot follow it from origin [0, 0] to [8, 0]
  %b = ascend.load %x : !gm -> !ub
  // REMARK-NEXT: the dont_touch ascend.view at {{.*}} cannot follow it from origin [n, 0] to [8, 0]
  %c = ascend.load %x : !gm -> !at_n
  // REMARK-NEXT: ascend.load merged
  %d = ascend.load %x : !gm -> !at_8
  // CHECK: ascend.neg %b
  %neg = ascend.neg %b {dont_touch} : !ub
  // CHECK-NEXT: ascend.view %c from [n, 0]
  %would_move = ascend.view %c from [n, 0] {dont_touch} : !at_n -> !half
  // CHECK-NEXT: ascend.view %a from [8, 0]
  %would_stay = ascend.view %d from [8, 0] {dont_touch} : !at_8 -> !half
  func.return
}

// PyPTO compares these offsets absolutely.
// CHECK-LABEL: @assembles_are_sets
// CHECK-NEXT: %a = ascend.assemble
// CHECK-NEXT: %swapped = ascend.assemble
// CHECK-NEXT: %view = ascend.view %a from [1, 0]
// CHECK-NEXT: "test.op"(%a, %view, %swapped)
func.func @assembles_are_sets(%x: !half, %y: !half) {
  %a = ascend.assemble %x, %y at [[0, 0], [8, 0]] : (!half, !half) -> !ub
  %shifted = ascend.assemble %y, %x at [[16, 0], [8, 0]] : (!half, !half) -> !at_8
  %swapped = ascend.assemble %y, %x at [[0, 0], [8, 0]] : (!half, !half) -> !ub
  %view = ascend.view %shifted from [9, 0] : !at_8 -> !half
  "test.op"(%a, %view, %swapped) : (!ub, !half, !ub) -> ()
  func.return
}

// In PyPTO an unused first op blocks later merges, and the pieces of an assemble stay apart.
// CHECK-LABEL: @unused_survivor
// CHECK-NEXT: %unused = ascend.neg
// CHECK-NEXT: ascend.assemble %unused, %unused
func.func @unused_survivor(%x: !half) -> !ub {
  %unused = ascend.neg %x : !half
  %a = ascend.neg %x : !half
  %b = ascend.neg %x : !half
  %whole = ascend.assemble %a, %b at [[0, 0], [8, 0]] : (!half, !half) -> !ub
  func.return %whole : !ub
}

// CHECK-LABEL: @dead_ops
// CHECK-NEXT: %a = ascend.load
// CHECK-NEXT: %kept = ascend.store %a {dont_touch}
// CHECK-NEXT: func.return
// REMARK: ascend.ub2ub removed: no result depends on it
// REMARK-NEXT: ascend.store removed
func.func @dead_ops(%x: !gm) {
  %a = ascend.load %x : !gm -> !ub
  %kept = ascend.store %a {dont_touch} : !ub -> !gm
  %b = ascend.ub2ub %a : !ub
  %dead = ascend.store %b : !ub -> !gm
  func.return
}

// CHECK-LABEL: @functions_share_nothing
// CHECK-NEXT: %zero = ascend.constant
func.func @functions_share_nothing() {
  %zero = ascend.constant dense<0.0> : !f
  "test.op"(%zero) : (!f) -> ()
  func.return
}
