// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the result of ascend.compare must be of i1, not f32
func.func @compare_to_floats(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.compare lt %x, %x : !ascend.tensor<[4, 8], f32> -> !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: ascend.compare is not defined on complex<f32>; cast it first
func.func @compare_complex(%x: !ascend.tensor<[4], complex<f32>>) {
  %r = ascend.compare eq %x, %x : !ascend.tensor<[4], complex<f32>> -> !ascend.tensor<[4], i1>
  func.return
}

// -----

// CHECK: the condition of ascend.select must be of i1, not i8
func.func @select_by_integers(%c: !ascend.tensor<[4, 8], i8>, %x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.select %c, %x, %x : !ascend.tensor<[4, 8], i8>, !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: the condition of ascend.select must have shape [4, 8], not [8]
func.func @select_does_not_broadcast(%c: !ascend.tensor<[8], i1>, %x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.select %c, %x, %x : !ascend.tensor<[8], i1>, !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: ascend.and is not defined on f32; cast it first
func.func @and_of_floats(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.and %x, %x : !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: ascend.or is not defined on f32; cast it first
func.func @or_of_floats(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.or %x, %x : !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: ascend.xor is not defined on f32; cast it first
func.func @xor_of_floats(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.xor %x, %x : !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: ascend.not is not defined on f32; cast it first
func.func @not_of_floats(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.not %x : !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: ascend.floor is not defined on i32; cast it first
func.func @floor_of_integers(%x: !ascend.tensor<[4], i32>) {
  %r = ascend.floor %x : !ascend.tensor<[4], i32>
  func.return
}

// -----

// CHECK: ascend.ceil is not defined on i32; cast it first
func.func @ceil_of_integers(%x: !ascend.tensor<[4], i32>) {
  %r = ascend.ceil %x : !ascend.tensor<[4], i32>
  func.return
}

// -----

// CHECK: ascend.round is not defined on i32; cast it first
func.func @round_of_integers(%x: !ascend.tensor<[4], i32>) {
  %r = ascend.round %x : !ascend.tensor<[4], i32>
  func.return
}

// -----

// CHECK: ascend.erf is not defined on i32; cast it first
func.func @erf_of_integers(%x: !ascend.tensor<[4], i32>) {
  %r = ascend.erf %x : !ascend.tensor<[4], i32>
  func.return
}

// -----

// CHECK: ascend.pow is not defined on i32; cast it first
func.func @pow_of_integers(%x: !ascend.tensor<[4], i32>) {
  %r = ascend.pow %x, %x : !ascend.tensor<[4], i32>
  func.return
}

// -----

// CHECK: f32 and i16 differ in width; use ascend.reinterpret
func.func @bitcast_between_widths(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.bitcast %x : !ascend.tensor<[4, 8], f32> -> !ascend.tensor<[4, 8], i16>
  func.return
}

// -----

// CHECK: ascend.bitcast needs types of 8 bits or more, not i1
func.func @bitcast_to_truth_values(%x: !ascend.tensor<[4], i8>) {
  %r = ascend.bitcast %x : !ascend.tensor<[4], i8> -> !ascend.tensor<[4], i1>
  func.return
}

// -----

// CHECK: ascend.reinterpret cannot turn 128 bytes into 64
func.func @reinterpret_loses_bytes(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.reinterpret %x : !ascend.tensor<[4, 8], f32> -> !ascend.tensor<[4, 8], i16>
  func.return
}

// -----

// CHECK: the result of ascend.iota must be of i32 or i64, not f32
func.func @iota_of_floats() {
  %r = ascend.iota : !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: the result of ascend.iota must have one axis of at most 2^31 elements, not shape [4, 2]
func.func @iota_with_two_axes() {
  %r = ascend.iota : !ascend.tensor<[4, 2], i32>
  func.return
}

// -----

// CHECK: the result of ascend.reduce must have shape [4, 1], not [4]
func.func @reduce_drops_its_axis(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.reduce add %x dims [1] : !ascend.tensor<[4, 8], f32> -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: dims [1, 1] must list one or more of the 2 axes, in increasing order
func.func @reduce_repeats_an_axis(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.reduce add %x dims [1, 1] : !ascend.tensor<[4, 8], f32> -> !ascend.tensor<[4, 1], f32>
  func.return
}

// -----

// CHECK: dims [n] must list one or more of the 2 axes, in increasing order
func.func @reduce_a_named_axis(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.reduce max %x dims [n] : !ascend.tensor<[4, 8], f32> -> !ascend.tensor<[4, 1], f32>
  func.return
}

// -----

// CHECK: the operand of ascend.reduce must be of {{.*}}, not i1
func.func @sum_of_truth_values(%x: !ascend.tensor<[4], i1>) {
  %r = ascend.reduce add %x dims [0] : !ascend.tensor<[4], i1> -> !ascend.tensor<[1], i1>
  func.return
}

// -----

// CHECK: ascend.reduce works within one memory, not gm and ub
func.func @reduce_across_memories(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.reduce min %x dims [1] : !ascend.tensor<[4, 8], f32> -> !ascend.tensor<[4, 1], f32, ub>
  func.return
}

// -----

// CHECK: ascend.argmax has no result, because axis 1 is empty
func.func @argmax_of_nothing(%x: !ascend.tensor<[4, 0], f32>) {
  %r = ascend.argmax %x dim 1 : !ascend.tensor<[4, 0], f32> -> !ascend.tensor<[4, 1], i64>
  func.return
}

// -----

// CHECK: the result of ascend.argmin must be of i32 or i64, not i8
func.func @argmin_to_bytes(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.argmin %x dim 1 : !ascend.tensor<[4, 8], f32> -> !ascend.tensor<[4, 1], i8>
  func.return
}

// -----

// CHECK: dim 2 is not an axis of a tensor of rank 2
func.func @cumsum_past_the_rank(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.cumsum %x dim 2 : !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: ascend.gather needs at least one index tensor
func.func @gather_without_indices(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.gather %x[] dim 0 : (!ascend.tensor<[4, 8], f32>) -> !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: 2 index tensors from dim 1 need 3 axes, not 2
func.func @gather_past_the_rank(%x: !ascend.tensor<[4, 8], f32>, %i: !ascend.tensor<[3], i32>, %j: !ascend.tensor<[3], i32>) {
  %r = ascend.gather %x[%i, %j] dim 1 : (!ascend.tensor<[4, 8], f32>, !ascend.tensor<[3], i32>, !ascend.tensor<[3], i32>) -> !ascend.tensor<[4, 3], f32>
  func.return
}

// -----

// CHECK: the indices of ascend.gather must be of i32 or i64, not f32
func.func @gather_by_floats(%x: !ascend.tensor<[4, 8], f32>, %i: !ascend.tensor<[3], f32>) {
  %r = ascend.gather %x[%i] dim 1 : (!ascend.tensor<[4, 8], f32>, !ascend.tensor<[3], f32>) -> !ascend.tensor<[4, 3], f32>
  func.return
}

// -----

// CHECK: the indices of ascend.gather must have shape [3], not [1]
func.func @indices_do_not_broadcast(%x: !ascend.tensor<[4, 8], f32>, %i: !ascend.tensor<[3], i32>, %j: !ascend.tensor<[1], i32>) {
  %r = ascend.gather %x[%i, %j] dim 0 : (!ascend.tensor<[4, 8], f32>, !ascend.tensor<[3], i32>, !ascend.tensor<[1], i32>) -> !ascend.tensor<[3], f32>
  func.return
}

// -----

// CHECK: ascend.gather works on gm tensors, not in ub
func.func @gather_in_ub(%x: !ascend.tensor<[4], f32, ub>, %i: !ascend.tensor<[3], i32, ub>) {
  %r = ascend.gather %x[%i] dim 0 : (!ascend.tensor<[4], f32, ub>, !ascend.tensor<[3], i32, ub>) -> !ascend.tensor<[3], f32, ub>
  func.return
}

// -----

// CHECK: the updates of ascend.scatter must have shape [3, 8], not [2, 8]
func.func @scatter_too_few_updates(%u: !ascend.tensor<[2, 8], f32>, %x: !ascend.tensor<[4, 8], f32>, %i: !ascend.tensor<[3], i32>) {
  %r = ascend.scatter replace %u into %x[%i] dim 0 : (!ascend.tensor<[2, 8], f32>, !ascend.tensor<[4, 8], f32>, !ascend.tensor<[3], i32>) -> !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: the updates of ascend.scatter must be of {{.*}}, not i1
func.func @scatter_adds_truth_values(%u: !ascend.tensor<[3], i1>, %x: !ascend.tensor<[4], i1>, %i: !ascend.tensor<[3], i32>) {
  %r = ascend.scatter add %u into %x[%i] dim 0 : (!ascend.tensor<[3], i1>, !ascend.tensor<[4], i1>, !ascend.tensor<[3], i32>) -> !ascend.tensor<[4], i1>
  func.return
}

// -----

// CHECK: ascend.matmul multiplies tensors of rank 2 or more, not 2 and 1
func.func @matmul_of_a_vector(%x: !ascend.tensor<[4, 8], f32>, %b: !ascend.tensor<[8], f32>) {
  %r = ascend.matmul %x, %b : (!ascend.tensor<[4, 8], f32>, !ascend.tensor<[8], f32>) -> !ascend.tensor<[4], f32>
  func.return
}

// -----

// CHECK: batch axes [2] and [3] do not broadcast
func.func @matmul_of_unequal_batches(%a: !ascend.tensor<[2, 4, 8], f16>, %b: !ascend.tensor<[3, 8, 4], f16>) {
  %r = ascend.matmul %a, %b : (!ascend.tensor<[2, 4, 8], f16>, !ascend.tensor<[3, 8, 4], f16>) -> !ascend.tensor<[3, 4, 4], f16>
  func.return
}

// -----

// CHECK: the result of ascend.matmul must be of f32 or f16, not bf16
func.func @matmul_into_a_third_type(%a: !ascend.tensor<[4, 8], f16>, %b: !ascend.tensor<[8, 4], f16>) {
  %r = ascend.matmul %a, %b : (!ascend.tensor<[4, 8], f16>, !ascend.tensor<[8, 4], f16>) -> !ascend.tensor<[4, 4], bf16>
  func.return
}

// -----

// CHECK: the input of ascend.conv must have rank 3 (NCW) or 4 (NCHW), not 2
func.func @conv_without_channels(%x: !ascend.tensor<[4, 8], f32>, %w: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.conv %x, %w : (!ascend.tensor<[4, 8], f32>, !ascend.tensor<[4, 8], f32>) -> !ascend.tensor<[4, 4], f32>
  func.return
}

// -----

// CHECK: the input has 4 channels, but the weight reads 2 times 4
func.func @conv_of_other_channels(%x: !ascend.tensor<[1, 4, 8, 8], f16>, %w: !ascend.tensor<[6, 4, 3, 3], f16>) {
  %r = ascend.conv %x, %w groups 2 : (!ascend.tensor<[1, 4, 8, 8], f16>, !ascend.tensor<[6, 4, 3, 3], f16>) -> !ascend.tensor<[1, 6, 6, 6], f16>
  func.return
}

// -----

// CHECK: 5 output channels do not form 2 groups
func.func @conv_in_uneven_groups(%x: !ascend.tensor<[1, 4, 8, 8], f16>, %w: !ascend.tensor<[5, 2, 3, 3], f16>) {
  %r = ascend.conv %x, %w groups 2 : (!ascend.tensor<[1, 4, 8, 8], f16>, !ascend.tensor<[5, 2, 3, 3], f16>) -> !ascend.tensor<[1, 5, 6, 6], f16>
  func.return
}

// -----

// CHECK: the bias of ascend.conv must have shape [6], not [4]
func.func @conv_with_a_short_bias(%x: !ascend.tensor<[1, 4, 8, 8], f16>, %w: !ascend.tensor<[6, 4, 3, 3], f16>, %b: !ascend.tensor<[4], f16>) {
  %r = ascend.conv %x, %w bias %b : (!ascend.tensor<[1, 4, 8, 8], f16>, !ascend.tensor<[6, 4, 3, 3], f16>, !ascend.tensor<[4], f16>) -> !ascend.tensor<[1, 6, 6, 6], f16>
  func.return
}

// -----

// CHECK: stride [1, 0] must have 2 numbers of 1 or more
func.func @conv_with_stride_zero(%x: !ascend.tensor<[1, 4, 8, 8], f16>, %w: !ascend.tensor<[6, 4, 3, 3], f16>) {
  %r = ascend.conv %x, %w stride [1, 0] : (!ascend.tensor<[1, 4, 8, 8], f16>, !ascend.tensor<[6, 4, 3, 3], f16>) -> !ascend.tensor<[1, 6, 6, 6], f16>
  func.return
}

// -----

// CHECK: on axis 3 the window spans 9 elements, but with padding there are 8
func.func @conv_wider_than_its_input(%x: !ascend.tensor<[1, 4, 8, 8], f16>, %w: !ascend.tensor<[6, 4, 3, 3], f16>) {
  %r = ascend.conv %x, %w dilation [1, 4] : (!ascend.tensor<[1, 4, 8, 8], f16>, !ascend.tensor<[6, 4, 3, 3], f16>) -> !ascend.tensor<[1, 6, 6, 0], f16>
  func.return
}

// -----

// CHECK: padding must have 2 pairs [before, after] of 0 or more
func.func @pool_with_unpaired_padding(%x: !ascend.tensor<[1, 4, 8, 8], f16>) {
  %r = ascend.pool max %x window [3, 3] padding [[1, 1]] : !ascend.tensor<[1, 4, 8, 8], f16> -> !ascend.tensor<[1, 4, 8, 8], f16>
  func.return
}

// -----

// CHECK: the result of ascend.pool must have shape [1, 4, 4, 4], not [1, 4, 3, 3]
func.func @pool_in_ceil_mode(%x: !ascend.tensor<[1, 4, 8, 8], f16>) {
  %r = ascend.pool max %x window [3, 3] stride [2, 2] {ceil_mode} : !ascend.tensor<[1, 4, 8, 8], f16> -> !ascend.tensor<[1, 4, 3, 3], f16>
  func.return
}

// -----

// CHECK: count_padding applies only to an average
func.func @max_counts_padding(%x: !ascend.tensor<[1, 4, 8, 8], f16>) {
  %r = ascend.pool max %x window [1, 1] {count_padding} : !ascend.tensor<[1, 4, 8, 8], f16> -> !ascend.tensor<[1, 4, 8, 8], f16>
  func.return
}

// -----

// CHECK: dim -1 is not an axis of a tensor of rank 2
func.func @softmax_from_the_end(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.softmax %x dim -1 : !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: the operand of ascend.gelu must be of f16, bf16, f32 or f64, not i32
func.func @gelu_of_integers(%x: !ascend.tensor<[4], i32>) {
  %r = ascend.gelu %x : !ascend.tensor<[4], i32>
  func.return
}

// -----

// CHECK: the bias of ascend.layer_norm must have shape [4, 8], not [8]
func.func @layer_norm_with_a_short_bias(%x: !ascend.tensor<[4, 8], f32>, %b: !ascend.tensor<[8], f32>) {
  %r = ascend.layer_norm %x bias(%b : !ascend.tensor<[8], f32>) dim 0 epsilon 1.0e-05 : !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: epsilon must be 0 or more, not -1.0
func.func @rms_norm_with_negative_epsilon(%x: !ascend.tensor<[4, 8], f32>) {
  %r = ascend.rms_norm %x dim 1 epsilon -1.0 : !ascend.tensor<[4, 8], f32>
  func.return
}

// -----

// CHECK: the key of ascend.attention must have axes [batch, heads, tokens, features], not shape [7, 8]
func.func @attention_without_heads(%q: !ascend.tensor<[1, 4, 5, 8], f16>, %k: !ascend.tensor<[7, 8], f16>, %v: !ascend.tensor<[7, 8], f16>) {
  %r = ascend.attention %q, %k, %v scale 1.0 : (!ascend.tensor<[1, 4, 5, 8], f16>, !ascend.tensor<[7, 8], f16>, !ascend.tensor<[7, 8], f16>) -> !ascend.tensor<[1, 4, 5, 8], f16>
  func.return
}

// -----

// CHECK: 4 query heads cannot share 3 key heads evenly
func.func @attention_in_uneven_groups(%q: !ascend.tensor<[1, 4, 5, 8], f16>, %k: !ascend.tensor<[1, 3, 7, 8], f16>, %v: !ascend.tensor<[1, 3, 7, 8], f16>) {
  %r = ascend.attention %q, %k, %v scale 1.0 : (!ascend.tensor<[1, 4, 5, 8], f16>, !ascend.tensor<[1, 3, 7, 8], f16>, !ascend.tensor<[1, 3, 7, 8], f16>) -> !ascend.tensor<[1, 4, 5, 8], f16>
  func.return
}

// -----

// CHECK: the mask of ascend.attention must have rank 4 and broadcast to [1, 4, 5, 7], not shape [1, 1, 7, 5]
func.func @attention_with_a_transposed_mask(%q: !ascend.tensor<[1, 4, 5, 8], f16>, %k: !ascend.tensor<[1, 4, 7, 8], f16>, %v: !ascend.tensor<[1, 4, 7, 8], f16>, %m: !ascend.tensor<[1, 1, 7, 5], i1>) {
  %r = ascend.attention %q, %k, %v mask(%m : !ascend.tensor<[1, 1, 7, 5], i1>) scale 1.0 : (!ascend.tensor<[1, 4, 5, 8], f16>, !ascend.tensor<[1, 4, 7, 8], f16>, !ascend.tensor<[1, 4, 7, 8], f16>) -> !ascend.tensor<[1, 4, 5, 8], f16>
  func.return
}
