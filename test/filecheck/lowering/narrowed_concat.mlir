// A concat runs in its own element type, so casting first halves the bytes that it moves.

// RUN: xdsl-opt %s -p ascend-place,convert-ascend-to-tiling | filecheck %s --check-prefix WIDE
// RUN: xdsl-opt %s -p ascend-place,ascend-optimize-casts,convert-ascend-to-tiling | filecheck %s --check-prefix NARROW

!t = !ascend.tensor<[4096, 7], f32>
func.func @join(%x: !t, %y: !t) -> !ascend.tensor<[4096, 14], f16> {
  %c = ascend.concat %x, %y dim 1 : (!t, !t) -> !ascend.tensor<[4096, 14], f32>
  %h = ascend.cast %c : !ascend.tensor<[4096, 14], f32> -> !ascend.tensor<[4096, 14], f16>
  func.return %h : !ascend.tensor<[4096, 14], f16>
}

// WIDE:       2 parts of 56-byte rows joined by transpose
// WIDE:       tiling.transpose i32
// WIDE:       tiling.cast f32 -> f16

// NARROW:     2 parts of 28-byte rows joined by transpose
// NARROW:     tiling.cast f32 -> f16
// NARROW-NOT: tiling.transpose i32
// NARROW:     tiling.transpose i16
