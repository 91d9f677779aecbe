// RUN: xdsl-opt %s -p ascend-place | filecheck %s
// RUN: xdsl-opt %s -t 'ascend-run{sizes="n=2"}' | filecheck %s --check-prefix RESULT

// CHECK: [[LOADED:%.*]] = ascend.load %x
// CHECK: ascend.neg [[LOADED]]

// RESULT:      [0, 1, 0, -1],
// RESULT-NEXT: [2, 3, -2, -3]]
// RESULT:      launches: 1

!half = !ascend.tensor<[n, 2], i32>
!whole = !ascend.tensor<[n, 4], i32>

func.func @join(%x: !half) -> !whole {
  %negated = ascend.neg %x : !half
  %y = ascend.concat %x, %negated dim 1 : (!half, !half) -> !whole
  func.return %y : !whole
}
