// RUN: xdsl-opt %s -t 'ascend-run{sizes="n=3"}' | filecheck %s

// The made-up indices 3 to 6 wrap round at the end of the table.
func.func @lookup(%table: !ascend.tensor<[n], i32>, %ids: !ascend.tensor<[4], i32>) -> !ascend.tensor<[4], i32> {
  %y = ascend.gather %table[%ids] dim 0 : (!ascend.tensor<[n], i32>, !ascend.tensor<[4], i32>) -> !ascend.tensor<[4], i32>
  func.return %y : !ascend.tensor<[4], i32>
}
// CHECK:      result 0: [4] of i32
// CHECK-NEXT: [0, 1, 2, 0]
