// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -t 'ascend-run{soc="910b3" sizes="n=2"}' | filecheck %s

// The arguments count up from 0, one after another.
func.func @join(%x: !ascend.tensor<[n, 3], i32>, %y: !ascend.tensor<[n, 1], i32>) -> (!ascend.tensor<[n, 4], i32>, !ascend.tensor<[n, 1], f16>) {
  %r = ascend.neg %y : !ascend.tensor<[n, 1], i32>
  %c = ascend.concat %x, %r dim 1 : (!ascend.tensor<[n, 3], i32>, !ascend.tensor<[n, 1], i32>) -> !ascend.tensor<[n, 4], i32>
  %h = ascend.cast %y : !ascend.tensor<[n, 1], i32> -> !ascend.tensor<[n, 1], f16>
  func.return %c, %h : !ascend.tensor<[n, 4], i32>, !ascend.tensor<[n, 1], f16>
}
// CHECK:      result 0: [2, 4] of i32
// CHECK-NEXT: [0, 1, 2, -6],
// CHECK-NEXT: [3, 4, 5, -7]]
// CHECK-NEXT: result 1: [2, 1] of f16
// CHECK-NEXT: [6.0],
// CHECK-NEXT: [7.0]]
// CHECK-NEXT: soc: Ascend910B3
// CHECK-NEXT: launches: {{[1-9]}}
// CHECK:      time_us: {{[0-9]+\.[0-9]+}}

// -----

// A long result shows its edges.
func.func @long(%x: !ascend.tensor<[5000*n], i32>) -> !ascend.tensor<[5000*n], i32> {
  func.return %x : !ascend.tensor<[5000*n], i32>
}
// CHECK: [0, 1, 2, ..., 9997, 9998, 9999]

// -----

func.func @unbound(%x: !ascend.tensor<[n, m], f32>) -> !ascend.tensor<[n, m], f32> {
  func.return %x : !ascend.tensor<[n, m], f32>
}
// CHECK: error: no value for the size m

// -----

// xDSL's verifier lets this pass.
func.func @circle(%x: !ascend.tensor<[n], f32>) -> !ascend.tensor<[n], f32> {
  %a = ascend.neg %b : !ascend.tensor<[n], f32>
  %b = ascend.neg %a : !ascend.tensor<[n], f32>
  func.return %b : !ascend.tensor<[n], f32>
}
// CHECK: run.mlir:{{[0-9]+}}:3: error: ascend.neg uses %b before its definition
