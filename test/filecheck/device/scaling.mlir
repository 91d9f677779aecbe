// RUN: xdsl-opt %s | xdsl-opt -t ascend-run | filecheck %s

// The argument counts up from 0.
func.func @leaky_relu_then_reciprocal(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 32 at 0
    tiling.copy %x to %a length 32
    tiling.barrier all
    tiling.vector add f32 %a, -2.0 to %a count 8
    tiling.barrier v
    tiling.leaky_relu f32 %a, 0.25 to %a count 8
    tiling.barrier v
    tiling.reciprocal f32 %a to %a repeats 1 mask 5
    tiling.barrier all
    tiling.copy %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}

// CHECK: [-2.0, -4.0, inf, 1.0, 0.5, 3.0, 4.0, 5.0]
