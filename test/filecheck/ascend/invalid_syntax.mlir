// RUN: xdsl-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: i7 is not an element type; they are i1, i8,
func.func private @unknown_element(!ascend.tensor<[2], i7>)

// -----

// CHECK: rank 9 is over the limit of 8
func.func private @rank_nine(!ascend.tensor<[1, 1, 1, 1, 1, 1, 1, 1, 1], f32>)

// -----

// CHECK: valid [1, 1] does not have the tensor's rank, 1
func.func private @valid_too_long(!ascend.tensor<[2], f32, valid [1, 1]>)

// -----

// CHECK: origin [1, 1] does not have the tensor's rank, 1
func.func private @origin_too_long(!ascend.tensor<[2], f32, origin [1, 1]>)

// -----

// CHECK: extent -n - 1 is negative
func.func private @negative_extent(!ascend.tensor<[-n - 1], f32>)

// -----

// CHECK: valid extent n + 1 is over the reserved extent n
func.func private @valid_over_reserved(!ascend.tensor<[n], f32, valid [n + 1]>)

// -----

// CHECK: extents [4294967296, 4294967296] span more than 2^63 bytes
func.func private @too_many_bytes(!ascend.tensor<[4294967296, 4294967296], f32>)

// -----

// CHECK: expected one of gm, ub, l1, l0a, l0b, l0c, bt, fix, valid, origin
func.func private @unknown_memory(!ascend.tensor<[2], f32, l2>)

// -----

// CHECK: expected one of origin
func.func private @memory_after_valid(!ascend.tensor<[2], f32, valid [1], ub>)

// -----

// CHECK: expected a size: a number, a name or a sum of them
func.func private @not_a_size(!ascend.tensor<[?], f32>)

// -----

// CHECK: the size n is divided by 0
func.func private @division(!ascend.tensor<[n floordiv 0], f32>)

// -----

// CHECK: 'ceildiv' is reserved and cannot name a size
func.func private @reserved_name(!ascend.tensor<[ceildiv], f32>)

// -----

// CHECK: a size does not fit in 64 bits
func.func private @huge_size(!ascend.tensor<[9223372036854775808], f32>)

// -----

// CHECK: an axis does not fit in 64 bits
func.func @huge_axis(%x: !ascend.tensor<[2], f32>) {
  %r = ascend.concat %x dim 9223372036854775808 : (!ascend.tensor<[2], f32>) -> !ascend.tensor<[2], f32>
  func.return
}

// -----

// CHECK: expected an !ascend.tensor, not tensor<2xf32>
func.func @builtin_tensor() {
  %r = ascend.constant dense<1.0> : tensor<2xf32>
  func.return
}

// -----

// CHECK: expected "0x" and two hexadecimal digits for each byte
func.func @odd_digits() {
  %r = ascend.constant dense<"0x123"> : !ascend.tensor<[2], i8>
  func.return
}

// -----

// CHECK: the literal has a list of 3 where the type has a list of 2
func.func @list_too_long() {
  %r = ascend.constant dense<[1, 2, 3]> : !ascend.tensor<[2], i8>
  func.return
}

// -----

// CHECK: the literal has a number where the type has a list of 1
func.func @list_too_shallow() {
  %r = ascend.constant dense<[1, 2]> : !ascend.tensor<[2, 1], i8>
  func.return
}

// -----

// CHECK: a literal is nested more than 8 deep
func.func @list_too_deep() {
  %r = ascend.constant dense<[[[[[[[[[[1]]]]]]]]]]> : !ascend.tensor<[1], i8>
  func.return
}

// -----

// CHECK: 128 is not a value of i8, which holds integers from -128 to 127
func.func @out_of_range() {
  %r = ascend.constant dense<128> : !ascend.tensor<[2], i8>
  func.return
}

// -----

// CHECK: 0.5 is not a value of i8
func.func @fraction() {
  %r = ascend.constant dense<0.5> : !ascend.tensor<[2], i8>
  func.return
}

// -----

// CHECK: (1+2j) is not a value of f32
func.func @complex_for_a_real() {
  %r = ascend.constant dense<(1.0, 2.0)> : !ascend.tensor<[2], f32>
  func.return
}

// -----

// CHECK: 0x10000 has more bits than f16
func.func @too_many_bits() {
  %r = ascend.constant dense<0x10000> : !ascend.tensor<[2], f16>
  func.return
}
