// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: subgraph must be an integer, not "a"
func.func @subgraph_is_text(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.neg %x {subgraph = "a"} : !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: dont_touch is a unit attribute and takes no value
func.func @dont_touch_has_a_value(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.neg %x {dont_touch = false} : !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: ascend.neg reads a tensor with an origin; only view, copy_in and move may
func.func @reads_an_origin(%x: !ascend.tensor<[4], f32, origin [1]>) {
  %r = ascend.neg %x : !ascend.tensor<[4], f32, origin [1]>
  func.return
}

// -----

// CHECK: ascend.load needs one element type, not f32 and f16
func.func @load_converts(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.load %x : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f16, ub>
  func.return
}

// -----

// CHECK: the operand of ascend.load must be in gm, not ub
func.func @load_from_ub(%x: !ascend.tensor<[4], f32, ub>) {
  %r = ascend.load %x : !ascend.tensor<[4], f32, ub> -> !ascend.tensor<[4], f32, ub>
  func.return
}

// -----

// CHECK: the result of ascend.load must be in ub, not l1
func.func @load_into_l1(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.load %x : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32, l1>
  func.return
}

// -----

// CHECK: the result of ascend.load must have shape [n], not [n + 1]
func.func @load_grows(%x: !ascend.tensor<[n], f32>) {
  %r = ascend.load %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n + 1], f32, ub>
  func.return
}

// -----

// CHECK: the result of ascend.load must have shape [8], not [7]
func.func @shapes_are_the_valid_ones(%x: !ascend.tensor<[8], f32>) {
  %r = ascend.load %x : !ascend.tensor<[8], f32> -> !ascend.tensor<[8], f32, ub, valid [7]>
  func.return
}

// -----

// CHECK: the operand of ascend.store must be in ub or l0c, not l1
func.func @store_from_l1(%x: !ascend.tensor<[4], f32, l1>) {
  %r = ascend.store %x : !ascend.tensor<[4], f32, l1> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: the operand of ascend.ub2ub must be in ub, not gm
func.func @ub2ub_in_gm(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.ub2ub %x : !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: the result of ascend.copy_in must be in ub or l1, not l0a
func.func @copy_in_to_l0a(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.copy_in %x from [0] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32, l0a>
  func.return
}

// -----

// CHECK: the operand of ascend.move must be in ub or l1 or l0a or l0b or l0c or bt or fix, not gm
func.func @move_from_gm(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.move %x from [0] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32, ub>
  func.return
}

// -----

// CHECK: ascend.move stays in ub; use ascend.view for that
func.func @move_stays(%x: !ascend.tensor<[4], f32, ub>) {
  %r = ascend.move %x from [0] : !ascend.tensor<[4], f32, ub> -> !ascend.tensor<[4], f32, ub>
  func.return
}

// -----

// CHECK: ascend.view works within one memory, not gm and ub
func.func @view_moves(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.view %x from [0] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32, ub>
  func.return
}

// -----

// CHECK: from [0, 0] must have one entry for each of the 1 axes
func.func @from_too_long(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.view %x from [0, 0] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: step [1, 1] must have one entry for each of the 1 axes
func.func @step_too_long(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.view %x from [0] step [1, 1] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: the result's shape [4, 1] must have one entry for each of the 1 axes
func.func @view_adds_an_axis(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.view %x from [0] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4, 1], f32>
  func.return
}

// -----

// CHECK: step [0] has a 0; ascend.broadcast repeats elements
func.func @step_of_zero(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.view %x from [0] step [0] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: on axis 0 the window runs from 1 to 4, but the operand has 4 elements from 0
func.func @past_the_end(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.view %x from [1] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: on axis 0 the window runs from 2 to -1, but the operand has 4 elements from 0
func.func @back_past_the_start(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.view %x from [2] step [-1] : !ascend.tensor<[4], f32> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: on axis 0 the window runs from 7 to 8, but the operand has 4 elements from 8
func.func @before_the_origin(%x: !ascend.tensor<[4], f32, origin [8]>) {
  %r = ascend.view %x from [7] : !ascend.tensor<[4], f32, origin [8]> -> !ascend.tensor<[2], f32>
  func.return
}

// -----

// CHECK: ascend.reshape cannot turn 6 elements into 5
func.func @reshape_loses(%x: !ascend.tensor<[2, 3], f32>) {
  %r = ascend.reshape %x : !ascend.tensor<[2, 3], f32> -> !ascend.tensor<[5], f32>
  func.return
}

// -----

// CHECK: perm [0, 0] is not an order of the 2 axes
func.func @perm_repeats(%x: !ascend.tensor<[2, 2], f32>) {
  %r = ascend.transpose %x perm [0, 0] : !ascend.tensor<[2, 2], f32> -> !ascend.tensor<[2, 2], f32>
  func.return
}

// -----

// CHECK: the result of ascend.transpose must have shape [3, 2], not [2, 3]
func.func @transpose_keeps_its_shape(%x: !ascend.tensor<[2, 3], f32>) {
  %r = ascend.transpose %x perm [1, 0] : !ascend.tensor<[2, 3], f32> -> !ascend.tensor<[2, 3], f32>
  func.return
}

// -----

// CHECK: shape [2] does not broadcast to [3, 4]
func.func @broadcast_of_two(%x: !ascend.tensor<[2], f32>) {
  %r = ascend.broadcast %x : !ascend.tensor<[2], f32> -> !ascend.tensor<[3, 4], f32>
  func.return
}

// -----

// CHECK: shape [1, 4] does not broadcast to [4]
func.func @broadcast_drops_an_axis(%x: !ascend.tensor<[1, 4], f32>) {
  %r = ascend.broadcast %x : !ascend.tensor<[1, 4], f32> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: the storage of ascend.as_strided must be in gm, not ub
func.func @storage_in_ub(%x: !ascend.tensor<[4], f32, ub>) {
  %r = ascend.as_strided %x offset 0 strides [1] : !ascend.tensor<[4], f32, ub> -> !ascend.tensor<[4], f32, ub>
  func.return
}

// -----

// CHECK: the storage of ascend.as_strided must have rank 1, not 2
func.func @storage_of_rank_two(%x: !ascend.tensor<[2, 2], f32>) {
  %r = ascend.as_strided %x offset 0 strides [1] : !ascend.tensor<[2, 2], f32> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: strides [1] must have one entry for each of the 2 axes
func.func @too_few_strides(%x: !ascend.tensor<[4], f32>) {
  %r = ascend.as_strided %x offset 0 strides [1] : !ascend.tensor<[4], f32> -> !ascend.tensor<[2, 2], f32>
  func.return
}

// -----

// CHECK: the view reaches from element 2 to 8, but the storage has 8
func.func @past_the_storage(%x: !ascend.tensor<[8], f32>) {
  %r = ascend.as_strided %x offset 2 strides [3] : !ascend.tensor<[8], f32> -> !ascend.tensor<[3], f32>
  func.return
}

// -----

// CHECK: the view reaches from element -1 to 1, but the storage has 8
func.func @before_the_storage(%x: !ascend.tensor<[8], f32>) {
  %r = ascend.as_strided %x offset 1 strides [-1] : !ascend.tensor<[8], f32> -> !ascend.tensor<[3], f32>
  func.return
}

// -----

// CHECK: strides [2, 1] make a view of shape [2, 3] overlap itself
func.func @scatter_overlaps(%x: !ascend.tensor<[2, 3], f32>, %base: !ascend.tensor<[8], f32>) {
  %r = ascend.as_strided_scatter %x into %base offset 0 strides [2, 1] : (!ascend.tensor<[2, 3], f32>, !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32>
  func.return
}

// -----

// CHECK: the result of ascend.as_strided_scatter must have shape [8], not [9]
func.func @scatter_resizes(%x: !ascend.tensor<[2], f32>, %base: !ascend.tensor<[8], f32>) {
  %r = ascend.as_strided_scatter %x into %base offset 0 strides [1] : (!ascend.tensor<[2], f32>, !ascend.tensor<[8], f32>) -> !ascend.tensor<[9], f32>
  func.return
}

// -----

// CHECK: ascend.concat needs at least one input
func.func @concat_of_nothing() {
  %r = "ascend.concat"() <{dim = 0 : i64}> : () -> !ascend.tensor<[0], f32>
  func.return
}

// -----

// CHECK: ascend.concat needs one element type, not f32 and f16
func.func @concat_promotes(%x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f16>) {
  %r = ascend.concat %x, %y dim 0 : (!ascend.tensor<[2], f32>, !ascend.tensor<[2], f16>) -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: ascend.concat works within one memory, not gm and ub
func.func @concat_across_memories(%x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32, ub>) {
  %r = ascend.concat %x, %y dim 0 : (!ascend.tensor<[2], f32>, !ascend.tensor<[2], f32, ub>) -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: dim -1 is not an axis of a tensor of rank 1
func.func @negative_dim(%x: !ascend.tensor<[2], f32>) {
  %r = ascend.concat %x dim -1 : (!ascend.tensor<[2], f32>) -> !ascend.tensor<[2], f32>
  func.return
}

// -----

// CHECK: input 1 has rank 2, but the whole has rank 1
func.func @ranks_differ(%x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2, 1], f32>) {
  %r = ascend.concat %x, %y dim 0 : (!ascend.tensor<[2], f32>, !ascend.tensor<[2, 1], f32>) -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: on axis 0, input 1 has extent n + 1 but input 0 has n
func.func @inputs_differ(%x: !ascend.tensor<[n, 2], f32>, %y: !ascend.tensor<[n + 1, 2], f32>) {
  %r = ascend.concat %x, %y dim 1 : (!ascend.tensor<[n, 2], f32>, !ascend.tensor<[n + 1, 2], f32>) -> !ascend.tensor<[n, 4], f32>
  func.return
}

// -----

// CHECK: on axis 0, input 0 has extent 3 but the whole has 4
func.func @result_differs(%x: !ascend.tensor<[3, 2], f32>) {
  %r = ascend.concat %x dim 1 : (!ascend.tensor<[3, 2], f32>) -> !ascend.tensor<[4, 2], f32>
  func.return
}

// -----

// CHECK: on axis 0 the inputs add up to n + 2, not n + 3
func.func @wrong_sum(%x: !ascend.tensor<[n], f32>, %y: !ascend.tensor<[2], f32>) {
  %r = ascend.concat %x, %y dim 0 : (!ascend.tensor<[n], f32>, !ascend.tensor<[2], f32>) -> !ascend.tensor<[n + 3], f32>
  func.return
}

// -----

// CHECK: on axis 0 the results add up to 3, not 4
func.func @split_loses(%x: !ascend.tensor<[4], f32>) {
  %r, %s = ascend.split %x dim 0 : (!ascend.tensor<[4], f32>) -> (!ascend.tensor<[1], f32>, !ascend.tensor<[2], f32>)
  func.return
}

// -----

// CHECK: ascend.assemble has 2 pieces and 1 places for them
func.func @too_few_places(%x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>) {
  %r = ascend.assemble %x, %y at [[0]] : (!ascend.tensor<[2], f32>, !ascend.tensor<[2], f32>) -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: at [0, 0] must have one entry for each of the 1 axes
func.func @place_too_long(%x: !ascend.tensor<[2], f32>) {
  %r = ascend.assemble %x at [[0, 0]] : (!ascend.tensor<[2], f32>) -> !ascend.tensor<[2], f32>
  func.return
}

// -----

// CHECK: a piece's shape [2, 1] must have one entry for each of the 1 axes
func.func @piece_of_another_rank(%x: !ascend.tensor<[2, 1], f32>) {
  %r = ascend.assemble %x at [[0]] : (!ascend.tensor<[2, 1], f32>) -> !ascend.tensor<[2], f32>
  func.return
}

// -----

// CHECK: piece 0, of shape [2] at [0], leaves a result of shape [2] from [8]
func.func @piece_outside(%x: !ascend.tensor<[2], f32>) {
  %r = ascend.assemble %x at [[0]] : (!ascend.tensor<[2], f32>) -> !ascend.tensor<[2], f32, origin [8]>
  func.return
}

// -----

// CHECK: pieces 0 and 1 overlap
func.func @pieces_overlap(%x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>) {
  %r = ascend.assemble %x, %y at [[0], [1]] : (!ascend.tensor<[2], f32>, !ascend.tensor<[2], f32>) -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: pieces 0 and 1 overlap
func.func @symbolic_pieces_overlap(%x: !ascend.tensor<[n + 1], f32>, %y: !ascend.tensor<[2], f32>) {
  %r = ascend.assemble %x, %y at [[0], [n]] : (!ascend.tensor<[n + 1], f32>, !ascend.tensor<[2], f32>) -> !ascend.tensor<[n + 3], f32>
  func.return
}

// -----

// CHECK: the pieces cover 4 of the result's 5 elements
func.func @pieces_leave_a_gap(%x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[2], f32>) {
  %r = ascend.assemble %x, %y at [[0], [3]] : (!ascend.tensor<[2], f32>, !ascend.tensor<[2], f32>) -> !ascend.tensor<[5], f32>
  func.return
}

// -----

// CHECK: the result of ascend.constant must be in gm, not ub
func.func @constant_in_ub() {
  %r = ascend.constant dense<1> : !ascend.tensor<[2], i8, ub>
  func.return
}

// -----

// CHECK: a constant with symbolic extents takes a single value
func.func @symbolic_list() {
  %r = ascend.constant dense<"0x0102"> : !ascend.tensor<[n], i8>
  func.return
}

// -----

// CHECK: the literal has 3 bytes, but one element takes 2 and all take 4
func.func @too_few_bytes() {
  %r = ascend.constant dense<"0x010203"> : !ascend.tensor<[2], i16>
  func.return
}

// -----

// CHECK: byte 0x02 is not a value of i1
func.func @byte_too_wide() {
  %r = ascend.constant dense<"0x02"> : !ascend.tensor<[2], i1>
  func.return
}

// -----

// CHECK: the operand of ascend.cast must be in gm or ub, not l1
func.func @cast_in_l1(%x: !ascend.tensor<[2], f32, l1>) {
  %r = ascend.cast %x : !ascend.tensor<[2], f32, l1> -> !ascend.tensor<[2], f16, l1>
  func.return
}

// -----

// CHECK: the result of ascend.cast must have shape [2], not [1, 2]
func.func @cast_reshapes(%x: !ascend.tensor<[2], f32>) {
  %r = ascend.cast %x : !ascend.tensor<[2], f32> -> !ascend.tensor<[1, 2], f16>
  func.return
}

// -----

// CHECK: round must be one of rint, away, floor, ceil, trunc, odd, not "up"
func.func @unknown_rounding(%x: !ascend.tensor<[2], f32>) {
  %r = ascend.cast %x {round = "up"} : !ascend.tensor<[2], f32> -> !ascend.tensor<[2], f16>
  func.return
}

// -----

// CHECK: ascend.exp is not defined on i32; cast it first
func.func @exp_of_integers(%x: !ascend.tensor<[2], i32>) {
  %r = ascend.exp %x : !ascend.tensor<[2], i32>
  func.return
}

// -----

// CHECK: the operand of ascend.neg must be in gm or ub, not l0c
func.func @neg_in_l0c(%x: !ascend.tensor<[2], f32, l0c>) {
  %r = ascend.neg %x : !ascend.tensor<[2], f32, l0c>
  func.return
}

// -----

// CHECK: expected from variable 'T', but got !ascend.tensor<[1], f32>
func.func @add_broadcasts(%x: !ascend.tensor<[2], f32>, %y: !ascend.tensor<[1], f32>) {
  %r = "ascend.add"(%x, %y) : (!ascend.tensor<[2], f32>, !ascend.tensor<[1], f32>) -> !ascend.tensor<[2], f32>
  func.return
}

// -----

// CHECK: the left operand of ascend.matmul must be in l0a, not l0b
func.func @operands_swapped(%a: !ascend.tensor<[2, 2], f16, l0b>, %b: !ascend.tensor<[2, 2], f16, l0a>) {
  %r = ascend.matmul %a, %b : (!ascend.tensor<[2, 2], f16, l0b>, !ascend.tensor<[2, 2], f16, l0a>) -> !ascend.tensor<[2, 2], f32, l0c>
  func.return
}

// -----

// CHECK: ascend.matmul multiplies tensors of rank 2, not 1 and 2
func.func @matmul_of_a_vector(%a: !ascend.tensor<[2], f16, l0a>, %b: !ascend.tensor<[2, 2], f16, l0b>) {
  %r = ascend.matmul %a, %b : (!ascend.tensor<[2], f16, l0a>, !ascend.tensor<[2, 2], f16, l0b>) -> !ascend.tensor<[2], f32, l0c>
  func.return
}

// -----

// CHECK: ascend.matmul multiplies one type, not f16 and f32
func.func @matmul_of_two_types(%a: !ascend.tensor<[2, 2], f16, l0a>, %b: !ascend.tensor<[2, 2], f32, l0b>) {
  %r = ascend.matmul %a, %b : (!ascend.tensor<[2, 2], f16, l0a>, !ascend.tensor<[2, 2], f32, l0b>) -> !ascend.tensor<[2, 2], f32, l0c>
  func.return
}

// -----

// CHECK: the left operand has 3 columns, the right 4 rows
func.func @inner_extents_differ(%a: !ascend.tensor<[2, 3], f16, l0a>, %b: !ascend.tensor<[4, 2], f16, l0b>) {
  %r = ascend.matmul %a, %b : (!ascend.tensor<[2, 3], f16, l0a>, !ascend.tensor<[4, 2], f16, l0b>) -> !ascend.tensor<[2, 2], f32, l0c>
  func.return
}

// -----

// CHECK: the accumulator of ascend.matmul must have shape [2, 2], not [2, 1]
func.func @accumulator_too_small(%a: !ascend.tensor<[2, 2], f16, l0a>, %b: !ascend.tensor<[2, 2], f16, l0b>, %c: !ascend.tensor<[2, 1], f32, l0c>) {
  %r = ascend.matmul %a, %b acc %c : (!ascend.tensor<[2, 2], f16, l0a>, !ascend.tensor<[2, 2], f16, l0b>, !ascend.tensor<[2, 1], f32, l0c>) -> !ascend.tensor<[2, 2], f32, l0c>
  func.return
}

// -----

// CHECK: products of i8 accumulate in i32, not f32
func.func @integers_into_floats(%a: !ascend.tensor<[2, 2], i8, l0a>, %b: !ascend.tensor<[2, 2], i8, l0b>) {
  %r = ascend.matmul %a, %b : (!ascend.tensor<[2, 2], i8, l0a>, !ascend.tensor<[2, 2], i8, l0b>) -> !ascend.tensor<[2, 2], f32, l0c>
  func.return
}
