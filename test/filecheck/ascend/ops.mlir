// RUN: ROUNDTRIP
// RUN: ROUNDTRIP_GENERIC

func.func @types(%scalar: !ascend.tensor<[], i1>, %empty: !ascend.tensor<[0, 3], ui16>, %deep: !ascend.tensor<[1, 2, 1, 2, 1, 2, 1, 2], complex<f32>>) {
  func.return
}
// CHECK:      func.func @types(%scalar: !ascend.tensor<[], i1>, %empty: !ascend.tensor<[0, 3], ui16>, %deep: !ascend.tensor<[1, 2, 1, 2, 1, 2, 1, 2], complex<f32>>) {

func.func @narrow_floats(%a: !ascend.tensor<[2], f8E4M3FN>, %b: !ascend.tensor<[2], f8E5M2>, %c: !ascend.tensor<[2], f8E8M0FNU>, %d: !ascend.tensor<[2], !ascend.hif8>, %e: !ascend.tensor<[2], f4E2M1FN>, %f: !ascend.tensor<[2], !ascend.f4e1m2>) {
  func.return
}
// CHECK:      func.func @narrow_floats(%a: !ascend.tensor<[2], f8E4M3FN>, %b: !ascend.tensor<[2], f8E5M2>, %c: !ascend.tensor<[2], f8E8M0FNU>, %d: !ascend.tensor<[2], !ascend.hif8>, %e: !ascend.tensor<[2], f4E2M1FN>, %f: !ascend.tensor<[2], !ascend.f4e1m2>) {

func.func @clauses(%a: !ascend.tensor<[n, 16], bf16, ub, valid [n, 15], origin [8, k]>, %b: !ascend.tensor<[4], f32, bt>, %c: !ascend.tensor<[4], ui64, fix, origin [-2]>) {
  func.return
}
// CHECK:      func.func @clauses(%a: !ascend.tensor<[n, 16], bf16, ub, valid [n, 15], origin [8, k]>, %b: !ascend.tensor<[4], f32, bt>, %c: !ascend.tensor<[4], ui64, fix, origin [-2]>) {

func.func @moves(%x: !ascend.tensor<[32, 16], f16>) {
  %a = ascend.load %x : !ascend.tensor<[32, 16], f16> -> !ascend.tensor<[32, 16], f16, ub>
  %b = ascend.ub2ub %a : !ascend.tensor<[32, 16], f16, ub>
  %c = ascend.store %b : !ascend.tensor<[32, 16], f16, ub> -> !ascend.tensor<[32, 16], f16>
  %d = ascend.copy_in %x from [8, 0] : !ascend.tensor<[32, 16], f16> -> !ascend.tensor<[16, 16], f16, l1, origin [8, 0]>
  %e = ascend.move %d from [8, 0] : !ascend.tensor<[16, 16], f16, l1, origin [8, 0]> -> !ascend.tensor<[16, 16], f16, l0a>
  func.return
}
// CHECK:      func.func @moves(%x: !ascend.tensor<[32, 16], f16>) {
// CHECK-NEXT:   %a = ascend.load %x : !ascend.tensor<[32, 16], f16> -> !ascend.tensor<[32, 16], f16, ub>
// CHECK-NEXT:   %b = ascend.ub2ub %a : !ascend.tensor<[32, 16], f16, ub>
// CHECK-NEXT:   %c = ascend.store %b : !ascend.tensor<[32, 16], f16, ub> -> !ascend.tensor<[32, 16], f16>
// CHECK-NEXT:   %d = ascend.copy_in %x from [8, 0] : !ascend.tensor<[32, 16], f16> -> !ascend.tensor<[16, 16], f16, l1, origin [8, 0]>
// CHECK-NEXT:   %e = ascend.move %d from [8, 0] : !ascend.tensor<[16, 16], f16, l1, origin [8, 0]> -> !ascend.tensor<[16, 16], f16, l0a>

func.func @layouts(%x: !ascend.tensor<[n, 64], f32>, %flat: !ascend.tensor<[64], f32>) {
  %a = ascend.view %x from [0, 32] : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[n, 32], f32>
  %b = ascend.view %x from [n - 1, 0] step [-1, 2] : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[n, 32], f32>
  %c = ascend.reshape %x : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[2*n, 32], f32>
  %d = ascend.transpose %x perm [1, 0] : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[64, n], f32>
  %e = ascend.broadcast %flat : !ascend.tensor<[64], f32> -> !ascend.tensor<[m, 2, 64], f32>
  %f = ascend.as_strided %flat offset k + 4 strides [8, 1] : !ascend.tensor<[64], f32> -> !ascend.tensor<[4, 3], f32>
  %g = ascend.as_strided_scatter %f into %flat offset 4 strides [8, -1] : (!ascend.tensor<[4, 3], f32>, !ascend.tensor<[64], f32>) -> !ascend.tensor<[64], f32>
  func.return
}
// CHECK:      func.func @layouts(%x: !ascend.tensor<[n, 64], f32>, %flat: !ascend.tensor<[64], f32>) {
// CHECK-NEXT:   %a = ascend.view %x from [0, 32] : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[n, 32], f32>
// CHECK-NEXT:   %b = ascend.view %x from [n - 1, 0] step [-1, 2] : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[n, 32], f32>
// CHECK-NEXT:   %c = ascend.reshape %x : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[2*n, 32], f32>
// CHECK-NEXT:   %d = ascend.transpose %x perm [1, 0] : !ascend.tensor<[n, 64], f32> -> !ascend.tensor<[64, n], f32>
// CHECK-NEXT:   %e = ascend.broadcast %flat : !ascend.tensor<[64], f32> -> !ascend.tensor<[m, 2, 64], f32>
// CHECK-NEXT:   %f = ascend.as_strided %flat offset k + 4 strides [8, 1] : !ascend.tensor<[64], f32> -> !ascend.tensor<[4, 3], f32>
// CHECK-NEXT:   %g = ascend.as_strided_scatter %f into %flat offset 4 strides [8, -1] : (!ascend.tensor<[4, 3], f32>, !ascend.tensor<[64], f32>) -> !ascend.tensor<[64], f32>

func.func @joins(%x: !ascend.tensor<[n, 3], i8, ub>, %y: !ascend.tensor<[n, m], i8, ub>) {
  %a = ascend.concat %x, %y dim 1 : (!ascend.tensor<[n, 3], i8, ub>, !ascend.tensor<[n, m], i8, ub>) -> !ascend.tensor<[n, m + 3], i8, ub>
  %b = ascend.concat %x dim 0 {no_reuse_inputs} : (!ascend.tensor<[n, 3], i8, ub>) -> !ascend.tensor<[n, 3], i8, ub>
  %c, %d = ascend.split %x dim 1 : (!ascend.tensor<[n, 3], i8, ub>) -> (!ascend.tensor<[n, 0], i8, ub>, !ascend.tensor<[n, 3], i8, ub>)
  %e = ascend.assemble %x, %d at [[n + 2, 0], [2, 0]] : (!ascend.tensor<[n, 3], i8, ub>, !ascend.tensor<[n, 3], i8, ub>) -> !ascend.tensor<[2*n, 3], i8, ub, origin [2, 0]>
  func.return
}
// CHECK:      func.func @joins(%x: !ascend.tensor<[n, 3], i8, ub>, %y: !ascend.tensor<[n, m], i8, ub>) {
// CHECK-NEXT:   %a = ascend.concat %x, %y dim 1 : (!ascend.tensor<[n, 3], i8, ub>, !ascend.tensor<[n, m], i8, ub>) -> !ascend.tensor<[n, m + 3], i8, ub>
// CHECK-NEXT:   %b = ascend.concat %x dim 0 {no_reuse_inputs} : (!ascend.tensor<[n, 3], i8, ub>) -> !ascend.tensor<[n, 3], i8, ub>
// CHECK-NEXT:   %c, %d = ascend.split %x dim 1 : (!ascend.tensor<[n, 3], i8, ub>) -> (!ascend.tensor<[n, 0], i8, ub>, !ascend.tensor<[n, 3], i8, ub>)
// CHECK-NEXT:   %e = ascend.assemble %x, %d at {{\[\[}}n + 2, 0], [2, 0]] : (!ascend.tensor<[n, 3], i8, ub>, !ascend.tensor<[n, 3], i8, ub>) -> !ascend.tensor<[2*n, 3], i8, ub, origin [2, 0]>

func.func @constants() {
  %a = ascend.constant dense<0.5> : !ascend.tensor<[n, 4], f32>
  %b = ascend.constant dense<[[1, -2], [3, 4]]> : !ascend.tensor<[2, 2], i32>
  %c = ascend.constant dense<[0.0, -0.0]> : !ascend.tensor<[2], f16>
  %d = ascend.constant dense<16777216.0> : !ascend.tensor<[], f32>
  %e = ascend.constant dense<"0x0100C07F"> : !ascend.tensor<[], f32>
  %f = ascend.constant dense<[true, false]> : !ascend.tensor<[2], i1>
  func.return
}
// CHECK:      func.func @constants() {
// CHECK-NEXT:   %a = ascend.constant dense<0.5> : !ascend.tensor<[n, 4], f32>
// CHECK-NEXT:   %b = ascend.constant dense<{{\[\[}}1, -2], [3, 4]]> : !ascend.tensor<[2, 2], i32>
// CHECK-NEXT:   %c = ascend.constant dense<[0.0, -0.0]> : !ascend.tensor<[2], f16>
// CHECK-NEXT:   %d = ascend.constant dense<16777216.0> : !ascend.tensor<[], f32>
// CHECK-NEXT:   %e = ascend.constant dense<"0x0100C07F"> : !ascend.tensor<[], f32>
// CHECK-NEXT:   %f = ascend.constant dense<[true, false]> : !ascend.tensor<[2], i1>

func.func @casts(%x: !ascend.tensor<[n], f32>) {
  %a = ascend.cast %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], f16>
  %b = ascend.cast %x {saturate} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], f16>
  %rint = ascend.cast %x {round = "rint"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
  %away = ascend.cast %x {round = "away"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
  %floor = ascend.cast %x {round = "floor"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
  %ceil = ascend.cast %x {round = "ceil"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
  %trunc = ascend.cast %x {round = "trunc"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
  %odd = ascend.cast %x {round = "odd"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
  func.return
}
// CHECK:      func.func @casts(%x: !ascend.tensor<[n], f32>) {
// CHECK-NEXT:   %a = ascend.cast %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], f16>
// CHECK-NEXT:   %b = ascend.cast %x {saturate} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], f16>
// CHECK-NEXT:   %rint = ascend.cast %x {round = "rint"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
// CHECK-NEXT:   %away = ascend.cast %x {round = "away"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
// CHECK-NEXT:   %floor = ascend.cast %x {round = "floor"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
// CHECK-NEXT:   %ceil = ascend.cast %x {round = "ceil"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
// CHECK-NEXT:   %trunc = ascend.cast %x {round = "trunc"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>
// CHECK-NEXT:   %odd = ascend.cast %x {round = "odd"} : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i32>

func.func @arithmetic(%x: !ascend.tensor<[n], f32>, %y: !ascend.tensor<[n], f32>) {
  %neg = ascend.neg %x : !ascend.tensor<[n], f32>
  %abs = ascend.abs %x : !ascend.tensor<[n], f32>
  %relu = ascend.relu %x : !ascend.tensor<[n], f32>
  %exp = ascend.exp %x : !ascend.tensor<[n], f32>
  %log = ascend.log %x : !ascend.tensor<[n], f32>
  %sqrt = ascend.sqrt %x : !ascend.tensor<[n], f32>
  %rsqrt = ascend.rsqrt %x : !ascend.tensor<[n], f32>
  %sin = ascend.sin %x : !ascend.tensor<[n], f32>
  %cos = ascend.cos %x : !ascend.tensor<[n], f32>
  %tanh = ascend.tanh %x : !ascend.tensor<[n], f32>
  %sigmoid = ascend.sigmoid %x : !ascend.tensor<[n], f32>
  %add = ascend.add %x, %y : !ascend.tensor<[n], f32>
  %sub = ascend.sub %x, %y : !ascend.tensor<[n], f32>
  %mul = ascend.mul %x, %y : !ascend.tensor<[n], f32>
  %div = ascend.div %x, %y : !ascend.tensor<[n], f32>
  %min = ascend.min %x, %y : !ascend.tensor<[n], f32>
  %max = ascend.max %x, %y : !ascend.tensor<[n], f32>
  func.return
}
// CHECK:      func.func @arithmetic(%x: !ascend.tensor<[n], f32>, %y: !ascend.tensor<[n], f32>) {
// CHECK-NEXT:   %neg = ascend.neg %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %abs = ascend.abs %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %relu = ascend.relu %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %exp = ascend.exp %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %log = ascend.log %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %sqrt = ascend.sqrt %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %rsqrt = ascend.rsqrt %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %sin = ascend.sin %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %cos = ascend.cos %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %tanh = ascend.tanh %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %sigmoid = ascend.sigmoid %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %add = ascend.add %x, %y : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %sub = ascend.sub %x, %y : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %mul = ascend.mul %x, %y : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %div = ascend.div %x, %y : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %min = ascend.min %x, %y : !ascend.tensor<[n], f32>
// CHECK-NEXT:   %max = ascend.max %x, %y : !ascend.tensor<[n], f32>

func.func @matmul(%a: !ascend.tensor<[16, 32], f16, l0a>, %b: !ascend.tensor<[32, 8], f16, l0b>) {
  %c = ascend.matmul %a, %b : (!ascend.tensor<[16, 32], f16, l0a>, !ascend.tensor<[32, 8], f16, l0b>) -> !ascend.tensor<[16, 8], f32, l0c>
  %d = ascend.matmul %a, %b acc %c : (!ascend.tensor<[16, 32], f16, l0a>, !ascend.tensor<[32, 8], f16, l0b>, !ascend.tensor<[16, 8], f32, l0c>) -> !ascend.tensor<[16, 8], f32, l0c>
  func.return
}
// CHECK:      func.func @matmul(%a: !ascend.tensor<[16, 32], f16, l0a>, %b: !ascend.tensor<[32, 8], f16, l0b>) {
// CHECK-NEXT:   %c = ascend.matmul %a, %b : (!ascend.tensor<[16, 32], f16, l0a>, !ascend.tensor<[32, 8], f16, l0b>) -> !ascend.tensor<[16, 8], f32, l0c>
// CHECK-NEXT:   %d = ascend.matmul %a, %b acc %c : (!ascend.tensor<[16, 32], f16, l0a>, !ascend.tensor<[32, 8], f16, l0b>, !ascend.tensor<[16, 8], f32, l0c>) -> !ascend.tensor<[16, 8], f32, l0c>

func.func @attributes(%x: !ascend.tensor<[4], f32>) {
  %a = ascend.neg %x {subgraph = 1 : i64, dont_touch, vendor.note = "kept"} : !ascend.tensor<[4], f32>
  %b = ascend.constant dense<1.0> {dont_touch} : !ascend.tensor<[4], f32>
  func.return
}
// CHECK:      func.func @attributes(%x: !ascend.tensor<[4], f32>) {
// CHECK-NEXT:   %a = ascend.neg %x {subgraph = 1 : i64, dont_touch, vendor.note = "kept"} : !ascend.tensor<[4], f32>
// CHECK-NEXT:   %b = ascend.constant dense<1.0> {dont_touch} : !ascend.tensor<[4], f32>

// Sizes, clauses and literals print in one form, however they were written.
func.func @canonical(%x: !ascend.tensor<[(n + 1)*(m + 2) - 2, n - n], f32, gm, origin [0, 0]>) {
  %a = ascend.constant dense<[2, 2]> : !ascend.tensor<[2], f16>
  %b = ascend.constant dense<"0x003C0040"> : !ascend.tensor<[2], f16>
  %c = ascend.constant dense<-inf> : !ascend.tensor<[2], f32>
  %d = ascend.constant dense<0x3F80> : !ascend.tensor<[], bf16>
  func.return
}
// CHECK:      func.func @canonical(%x: !ascend.tensor<[m*n + m + 2*n, 0], f32>) {
// CHECK-NEXT:   %a = ascend.constant dense<2.0> :
// CHECK-NEXT:   %b = ascend.constant dense<[1.0, 2.0]> :
// CHECK-NEXT:   %c = ascend.constant dense<"0x000080FF"> :
// CHECK-NEXT:   %d = ascend.constant dense<1.0> :

func.func @generic(%x: !ascend.tensor<[8], f32>) {
  %a = "ascend.view"(%x) <{from = #ascend<sizes [7]>, step = #ascend<sizes [-1]>}> : (!ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32>
  %b = "ascend.concat"(%a) <{dim = 0 : i64}> : (!ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32>
  %c = "ascend.constant"() <{value = #ascend.bits<"0x0000803F">}> : () -> !ascend.tensor<[8], f32>
  func.return
}
// CHECK:      func.func @generic
// CHECK-NEXT:   %a = ascend.view %x from [7] step [-1] :
// CHECK-NEXT:   %b = ascend.concat %a dim 0 :
// CHECK-NEXT:   %c = ascend.constant dense<1.0> :
