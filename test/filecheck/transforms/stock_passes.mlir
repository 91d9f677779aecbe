// RUN: xdsl-opt %s -p cse,dce | filecheck %s

!ub = !ascend.tensor<[4], f32, ub>
!gm = !ascend.tensor<[4], f32>

// CHECK-LABEL: @duplicates
// CHECK: "test.op"(%a, %a, %fixed, %copy, %copy_again, %zero, %minus_zero)
func.func @duplicates(%x: !ub) {
  %a = ascend.neg %x : !ub
  %b = ascend.neg %x : !ub
  %fixed = ascend.neg %x {dont_touch} : !ub
  %copy = ascend.ub2ub %x : !ub
  %copy_again = ascend.ub2ub %x : !ub
  %zero = ascend.constant dense<0.0> : !gm
  %minus_zero = ascend.constant dense<-0.0> : !gm
  "test.op"(%a, %b, %fixed, %copy, %copy_again, %zero, %minus_zero) : (!ub, !ub, !ub, !ub, !ub, !gm, !gm) -> ()
  func.return
}

// CHECK-LABEL: @unused
// CHECK-NEXT: %c = ascend.neg %x {dont_touch}
// CHECK-NEXT: %d = ascend.neg %x {dont_touch}
// CHECK-NEXT: %e = ascend.ub2ub %x {dont_touch}
// CHECK-NEXT: func.return
func.func @unused(%x: !ub) {
  %a = ascend.ub2ub %x : !ub
  %b = ascend.store %a : !ub -> !gm
  %c = ascend.neg %x {dont_touch} : !ub
  %d = ascend.neg %x {dont_touch} : !ub
  %e = ascend.ub2ub %x {dont_touch} : !ub
  func.return
}
