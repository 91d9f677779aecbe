// The steps one at a time give what the whole pipeline gives, and that runs again once it is printed.

// RUN: xdsl-opt %s -p 'ascend-compile{sizes="n=2"}' | xdsl-opt -t ascend-run | filecheck %s
// RUN: xdsl-opt %s -t ascend-run -p 'ascend-bind-sizes{sizes="n=2"},ascend-place,convert-ascend-to-tiling,tiling-allocate,tiling-insert-sync' | filecheck %s

func.func @join(%x: !ascend.tensor<[n, 3], i32>, %y: !ascend.tensor<[n, 2], i32>) -> !ascend.tensor<[n, 5], i32> {
  %r = ascend.neg %y : !ascend.tensor<[n, 2], i32>
  %c = ascend.concat %x, %r dim 1
      : (!ascend.tensor<[n, 3], i32>, !ascend.tensor<[n, 2], i32>) -> !ascend.tensor<[n, 5], i32>
  func.return %c : !ascend.tensor<[n, 5], i32>
}

// CHECK:      result 0: [2, 5] of i32
// CHECK-NEXT: [0, 1, 2, -6, -7],
// CHECK-NEXT: [3, 4, 5, -8, -9]
// CHECK:      launches: 1
// CHECK:      gm_write_bytes: 40
