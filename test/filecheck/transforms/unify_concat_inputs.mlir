// RUN: xdsl-opt %s -p 'ascend-unify-concat-inputs{remarks=true}' 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix REMARK < %t
// A second run changes nothing, and without the option there are no remarks.
// RUN: xdsl-opt %s -p ascend-unify-concat-inputs,ascend-unify-concat-inputs 2> %t | filecheck %s
// RUN: test ! -s %t

// Arguments in ub stand for computed tensors.
!gm = !ascend.tensor<[8, 3], f16>
!w3 = !ascend.tensor<[8, 3], f16, ub>
!w5 = !ascend.tensor<[8, 5], f16, ub>
!w6 = !ascend.tensor<[8, 6], f16, ub>
!wn = !ascend.tensor<[8, n], f16, ub>

// CHECK-LABEL: @out_of_scope
// CHECK-NEXT: ascend.concat %x, %x dim 1 :
// CHECK-NEXT: ascend.concat %a, %a dim 1 {dont_touch} :
// REMARK-NOT: remark
func.func @out_of_scope(%x: !gm, %a: !w3) {
  %in_gm = ascend.concat %x, %x dim 1 : (!gm, !gm) -> !ascend.tensor<[8, 6], f16>
  %fixed = ascend.concat %a, %a dim 1 {dont_touch} : (!w3, !w3) -> !w6
  func.return
}

// CHECK-LABEL: @rule_1_widths
func.func @rule_1_widths(%a: !w3, %b: !w5, %n: !wn, %wider: !ascend.tensor<[8, n + 2], f16, ub>) {
  // CHECK-NEXT: %differ = ascend.concat %a, %a, %b dim 1 :
  // REMARK: unify_concat_inputs.mlir:29:3:
  // REMARK-SAME: remark: [ascend-unify-concat-inputs] left by rule 1: input 2 has extent 5 on dim 1, and input 0 has 3
  %differ = ascend.concat %a, %a, %b dim 1 : (!w3, !w3, !w5) -> !ascend.tensor<[8, 11], f16, ub>
  // CHECK-NEXT: %provably = ascend.concat %n, %wider dim 1 :
  // REMARK-NEXT: left by rule 1: input 1 has extent n + 2 on dim 1, and input 0 has n
  %provably = ascend.concat %n, %wider dim 1
      : (!wn, !ascend.tensor<[8, n + 2], f16, ub>) -> !ascend.tensor<[8, 2*n + 2], f16, ub>
  // Only input 0 is compared with, and neither 3 nor 5 provably differs from n.
  // CHECK-NEXT: %unknown = ascend.concat %n, %a, %b dim 1 {no_reuse_inputs} :
  // REMARK-NEXT: unified by rule 7: rows of 2*n bytes; no position needs a copy
  %unknown = ascend.concat %n, %a, %b dim 1 : (!wn, !w3, !w5) -> !ascend.tensor<[8, n + 8], f16, ub>
  func.return
}

!one_row = !ascend.tensor<[1, 1, 3], f16, ub>
!n_rows = !ascend.tensor<[1, n, 3], f16, ub>

// CHECK-LABEL: @rule_2_single_rows
func.func @rule_2_single_rows(%a: !w3, %b: !one_row, %c: !one_row, %d: !n_rows, %e: !n_rows) {
  // CHECK-NEXT: %alone = ascend.concat %a dim 1 :
  // REMARK-NEXT: left by rule 2: there is one input
  %alone = ascend.concat %a dim 1 : (!w3) -> !w3
  // CHECK-NEXT: %ones = ascend.concat %b, %c dim 2 :
  // REMARK-NEXT: left by rule 2: no extent before dim 2 is other than 1
  %ones = ascend.concat %b, %c dim 2 : (!one_row, !one_row) -> !ascend.tensor<[1, 1, 6], f16, ub>
  // CHECK-NEXT: %first = ascend.concat %a, %a dim 0 :
  // REMARK-NEXT: left by rule 2: no extent before dim 0
  %first = ascend.concat %a, %a dim 0 : (!w3, !w3) -> !ascend.tensor<[16, 3], f16, ub>
  // CHECK-NEXT: %unknown = ascend.concat %d, %e dim 2 {no_reuse_inputs} :
  // REMARK-NEXT: unified by rule 7
  %unknown = ascend.concat %d, %e dim 2 : (!n_rows, !n_rows) -> !ascend.tensor<[1, n, 6], f16, ub>
  func.return
}

!even = !ascend.tensor<[8, 2*n + 2], f16, ub>
!padded = !ascend.tensor<[8, 4], f16, ub, valid [8, 3]>
!nibbles4 = !ascend.tensor<[8, 4], f4E2M1FN, ub>
!nibbles8 = !ascend.tensor<[8, 8], f4E2M1FN, ub>

// CHECK-LABEL: @rule_3_alignment
func.func @rule_3_alignment(%a: !even, %b: !padded, %c: !nibbles8, %d: !nibbles4, %e: !nibbles4) {
  // CHECK-NEXT: %symbolic = ascend.concat %a, %a dim 1 :
  // REMARK-NEXT: left by rule 3: rows of 4*n + 4 bytes are already aligned to 4
  %symbolic = ascend.concat %a, %a dim 1 : (!even, !even) -> !ascend.tensor<[8, 4*n + 4], f16, ub>
  // CHECK-NEXT: %reserved = ascend.concat %b, %b dim 1 :
  // REMARK-NEXT: left by rule 3: rows of 8 bytes
  %reserved = ascend.concat %b, %b dim 1 : (!padded, !padded) -> !w6
  // CHECK-NEXT: %four_bytes = ascend.concat %c, %c dim 1 :
  // REMARK-NEXT: left by rule 3: rows of 4 bytes
  %four_bytes = ascend.concat %c, %c dim 1 : (!nibbles8, !nibbles8) -> !ascend.tensor<[8, 16], f4E2M1FN, ub>
  // CHECK-NEXT: %two_bytes = ascend.concat %d, %e dim 1 {no_reuse_inputs} :
  // REMARK-NEXT: unified by rule 7: rows of 2 bytes
  %two_bytes = ascend.concat %d, %e dim 1 : (!nibbles4, !nibbles4) -> !nibbles8
  func.return
}

!b127 = !ascend.tensor<[8, 127], i8, ub>
!b129 = !ascend.tensor<[8, 3, 43], i8, ub>
!at_least_129 = !ascend.tensor<[8, n + 129], i8, ub>

// CHECK-LABEL: @rule_4_length
func.func @rule_4_length(%a: !b129, %b: !b127, %c: !b127, %d: !at_least_129, %e: !at_least_129) {
  // CHECK-NEXT: %over = ascend.concat %a, %a dim 1 :
  // REMARK-NEXT: left by rule 4: rows of 129 bytes are over the gather's limit of 128
  %over = ascend.concat %a, %a dim 1 : (!b129, !b129) -> !ascend.tensor<[8, 6, 43], i8, ub>
  // CHECK-NEXT: %under = ascend.concat %b, %c dim 1 {no_reuse_inputs} :
  // REMARK-NEXT: unified by rule 7: rows of 127 bytes
  %under = ascend.concat %b, %c dim 1 : (!b127, !b127) -> !ascend.tensor<[8, 254], i8, ub>
  // CHECK-NEXT: %not_constant = ascend.concat %d, %e dim 1 {no_reuse_inputs} :
  // REMARK-NEXT: unified by rule 7: rows of n + 129 bytes
  %not_constant = ascend.concat %d, %e dim 1 : (!at_least_129, !at_least_129) -> !ascend.tensor<[8, 2*n + 258], i8, ub>
  func.return
}

// CHECK-LABEL: @rule_5_loads
func.func @rule_5_loads(%x: !gm, %computed: !w3) {
  %a = ascend.load %x : !gm -> !w3
  %b = ascend.copy_in %x from [0, 0] : !gm -> !w3
  // CHECK: %loads = ascend.concat %a, %b dim 1 :
  // REMARK-NEXT: left by rule 5: all 2 inputs are loads
  %loads = ascend.concat %a, %b dim 1 : (!w3, !w3) -> !w6
  // CHECK-NEXT: %b_input_1_ub_cpy = ascend.ub2ub %b :
  // CHECK-NEXT: %mixed = ascend.concat %computed, %b_input_1_ub_cpy dim 1 {no_reuse_inputs} :
  // REMARK-NEXT: unified by rule 7: rows of 6 bytes; copied position 1
  %mixed = ascend.concat %computed, %b dim 1 : (!w3, !w3) -> !w6
  func.return
}

// CHECK-LABEL: @rule_6_copies
func.func @rule_6_copies(%x: !gm, %v: !w3) {
  %a = ascend.load %x : !gm -> !w3
  // CHECK: %four = ascend.concat %a, %v, %a, %v, %v dim 1 :
  // REMARK-NEXT: left by rule 6: 4 positions need a copy, over the limit of 3
  %four = ascend.concat %a, %v, %a, %v, %v dim 1 : (!w3, !w3, !w3, !w3, !w3) -> !ascend.tensor<[8, 15], f16, ub>
  // CHECK-NEXT: %a_input_0_ub_cpy = ascend.ub2ub %a :
  // CHECK-NEXT: %a_input_2_ub_cpy = ascend.ub2ub %a :
  // CHECK-NEXT: %v_input_3_ub_cpy = ascend.ub2ub %v :
  // CHECK-NEXT: %three = ascend.concat %a_input_0_ub_cpy, %v, %a_input_2_ub_cpy, %v_input_3_ub_cpy dim 1 {no_reuse_inputs} :
  // REMARK-NEXT: unified by rule 7: rows of 6 bytes; copied positions 0, 2, 3
  %three = ascend.concat %a, %v, %a, %v dim 1 : (!w3, !w3, !w3, !w3) -> !ascend.tensor<[8, 12], f16, ub>
  func.return
}

// CHECK-LABEL: @rule_7_subgraph_and_other_readers
func.func @rule_7_subgraph_and_other_readers(%x: !gm) {
  // CHECK-NEXT: %0 = ascend.load
  %0 = ascend.load %x {subgraph = 2 : i64} : !gm -> !w3
  // CHECK-NEXT: %r = ascend.relu %0
  %r = ascend.relu %0 {subgraph = 2 : i64} : !w3
  // CHECK-NEXT: %1 = ascend.ub2ub %0 {subgraph = 2 : i64} :
  // CHECK-NEXT: ascend.concat %1, %r dim 1
  // REMARK-NEXT: copied position 0
  %c = ascend.concat %0, %r dim 1 {subgraph = 2 : i64} : (!w3, !w3) -> !w6
  // CHECK-NEXT: ascend.neg %0
  %n = ascend.neg %0 {subgraph = 2 : i64} : !w3
  func.return
}
