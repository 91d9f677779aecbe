// RUN: xdsl-opt %s --split-input-file -p 'convert-ascend-to-tiling{cores=2}' | filecheck %s

// Rows of whole blocks are loaded straight to their place. There are no addresses or flags yet.
!t = !ascend.tensor<[3000, 16], f32>
!y = !ascend.tensor<[3000, 32], f32>
func.func @aligned(%a: !t, %b: !t) -> !y {
  %y = ascend.concat %a, %b dim 1 : (!t, !t) -> !y
  func.return %y : !y
}

// CHECK:       ascend.soc = "Ascend910B2"
// CHECK-LABEL: @aligned
// CHECK:       tiling.launch "concat" cores 2 as %core plan [
// CHECK-NEXT:  "[3000, 32] in {{.*}} double-buffered, 2 parts of 128-byte rows joined by block copies"
// CHECK:       %joined = tiling.alloc ub {{[0-9]+}} copies 2{{$}}
// CHECK:       scf.for %tile
// CHECK:       tiling.copy %a[{{.*}}] to %joined_slot bursts {{.*}} length 64 gaps [0, 64]
// CHECK-NEXT:  tiling.copy %b[{{.*}}] to %joined_slot[64] bursts {{.*}} length 64 gaps [0, 64]
// CHECK-NEXT:  tiling.copy %joined_slot to %y[

// -----

// A cast that the chip lacks takes steps, and a constant becomes a scalar operand.
!t = !ascend.tensor<[16], f32>
func.func @steps(%x: !ascend.tensor<[16], i8>) -> !t {
  %wide = ascend.cast %x : !ascend.tensor<[16], i8> -> !t
  %half = ascend.constant dense<0.5> : !t
  %y = ascend.mul %half, %wide : !t
  func.return %y : !t
}

// CHECK-LABEL: @steps
// CHECK:       tiling.cast i8 -> f16
// CHECK-NEXT:  tiling.cast f16 -> f32
// CHECK-NEXT:  tiling.vector mul f32 %{{.*}}, 0.5 to

// -----

// Inputs of one shape share their code, and each is picked from a list.
!t = !ascend.tensor<[1000], f16>
func.func @rolled(%a: !t, %b: !t, %c: !t) -> !ascend.tensor<[3000], f16> {
  %y = ascend.concat %a, %b, %c dim 0 : (!t, !t, !t) -> !ascend.tensor<[3000], f16>
  func.return %y : !ascend.tensor<[3000], f16>
}

// CHECK-LABEL: @rolled
// CHECK:       %buffers = tiling.list %a, %b, %c
// CHECK:       %picked = tiling.pick %buffers[

// -----

// Subgraphs never share a kernel, and an empty result needs none.
!t = !ascend.tensor<[8], f16>
!e = !ascend.tensor<[0], f16>
func.func @apart(%x: !t, %none: !e) -> (!t, !e) {
  %a = ascend.neg %x {subgraph = 1 : i64} : !t
  %b = ascend.abs %a {subgraph = 2 : i64} : !t
  %e = ascend.neg %none {subgraph = 3 : i64} : !e
  func.return %b, %e : !t, !e
}

// CHECK-LABEL: @apart
// CHECK:       %a = tiling.workspace 16
// CHECK:       tiling.launch "neg" cores 1
// CHECK:       tiling.launch "abs" cores 1
// CHECK-NOT:   tiling.launch
// CHECK:       func.return

// -----

// Without the padded copy, a store is whole blocks and then the last 32 bytes.
builtin.module attributes {ascend.soc = "Ascend310P3"} {
  func.func @tail(%x: !ascend.tensor<[19], f16>) -> !ascend.tensor<[19], f16> {
    %y = ascend.relu %x : !ascend.tensor<[19], f16>
    func.return %y : !ascend.tensor<[19], f16>
  }
}

// CHECK-LABEL: @tail
// CHECK:       tiling.copy %x to %{{.*}} length 64
// CHECK:       tiling.copy %{{.*}} to %y length 32
// CHECK-NEXT:  tiling.copy %tails to %y[6] length 32
