// RUN: xdsl-opt %s -p ascend-inline --split-input-file --verify-diagnostics | filecheck %s

!t = !ascend.tensor<[n, 8], f32>

// CHECK-NOT: @negate
func.func private @negate(%a: !t) -> !t {
  %b = ascend.neg %a : !t
  func.return %b : !t
}

// CHECK-NOT: @swap
func.func private @swap(%a: !t, %b: !t) -> (!t, !t) {
  %c = func.call @negate(%a) : (!t) -> !t
  func.return %b, %c : !t, !t
}

// CHECK: @nested_calls([[X:%\w+]]: {{.*}}, [[Y:%\w+]]: {{.*}} {
// CHECK-NEXT: [[FIRST:%.*]] = ascend.neg [[X]]
// CHECK-NEXT: [[SECOND:%.*]] = ascend.neg [[FIRST]]
// CHECK-NEXT: func.return [[Y]], [[SECOND]]
func.func @nested_calls(%x: !t, %y: !t) -> (!t, !t) {
  %p, %q = func.call @swap(%x, %y) : (!t, !t) -> (!t, !t)
  %r = func.call @negate(%q) : (!t) -> !t
  func.return %p, %r : !t, !t
}

// CHECK-LABEL: @public_callee_stays
func.func @public_callee_stays(%a: !t) -> !t {
  %b = ascend.neg %a : !t
  %c = ascend.exp %b {subgraph = 7 : i64} : !t
  func.return %c : !t
}

// CHECK-LABEL: @attributes_are_inherited
// CHECK-NEXT: ascend.neg {{.*}} {subgraph = 1 : i64}
// CHECK-NEXT: ascend.exp {{.*}} {subgraph = 8 : i64}
// CHECK-NEXT: ascend.neg {{.*}} {subgraph = 2 : i64}
// CHECK-NEXT: ascend.exp {{.*}} {subgraph = 9 : i64}
// CHECK-NEXT: ascend.neg {{.*}} {dont_touch}
// CHECK-NEXT: ascend.exp {{.*}} {subgraph = 7 : i64, dont_touch}
func.func @attributes_are_inherited(%x: !t) -> !t {
  %a = func.call @public_callee_stays(%x) {subgraph = 1 : i64} : (!t) -> !t
  %b = func.call @public_callee_stays(%a) {subgraph = 2 : i64} : (!t) -> !t
  %c = func.call @public_callee_stays(%b) {dont_touch} : (!t) -> !t
  func.return %c : !t
}

// -----

func.func @ping(%x: !ascend.tensor<[4], f32>) -> !ascend.tensor<[4], f32> {
  %y = func.call @pong(%x) : (!ascend.tensor<[4], f32>) -> !ascend.tensor<[4], f32>
  func.return %y : !ascend.tensor<[4], f32>
}
func.func @pong(%x: !ascend.tensor<[4], f32>) -> !ascend.tensor<[4], f32> {
  // CHECK: inline.mlir:{{[0-9]+}}:3: error: a recursive call cannot be inlined: @ping calls @pong calls @ping
  %y = func.call @ping(%x) : (!ascend.tensor<[4], f32>) -> !ascend.tensor<[4], f32>
  func.return %y : !ascend.tensor<[4], f32>
}

// -----

func.func private @declared() -> !ascend.tensor<[4], f32>
func.func @main() -> !ascend.tensor<[4], f32> {
  // CHECK: inline.mlir:{{[0-9]+}}:3: error: @declared has no body in this module
  %y = func.call @declared() : () -> !ascend.tensor<[4], f32>
  func.return %y : !ascend.tensor<[4], f32>
}

// -----

func.func private @window(%a: !ascend.tensor<[8], f32>) -> !ascend.tensor<[4], f32> {
  %b = ascend.view %a from [k] : !ascend.tensor<[8], f32> -> !ascend.tensor<[4], f32>
  func.return %b : !ascend.tensor<[4], f32>
}
func.func @main(%x: !ascend.tensor<[8], f32>, %other: !ascend.tensor<[k], f32>) -> !ascend.tensor<[4], f32> {
  // CHECK: error: the size 'k' within @window does not come from this call's types, and @main has another
  %y = func.call @window(%x) : (!ascend.tensor<[8], f32>) -> !ascend.tensor<[4], f32>
  func.return %y : !ascend.tensor<[4], f32>
}
