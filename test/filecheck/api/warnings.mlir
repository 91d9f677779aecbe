// RUN: xdsl-opt %s -p ascend-compile 2>&1 >/dev/null | filecheck %s
// RUN: xdsl-opt %s -t ascend-run 2>&1 >/dev/null | filecheck %s
// RUN: xdsl-opt %s -p 'ascend-compile{strict=true}' --verify-diagnostics | filecheck %s --check-prefix=STRICT
// RUN: xdsl-opt %s -t 'ascend-run{strict=true}' --verify-diagnostics | filecheck %s --check-prefix=STRICT

// CHECK:     warnings.mlir:10:3: warning: ascend.cast has no attribute 'rounding', so it has no effect; did you mean 'round'?
// CHECK-NOT: warning:
// STRICT:    warnings.mlir:10:3: error: ascend.cast has no attribute 'rounding'
func.func @misspelt(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], i32> {
  %y = ascend.cast %x {rounding = "floor", my.note} : !ascend.tensor<[8], f32> -> !ascend.tensor<[8], i32>
  func.return %y : !ascend.tensor<[8], i32>
}
