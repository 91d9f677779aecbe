// RUN: ROUNDTRIP
// RUN: ROUNDTRIP_GENERIC

func.func @elementwise(%x: !ascend.tensor<[n], f32>, %i: !ascend.tensor<[n], i32>) {
  %eq = ascend.compare eq %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
  %ne = ascend.compare ne %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
  %lt = ascend.compare lt %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
  %le = ascend.compare le %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
  %gt = ascend.compare gt %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
  %ge = ascend.compare ge %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
  %select = ascend.select %lt, %x, %x : !ascend.tensor<[n], i1>, !ascend.tensor<[n], f32>
  %and = ascend.and %eq, %ne : !ascend.tensor<[n], i1>
  %or = ascend.or %i, %i : !ascend.tensor<[n], i32>
  %xor = ascend.xor %i, %i : !ascend.tensor<[n], i32>
  %not = ascend.not %eq : !ascend.tensor<[n], i1>
  %floor = ascend.floor %x : !ascend.tensor<[n], f32>
  %ceil = ascend.ceil %x : !ascend.tensor<[n], f32>
  %round = ascend.round %x : !ascend.tensor<[n], f32>
  %erf = ascend.erf %x : !ascend.tensor<[n], f32>
  %pow = ascend.pow %x, %x : !ascend.tensor<[n], f32>
  %bits = ascend.bitcast %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], ui32>
  %bytes = ascend.reinterpret %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n, 4], ui8>
  %iota = ascend.iota : !ascend.tensor<[2*n], i64>
  func.return
}
// CHECK-LABEL: func.func @elementwise(
// CHECK-NEXT:    %eq = ascend.compare eq %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
// CHECK-NEXT:    %ne = ascend.compare ne %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
// CHECK-NEXT:    %lt = ascend.compare lt %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
// CHECK-NEXT:    %le = ascend.compare le %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
// CHECK-NEXT:    %gt = ascend.compare gt %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
// CHECK-NEXT:    %ge = ascend.compare ge %x, %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], i1>
// CHECK-NEXT:    %select = ascend.select %lt, %x, %x : !ascend.tensor<[n], i1>, !ascend.tensor<[n], f32>
// CHECK-NEXT:    %and = ascend.and %eq, %ne : !ascend.tensor<[n], i1>
// CHECK-NEXT:    %or = ascend.or %i, %i : !ascend.tensor<[n], i32>
// CHECK-NEXT:    %xor = ascend.xor %i, %i : !ascend.tensor<[n], i32>
// CHECK-NEXT:    %not = ascend.not %eq : !ascend.tensor<[n], i1>
// CHECK-NEXT:    %floor = ascend.floor %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:    %ceil = ascend.ceil %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:    %round = ascend.round %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:    %erf = ascend.erf %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:    %pow = ascend.pow %x, %x : !ascend.tensor<[n], f32>
// CHECK-NEXT:    %bits = ascend.bitcast %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n], ui32>
// CHECK-NEXT:    %bytes = ascend.reinterpret %x : !ascend.tensor<[n], f32> -> !ascend.tensor<[n, 4], ui8>
// CHECK-NEXT:    %iota = ascend.iota : !ascend.tensor<[2*n], i64>

func.func @along_axes(%x: !ascend.tensor<[n, 0, 64], f16>, %u: !ascend.tensor<[4, m], i32, ub>) {
  %sum = ascend.reduce add %x dims [0, 2] : !ascend.tensor<[n, 0, 64], f16> -> !ascend.tensor<[1, 0, 1], f16>
  %empty = ascend.reduce max %x dims [1] : !ascend.tensor<[n, 0, 64], f16> -> !ascend.tensor<[n, 1, 64], f16>
  %least = ascend.reduce min %u dims [1] : !ascend.tensor<[4, m], i32, ub> -> !ascend.tensor<[4, 1], i32, ub>
  %argmax = ascend.argmax %x dim 2 : !ascend.tensor<[n, 0, 64], f16> -> !ascend.tensor<[n, 0, 1], i64>
  %argmin = ascend.argmin %u dim 0 : !ascend.tensor<[4, m], i32, ub> -> !ascend.tensor<[1, m], i32, ub>
  %running = ascend.cumsum %u dim 1 : !ascend.tensor<[4, m], i32, ub>
  func.return
}
// CHECK-LABEL: func.func @along_axes(
// CHECK-NEXT:    %sum = ascend.reduce add %x dims [0, 2] : !ascend.tensor<[n, 0, 64], f16> -> !ascend.tensor<[1, 0, 1], f16>
// CHECK-NEXT:    %empty = ascend.reduce max %x dims [1] : !ascend.tensor<[n, 0, 64], f16> -> !ascend.tensor<[n, 1, 64], f16>
// CHECK-NEXT:    %least = ascend.reduce min %u dims [1] : !ascend.tensor<[4, m], i32, ub> -> !ascend.tensor<[4, 1], i32, ub>
// CHECK-NEXT:    %argmax = ascend.argmax %x dim 2 : !ascend.tensor<[n, 0, 64], f16> -> !ascend.tensor<[n, 0, 1], i64>
// CHECK-NEXT:    %argmin = ascend.argmin %u dim 0 : !ascend.tensor<[4, m], i32, ub> -> !ascend.tensor<[1, m], i32, ub>
// CHECK-NEXT:    %running = ascend.cumsum %u dim 1 : !ascend.tensor<[4, m], i32, ub>

func.func @by_data(%x: !ascend.tensor<[2, 30, 7, 5], f32>, %i: !ascend.tensor<[n], i64>, %j: !ascend.tensor<[n], i32>) {
  %rows = ascend.gather %x[%i] dim 1 : (!ascend.tensor<[2, 30, 7, 5], f32>, !ascend.tensor<[n], i64>) -> !ascend.tensor<[2, n, 7, 5], f32>
  %cells = ascend.gather %x[%i, %j] dim 1 {negative_indices} : (!ascend.tensor<[2, 30, 7, 5], f32>, !ascend.tensor<[n], i64>, !ascend.tensor<[n], i32>) -> !ascend.tensor<[2, n, 5], f32>
  %replaced = ascend.scatter replace %rows into %x[%i] dim 1 : (!ascend.tensor<[2, n, 7, 5], f32>, !ascend.tensor<[2, 30, 7, 5], f32>, !ascend.tensor<[n], i64>) -> !ascend.tensor<[2, 30, 7, 5], f32>
  %added = ascend.scatter add %cells into %x[%i, %j] dim 1 {negative_indices} : (!ascend.tensor<[2, n, 5], f32>, !ascend.tensor<[2, 30, 7, 5], f32>, !ascend.tensor<[n], i64>, !ascend.tensor<[n], i32>) -> !ascend.tensor<[2, 30, 7, 5], f32>
  func.return
}
// CHECK-LABEL: func.func @by_data(
// CHECK-NEXT:    %rows = ascend.gather %x[%i] dim 1 : (!ascend.tensor<[2, 30, 7, 5], f32>, !ascend.tensor<[n], i64>) -> !ascend.tensor<[2, n, 7, 5], f32>
// CHECK-NEXT:    %cells = ascend.gather %x[%i, %j] dim 1 {negative_indices} : (!ascend.tensor<[2, 30, 7, 5], f32>, !ascend.tensor<[n], i64>, !ascend.tensor<[n], i32>) -> !ascend.tensor<[2, n, 5], f32>
// CHECK-NEXT:    %replaced = ascend.scatter replace %rows into %x[%i] dim 1 : (!ascend.tensor<[2, n, 7, 5], f32>, !ascend.tensor<[2, 30, 7, 5], f32>, !ascend.tensor<[n], i64>) -> !ascend.tensor<[2, 30, 7, 5], f32>
// CHECK-NEXT:    %added = ascend.scatter add %cells into %x[%i, %j] dim 1 {negative_indices} : (!ascend.tensor<[2, n, 5], f32>, !ascend.tensor<[2, 30, 7, 5], f32>, !ascend.tensor<[n], i64>, !ascend.tensor<[n], i32>) -> !ascend.tensor<[2, 30, 7, 5], f32>

func.func @products(%a: !ascend.tensor<[2, 1, n, 64], f16>, %b: !ascend.tensor<[5, 64, 48], f16>, %c: !ascend.tensor<[2, 5, n, 48], f16>) {
  %wide = ascend.matmul %a, %b : (!ascend.tensor<[2, 1, n, 64], f16>, !ascend.tensor<[5, 64, 48], f16>) -> !ascend.tensor<[2, 5, n, 48], f32>
  %narrow = ascend.matmul %a, %b acc %c : (!ascend.tensor<[2, 1, n, 64], f16>, !ascend.tensor<[5, 64, 48], f16>, !ascend.tensor<[2, 5, n, 48], f16>) -> !ascend.tensor<[2, 5, n, 48], f16>
  func.return
}
// CHECK-LABEL: func.func @products(
// CHECK-NEXT:    %wide = ascend.matmul %a, %b : (!ascend.tensor<[2, 1, n, 64], f16>, !ascend.tensor<[5, 64, 48], f16>) -> !ascend.tensor<[2, 5, n, 48], f32>
// CHECK-NEXT:    %narrow = ascend.matmul %a, %b acc %c : (!ascend.tensor<[2, 1, n, 64], f16>, !ascend.tensor<[5, 64, 48], f16>, !ascend.tensor<[2, 5, n, 48], f16>) -> !ascend.tensor<[2, 5, n, 48], f16>

func.func @windows(%line: !ascend.tensor<[1, 8, n], i8>, %taps: !ascend.tensor<[4, 8, 3], i8>, %x: !ascend.tensor<[n, 32, 28, 28], f16>, %w: !ascend.tensor<[48, 8, 3, 3], f16>, %b: !ascend.tensor<[48], f16>) {
  %plain = ascend.conv %line, %taps : (!ascend.tensor<[1, 8, n], i8>, !ascend.tensor<[4, 8, 3], i8>) -> !ascend.tensor<[1, 4, n - 2], i32>
  %full = ascend.conv %x, %w bias %b stride [2, 1] padding [[1, 0], [2, 2]] dilation [1, 2] groups 4 : (!ascend.tensor<[n, 32, 28, 28], f16>, !ascend.tensor<[48, 8, 3, 3], f16>, !ascend.tensor<[48], f16>) -> !ascend.tensor<[n, 48, 14, 28], f16>
  %max = ascend.pool max %x window [3, 3] stride [2, 2] {ceil_mode} : !ascend.tensor<[n, 32, 28, 28], f16> -> !ascend.tensor<[n, 32, 14, 14], f16>
  %mean = ascend.pool average %x window [3, 1] padding [[1, 1], [0, 0]] {count_padding} : !ascend.tensor<[n, 32, 28, 28], f16> -> !ascend.tensor<[n, 32, 28, 28], f16>
  func.return
}
// CHECK-LABEL: func.func @windows(
// CHECK-NEXT:    %plain = ascend.conv %line, %taps : (!ascend.tensor<[1, 8, n], i8>, !ascend.tensor<[4, 8, 3], i8>) -> !ascend.tensor<[1, 4, n - 2], i32>
// CHECK-NEXT:    %full = ascend.conv %x, %w bias %b stride [2, 1] padding [[1, 0], [2, 2]] dilation [1, 2] groups 4 : (!ascend.tensor<[n, 32, 28, 28], f16>, !ascend.tensor<[48, 8, 3, 3], f16>, !ascend.tensor<[48], f16>) -> !ascend.tensor<[n, 48, 14, 28], f16>
// CHECK-NEXT:    %max = ascend.pool max %x window [3, 3] stride [2, 2] {ceil_mode} : !ascend.tensor<[n, 32, 28, 28], f16> -> !ascend.tensor<[n, 32, 14, 14], f16>
// CHECK-NEXT:    %mean = ascend.pool average %x window [3, 1] padding [[1, 1], [0, 0]] {count_padding} : !ascend.tensor<[n, 32, 28, 28], f16> -> !ascend.tensor<[n, 32, 28, 28], f16>

func.func @composites(%x: !ascend.tensor<[n, 64], f16>, %w: !ascend.tensor<[64], f32>, %b: !ascend.tensor<[64], f16>) {
  %softmax = ascend.softmax %x dim 1 : !ascend.tensor<[n, 64], f16>
  %log = ascend.softmax %x dim 0 {log} : !ascend.tensor<[n, 64], f16>
  %affine = ascend.layer_norm %x weight(%w : !ascend.tensor<[64], f32>) bias(%b : !ascend.tensor<[64], f16>) dim 1 epsilon 1.000000e-05 : !ascend.tensor<[n, 64], f16>
  %shifted = ascend.layer_norm %x bias(%b : !ascend.tensor<[64], f16>) dim 1 epsilon 1.000000e-05 : !ascend.tensor<[n, 64], f16>
  %bare = ascend.layer_norm %x dim 0 epsilon 1.000000e-05 : !ascend.tensor<[n, 64], f16>
  %rms = ascend.rms_norm %x weight(%w : !ascend.tensor<[64], f32>) dim 1 epsilon 1.000000e-06 : !ascend.tensor<[n, 64], f16>
  %gelu = ascend.gelu %x : !ascend.tensor<[n, 64], f16>
  %tanh = ascend.gelu %x {tanh} : !ascend.tensor<[n, 64], f16>
  func.return
}
// CHECK-LABEL: func.func @composites(
// CHECK-NEXT:    %softmax = ascend.softmax %x dim 1 : !ascend.tensor<[n, 64], f16>
// CHECK-NEXT:    %log = ascend.softmax %x dim 0 {log} : !ascend.tensor<[n, 64], f16>
// CHECK-NEXT:    %affine = ascend.layer_norm %x weight(%w : !ascend.tensor<[64], f32>) bias(%b : !ascend.tensor<[64], f16>) dim 1 epsilon 1.000000e-05 : !ascend.tensor<[n, 64], f16>
// CHECK-NEXT:    %shifted = ascend.layer_norm %x bias(%b : !ascend.tensor<[64], f16>) dim 1 epsilon 1.000000e-05 : !ascend.tensor<[n, 64], f16>
// CHECK-NEXT:    %bare = ascend.layer_norm %x dim 0 epsilon 1.000000e-05 : !ascend.tensor<[n, 64], f16>
// CHECK-NEXT:    %rms = ascend.rms_norm %x weight(%w : !ascend.tensor<[64], f32>) dim 1 epsilon 1.000000e-06 : !ascend.tensor<[n, 64], f16>
// CHECK-NEXT:    %gelu = ascend.gelu %x : !ascend.tensor<[n, 64], f16>
// CHECK-NEXT:    %tanh = ascend.gelu %x {tanh} : !ascend.tensor<[n, 64], f16>

func.func @attention(%q: !ascend.tensor<[2, 8, n, 64], f16>, %k: !ascend.tensor<[2, 2, s, 64], f16>, %m: !ascend.tensor<[2, 1, n, s], i1>, %b: !ascend.tensor<[1, 8, 1, s], f32>) {
  %causal = ascend.attention %q, %k, %k scale 1.250000e-01 {causal} : (!ascend.tensor<[2, 8, n, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>) -> !ascend.tensor<[2, 8, n, 64], f16>
  %biased = ascend.attention %q, %k, %k bias(%b : !ascend.tensor<[1, 8, 1, s], f32>) scale 1.250000e-01 : (!ascend.tensor<[2, 8, n, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>) -> !ascend.tensor<[2, 8, n, 64], f16>
  %both = ascend.attention %q, %k, %k mask(%m : !ascend.tensor<[2, 1, n, s], i1>) bias(%b : !ascend.tensor<[1, 8, 1, s], f32>) scale 1.250000e-01 : (!ascend.tensor<[2, 8, n, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>) -> !ascend.tensor<[2, 8, n, 64], f16>
  func.return
}
// CHECK-LABEL: func.func @attention(
// CHECK-NEXT:    %causal = ascend.attention %q, %k, %k scale 1.250000e-01 {causal} : (!ascend.tensor<[2, 8, n, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>) -> !ascend.tensor<[2, 8, n, 64], f16>
// CHECK-NEXT:    %biased = ascend.attention %q, %k, %k bias(%b : !ascend.tensor<[1, 8, 1, s], f32>) scale 1.250000e-01 : (!ascend.tensor<[2, 8, n, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>) -> !ascend.tensor<[2, 8, n, 64], f16>
// CHECK-NEXT:    %both = ascend.attention %q, %k, %k mask(%m : !ascend.tensor<[2, 1, n, s], i1>) bias(%b : !ascend.tensor<[1, 8, 1, s], f32>) scale 1.250000e-01 : (!ascend.tensor<[2, 8, n, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>, !ascend.tensor<[2, 2, s, 64], f16>) -> !ascend.tensor<[2, 8, n, 64], f16>
