// One input is a load and the other is computed, so they cannot lie back to back until they are unified.

// RUN: xdsl-opt %s -p 'convert-ascend-to-tiling{soc=Ascend950PR_9589}' | filecheck %s --check-prefix MIXED
// RUN: xdsl-opt %s -p 'ascend-compile{soc=Ascend950PR_9589}' | filecheck %s --check-prefix UNIFIED

!gm = !ascend.tensor<[256, 3], f16>
!ub = !ascend.tensor<[256, 3], f16, ub>
func.func @mixed(%x: !gm, %y: !gm) -> !ascend.tensor<[256, 6], f16> {
  %a = ascend.load %x : !gm -> !ub
  %b = ascend.load %y : !gm -> !ub
  %r = ascend.relu %b : !ub
  %c = ascend.concat %a, %r dim 1 : (!ub, !ub) -> !ascend.tensor<[256, 6], f16, ub>
  %z = ascend.store %c : !ascend.tensor<[256, 6], f16, ub> -> !ascend.tensor<[256, 6], f16>
  func.return %z : !ascend.tensor<[256, 6], f16>
}

// MIXED:       2 parts of 12-byte rows joined by scatter
// MIXED-NOT:   tiling.gather
// MIXED:       tiling.scatter i16
// MIXED:       tiling.scatter i16

// UNIFIED:     2 parts of 12-byte rows joined by gather
// UNIFIED:     %inputs = tiling.alloc ub {{.*}}exclusive
// UNIFIED-NOT: tiling.scatter
// UNIFIED:     tiling.copy %{{.*}} to %inputs length
// UNIFIED:     tiling.vector relu f16 %{{.*}} to %inputs[
// UNIFIED-NOT: tiling.scatter
// UNIFIED:     tiling.gather i16 %inputs
