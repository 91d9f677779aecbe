// RUN: xdsl-opt %s | xdsl-opt --print-op-generic | xdsl-opt | filecheck %s
// RUN: xdsl-opt %s -p convert-ascend-to-linalg,convert-linalg-to-ascend | filecheck %s
// RUN: xdsl-opt %s -p 'ascend-bind-sizes{sizes="n=9"}' | filecheck %s --check-prefix=PART
// RUN: xdsl-opt %s -p 'ascend-bind-sizes{sizes="n=9,m=18"}' | filecheck %s --check-prefix=BOUND
// RUN: xdsl-opt %s -p 'ascend-bind-sizes{sizes="n=120"}' --verify-diagnostics | filecheck %s --check-prefix=REFUSED

// CHECK:   -> !ascend.tensor<[min(n floordiv 2, 3)], f32> attributes {ascend.guards = #ascend.guards<[n le 100, n lt 3 or m eq 2*n]>}
// PART:    -> !ascend.tensor<[3], f32> attributes {ascend.guards = #ascend.guards<[m eq 18]>}
// BOUND:   -> !ascend.tensor<[3], f32> {
// REFUSED: error: with n = 120, the guard n <= 100 does not hold
func.func @guarded(%x: !ascend.tensor<[n], f32>, %y: !ascend.tensor<[m], f32>) -> !ascend.tensor<[min(n floordiv 2, 3)], f32>
    attributes {ascend.guards = #ascend.guards<[n le 100, n lt 3 or m eq 2*n]>} {
  %z = ascend.view %x from [0] : !ascend.tensor<[n], f32> -> !ascend.tensor<[min(n floordiv 2, 3)], f32>
  func.return %z : !ascend.tensor<[min(n floordiv 2, 3)], f32>
}
