// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion | filecheck %s

// A slow value that later launches need is written out by the first.
!t = !ascend.tensor<[128, 128], f32>
func.func @slow(%x: !t, %angles: !t) -> !t {
  %table = ascend.cos %angles : !t
  %a = ascend.mul %x, %table : !t
  %p = ascend.matmul %a, %x : (!t, !t) -> !t
  %b = ascend.mul %p, %table : !t
  %q = ascend.matmul %b, %x : (!t, !t) -> !t
  %c = ascend.mul %q, %table : !t
  %r = ascend.matmul %c, %x : (!t, !t) -> !t
  %d = ascend.mul %r, %table : !t
  func.return %d : !t
}

// CHECK-LABEL: @slow
// CHECK:       fusion.launch
// CHECK:       ascend.cos
// CHECK:       fusion.write {{.*}} to [[KEPT:%kept\w*]]
// CHECK:       fusion.launch
// CHECK-NOT:   ascend.cos
// CHECK:       fusion.read [[KEPT]]
// CHECK-NOT:   ascend.cos

// -----

// A cheap one is computed wherever it is needed.
!t = !ascend.tensor<[128, 128], f32>
func.func @cheap(%x: !t, %angles: !t) -> !t {
  %table = ascend.abs %angles : !t
  %a = ascend.mul %x, %table : !t
  %p = ascend.matmul %a, %x : (!t, !t) -> !t
  %b = ascend.mul %p, %table : !t
  %q = ascend.matmul %b, %x : (!t, !t) -> !t
  %c = ascend.mul %q, %table : !t
  %r = ascend.matmul %c, %x : (!t, !t) -> !t
  %d = ascend.mul %r, %table : !t
  func.return %d : !t
}

// CHECK-LABEL:   @cheap
// CHECK-COUNT-4: ascend.abs
