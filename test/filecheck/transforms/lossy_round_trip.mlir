// What CANN's cancelling of every reverse cast does to the values.
// RUN: xdsl-opt %s -p 'ascend-optimize-casts{algorithm=gather}' -t ascend-run | filecheck %s
// RUN: xdsl-opt %s -p 'ascend-optimize-casts{algorithm=gather allow-lossy=true}' -t ascend-run | filecheck %s --check-prefix LOSSY

// CHECK: [2048.0, inf, 2048.0, inf]
// LOSSY: [2049.0, 70000.0, 2049.0, 70000.0]
!half = !ascend.tensor<[2], f16, ub>

func.func @through_f16() -> !ascend.tensor<[4], f32> {
  %x = ascend.constant dense<[2049.0, 70000.0]> : !ascend.tensor<[2], f32>
  %a = ascend.load %x : !ascend.tensor<[2], f32> -> !ascend.tensor<[2], f32, ub>
  %h = ascend.cast %a : !ascend.tensor<[2], f32, ub> -> !half
  %c = ascend.concat %h, %h dim 0 : (!half, !half) -> !ascend.tensor<[4], f16, ub>
  %w = ascend.cast %c : !ascend.tensor<[4], f16, ub> -> !ascend.tensor<[4], f32, ub>
  %y = ascend.store %w : !ascend.tensor<[4], f32, ub> -> !ascend.tensor<[4], f32>
  func.return %y : !ascend.tensor<[4], f32>
}
