// The decisions of a chip that gathers.
// RUN: xdsl-opt %s -p 'ascend-optimize-casts{soc=Ascend950PR_9589 remarks=true}' 2> %t | filecheck %s --check-prefixes CHECK,EXACT
// RUN: filecheck %s --check-prefix REMARK < %t
// RUN: xdsl-opt %s -p 'ascend-optimize-casts{algorithm=gather allow-lossy=true}' | filecheck %s --check-prefixes CHECK,LOSSY

// Arguments in ub stand for computed tensors.

// CHECK-LABEL: @alignment_kept
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, 6], f16, ub>
// REMARK: now joins in f16: f16 is narrower than f32, and no row loses its alignment
func.func @alignment_kept(%a: !ascend.tensor<[8, 2], f32, ub>, %b: !ascend.tensor<[8, 4], f32, ub>) {
  %joined = ascend.concat %a, %b dim 1
      : (!ascend.tensor<[8, 2], f32, ub>, !ascend.tensor<[8, 4], f32, ub>) -> !ascend.tensor<[8, 6], f32, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, 6], f32, ub> -> !ascend.tensor<[8, 6], f16, ub>
  func.return
}

// CHECK-LABEL: @alignment_lost
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, 7], f32, ub>
// REMARK-NEXT: left in f32: input 1 may lose its alignment to 4, from rows of 20 bytes to 10 bytes, and the concat cannot gather: input 1 has extent 5 on dim 1, and input 0 has 2
func.func @alignment_lost(%a: !ascend.tensor<[8, 2], f32, ub>, %b: !ascend.tensor<[8, 5], f32, ub>) {
  %joined = ascend.concat %a, %b dim 1
      : (!ascend.tensor<[8, 2], f32, ub>, !ascend.tensor<[8, 5], f32, ub>) -> !ascend.tensor<[8, 7], f32, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, 7], f32, ub> -> !ascend.tensor<[8, 7], f16, ub>
  func.return
}

// CHECK-LABEL: @never_aligned
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, 4*n + 4], i8, ub>
// REMARK-NEXT: now joins in i8: i8 is narrower than f16, and no row loses its alignment
func.func @never_aligned(%a: !ascend.tensor<[8, 2*n + 1], f16, ub>, %b: !ascend.tensor<[8, 2*n + 3], f16, ub>) {
  %joined = ascend.concat %a, %b dim 1
      : (!ascend.tensor<[8, 2*n + 1], f16, ub>, !ascend.tensor<[8, 2*n + 3], f16, ub>) -> !ascend.tensor<[8, 4*n + 4], f16, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, 4*n + 4], f16, ub> -> !ascend.tensor<[8, 4*n + 4], i8, ub>
  func.return
}

// CHECK-LABEL: @perhaps_aligned
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, 2*n + 2], f16, ub>
// REMARK-NEXT: left in f16: input 0 may lose its alignment to 4, from rows of 2*n bytes to n bytes
func.func @perhaps_aligned(%a: !ascend.tensor<[8, n], f16, ub>, %b: !ascend.tensor<[8, n + 2], f16, ub>) {
  %joined = ascend.concat %a, %b dim 1
      : (!ascend.tensor<[8, n], f16, ub>, !ascend.tensor<[8, n + 2], f16, ub>) -> !ascend.tensor<[8, 2*n + 2], f16, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, 2*n + 2], f16, ub> -> !ascend.tensor<[8, 2*n + 2], i8, ub>
  func.return
}

// CHECK-LABEL: @longest_row_to_gather
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, n + 32], f16, ub>
// REMARK-NEXT: now joins in f16: f16 is narrower than f32, and the concat can gather
func.func @longest_row_to_gather(%a: !ascend.tensor<[8, 32], f32, ub>, %b: !ascend.tensor<[8, n], f32, ub>) {
  %joined = ascend.concat %a, %b dim 1
      : (!ascend.tensor<[8, 32], f32, ub>, !ascend.tensor<[8, n], f32, ub>) -> !ascend.tensor<[8, n + 32], f32, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, n + 32], f32, ub> -> !ascend.tensor<[8, n + 32], f16, ub>
  func.return
}

// CHECK-LABEL: @row_too_long
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, 66], f32, ub>
// REMARK-NEXT: left in f32: {{.*}} cannot gather: rows of 132 bytes are over the gather's limit of 128
func.func @row_too_long(%a: !ascend.tensor<[8, 33], f32, ub>, %b: !ascend.tensor<[8, 33], f32, ub>) {
  %joined = ascend.concat %a, %b dim 1
      : (!ascend.tensor<[8, 33], f32, ub>, !ascend.tensor<[8, 33], f32, ub>) -> !ascend.tensor<[8, 66], f32, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, 66], f32, ub> -> !ascend.tensor<[8, 66], f16, ub>
  func.return
}

!three_copies = !ascend.tensor<[8, 3], f32, ub>

// CHECK-LABEL: @three_copies
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, 12], f16, ub>
// REMARK-NEXT: now joins in f16: f16 is narrower than f32, and the concat can gather
func.func @three_copies(%a: !three_copies) {
  %joined = ascend.concat %a, %a, %a, %a dim 1
      : (!three_copies, !three_copies, !three_copies, !three_copies) -> !ascend.tensor<[8, 12], f32, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, 12], f32, ub> -> !ascend.tensor<[8, 12], f16, ub>
  func.return
}

!four_copies = !ascend.tensor<[8, 3], f32, ub>

// CHECK-LABEL: @four_copies
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, 15], f32, ub>
// REMARK-NEXT: left in f32: {{.*}} cannot gather: 4 positions need a copy, over the limit of 3
func.func @four_copies(%a: !four_copies) {
  %joined = ascend.concat %a, %a, %a, %a, %a dim 1
      : (!four_copies, !four_copies, !four_copies, !four_copies, !four_copies) -> !ascend.tensor<[8, 15], f32, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, 15], f32, ub> -> !ascend.tensor<[8, 15], f16, ub>
  func.return
}

!only_loads = !ascend.tensor<[8, 3], f32, ub>

// CHECK-LABEL: @only_loads
// CHECK: ascend.concat {{.*}} -> !ascend.tensor<[8, 15], f16, ub>
// REMARK-NEXT: now joins in f16: f16 is narrower than f32, and the concat can gather
func.func @only_loads(%x: !ascend.tensor<[8, 3], f32>) {
  %a = ascend.load %x : !ascend.tensor<[8, 3], f32> -> !only_loads
  %joined = ascend.concat %a, %a, %a, %a, %a dim 1
      : (!only_loads, !only_loads, !only_loads, !only_loads, !only_loads) -> !ascend.tensor<[8, 15], f32, ub>
  %narrow = ascend.cast %joined : !ascend.tensor<[8, 15], f32, ub> -> !ascend.tensor<[8, 15], f16, ub>
  func.return
}

!f16 = !ascend.tensor<[2, 4, 5], f16, ub>
!f32 = !ascend.tensor<[2, 4, 5], f32, ub>
!i8 = !ascend.tensor<[2, 4, 5], i8, ub>
!ui8 = !ascend.tensor<[2, 4, 5], ui8, ub>
!i8x2 = !ascend.tensor<[4, 4, 5], i8, ub>
!ui8x2 = !ascend.tensor<[4, 4, 5], ui8, ub>

// CHECK-LABEL: @one_input_is_no_reverse_cast
// CHECK: ascend.concat %unsigned, %b
// REMARK-NEXT: left in ui8: i8 is not narrower than ui8, and input 1 is not a cast from i8
func.func @one_input_is_no_reverse_cast(%a: !i8, %b: !ui8) {
  %unsigned = ascend.cast %a : !i8 -> !ui8
  %joined = ascend.concat %unsigned, %b dim 0 : (!ui8, !ui8) -> !ui8x2
  %back = ascend.cast %joined : !ui8x2 -> !i8x2
  func.return
}

// CANN cancels this pair, which turns 2049 into 2048 and 70000 into infinity.
// CHECK-LABEL: @f32_through_f16
// EXACT: ascend.concat %half
// LOSSY-NEXT: ascend.concat %a
// REMARK-NEXT: left in f16: f32 is not narrower than f16, and input 0 does not cancel: f32 through f16 changes values
func.func @f32_through_f16(%a: !f32) {
  %half = ascend.cast %a : !f32 -> !f16
  %joined = ascend.concat %half dim 0 : (!f16) -> !f16
  %back = ascend.cast %joined : !f16 -> !f32
  func.return
}

!flat = !ascend.tensor<[999], i8>
!gm = !ascend.tensor<[2, 4, 5], i8>

// The gap on axis 0 does not count.
// CHECK-LABEL: @one_discontinuity
// CHECK: ascend.concat %a dim 0
// REMARK-NEXT: now joins in i8: every input is a reverse cast that cancels; casts: 0 new, 1 cancelled
func.func @one_discontinuity(%x: !flat) {
  %v = ascend.as_strided %x offset 0 strides [100, 20, 1] : !flat -> !gm
  %a = ascend.load %v : !gm -> !i8
  %unsigned = ascend.cast %a : !i8 -> !ui8
  %joined = ascend.concat %unsigned dim 0 : (!ui8) -> !ui8
  %back = ascend.cast %joined : !ui8 -> !i8
  func.return
}

// CHECK-LABEL: @two_discontinuities
// CHECK: ascend.concat %unsigned dim 0
// REMARK-NEXT: left in ui8: i8 is not narrower than ui8, and the load at {{.*}} has 2 discontinuities: extents [2, 4, 5], strides [100, 20, 2]
func.func @two_discontinuities(%x: !flat) {
  %v = ascend.as_strided %x offset 0 strides [100, 20, 2] : !flat -> !gm
  %a = ascend.load %v : !gm -> !i8
  %unsigned = ascend.cast %a : !i8 -> !ui8
  %joined = ascend.concat %unsigned dim 0 : (!ui8) -> !ui8
  %back = ascend.cast %joined : !ui8 -> !i8
  func.return
}

// CHECK-LABEL: @stride_of_zero_is_skipped
// CHECK: ascend.concat %a dim 0
// REMARK-NEXT: now joins in i8: every input is a reverse cast that cancels; casts: 0 new, 1 cancelled
func.func @stride_of_zero_is_skipped(%x: !flat) {
  %v = ascend.as_strided %x offset 0 strides [100, 0, 2] : !flat -> !gm
  %a = ascend.load %v : !gm -> !i8
  %unsigned = ascend.cast %a : !i8 -> !ui8
  %joined = ascend.concat %unsigned dim 0 : (!ui8) -> !ui8
  %back = ascend.cast %joined : !ui8 -> !i8
  func.return
}

// CHECK-LABEL: @unknown_stride_counts
// CHECK: ascend.concat %unsigned dim 0
// REMARK-NEXT: has 2 discontinuities: extents [2, 4, 5], strides [100, n, 2]
func.func @unknown_stride_counts(%x: !flat) {
  %v = ascend.as_strided %x offset 0 strides [100, n, 2] : !flat -> !gm
  %a = ascend.load %v : !gm -> !i8
  %unsigned = ascend.cast %a : !i8 -> !ui8
  %joined = ascend.concat %unsigned dim 0 : (!ui8) -> !ui8
  %back = ascend.cast %joined : !ui8 -> !i8
  func.return
}

// CHECK-LABEL: @extent_of_one_is_skipped
// CHECK: ascend.concat %a dim 0
// REMARK-NEXT: now joins in i8: every input is a reverse cast that cancels; casts: 0 new, 1 cancelled
func.func @extent_of_one_is_skipped(%x: !flat) {
  %v = ascend.as_strided %x offset 0 strides [100, 20, 1, 7] : !flat -> !ascend.tensor<[2, 4, 5, 1], i8>
  %loaded = ascend.load %v : !ascend.tensor<[2, 4, 5, 1], i8> -> !ascend.tensor<[2, 4, 5, 1], i8, ub>
  %a = ascend.reshape %loaded : !ascend.tensor<[2, 4, 5, 1], i8, ub> -> !i8
  %unsigned = ascend.cast %a : !i8 -> !ui8
  %joined = ascend.concat %unsigned dim 0 : (!ui8) -> !ui8
  %back = ascend.cast %joined : !ui8 -> !i8
  func.return
}

// CHECK-LABEL: @load_further_upstream
// CHECK: ascend.concat %unsigned dim 0
// REMARK-NEXT: has 2 discontinuities: extents [2, 4, 5], strides [20, 1, 4]
func.func @load_further_upstream(%x: !ascend.tensor<[2, 5, 4], i8>, %b: !i8) {
  %v = ascend.transpose %x perm [0, 2, 1] : !ascend.tensor<[2, 5, 4], i8> -> !gm
  %loaded = ascend.load %v : !gm -> !i8
  %a = ascend.add %b, %loaded : !i8
  %unsigned = ascend.cast %a : !i8 -> !ui8
  %joined = ascend.concat %unsigned dim 0 : (!ui8) -> !ui8
  %back = ascend.cast %joined : !ui8 -> !i8
  func.return
}

// CHECK-LABEL: @upstream_stops_at_loads
// CHECK: ascend.concat %a dim 0
// REMARK-NEXT: now joins in i8: every input is a reverse cast that cancels; casts: 0 new, 1 cancelled
func.func @upstream_stops_at_loads(%x: !ascend.tensor<[2, 5, 4], i8>) {
  %v = ascend.transpose %x perm [0, 2, 1] : !ascend.tensor<[2, 5, 4], i8> -> !gm
  %loaded = ascend.load %v : !gm -> !i8
  %stored = ascend.store %loaded : !i8 -> !gm
  %a = ascend.load %stored : !gm -> !i8
  %unsigned = ascend.cast %a : !i8 -> !ui8
  %joined = ascend.concat %unsigned dim 0 : (!ui8) -> !ui8
  %back = ascend.cast %joined : !ui8 -> !i8
  func.return
}
