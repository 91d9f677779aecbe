// The softmax of each row of 200 elements, on 4 cores. A core takes 32 rows, 8 at a time.
//
// A repeat covers 64 elements, so a row is 3 whole repeats and 8 more elements. Each instruction below works on
// one such slice of all 8 rows: its repeat stride is the 25 blocks of a row. It needs no scalar reads.
//
//   xdsl-opt examples/softmax.mlir -p tiling-allocate,tiling-insert-sync -t ascend-run

func.func @softmax(%x: !ascend.tensor<[128, 200], f32>) -> !ascend.tensor<[128, 200], f32> {
  %y = tiling.output : !ascend.tensor<[128, 200], f32>
  tiling.launch "softmax" cores 4 as %core {
    %queue = tiling.alloc ub 6400 copies 2
    %folded = tiling.alloc ub 2048
    %totals = tiling.alloc ub 32
    %blocks = tiling.alloc ub 256
    tiling.for %i = 0 to 4 {
      %a = tiling.slot %queue[%i]
      tiling.copy %x[%core * 25600 + %i * 6400] to %a length 6400

      // Fold each row into 64 elements, reduce those, and spread the row's maximum over a block.
      tiling.vector max f32 %a, %a[256] to %folded repeats 8 repeat_strides [25, 25, 8]
      tiling.vector max f32 %folded, %a[512] to %folded repeats 8 repeat_strides [8, 25, 8]
      tiling.vector max f32 %folded, %a[768] to %folded repeats 8 mask 8 repeat_strides [8, 25, 8]
      tiling.reduce max f32 %folded to %totals repeats 8
      tiling.broadcast f32 %totals to %blocks

      // With a block stride of 0, the whole row reads that one block.
      tiling.for %at = 0 to 768 step 256 {
        tiling.vector sub f32 %a[%at], %blocks to %a[%at] repeats 8 block_strides [1, 0, 1] repeat_strides [25, 1, 25]
      }
      tiling.vector sub f32 %a[768], %blocks to %a[768] repeats 8 mask 8 repeat_strides [25, 1, 25]
      tiling.vector exp f32 %a to %a count 1600

      // The same for the sum.
      tiling.vector add f32 %a, %a[256] to %folded repeats 8 repeat_strides [25, 25, 8]
      tiling.vector add f32 %folded, %a[512] to %folded repeats 8 repeat_strides [8, 25, 8]
      tiling.vector add f32 %folded, %a[768] to %folded repeats 8 mask 8 repeat_strides [8, 25, 8]
      tiling.reduce add f32 %folded to %totals repeats 8
      tiling.broadcast f32 %totals to %blocks
      tiling.for %at = 0 to 768 step 256 {
        tiling.vector div f32 %a[%at], %blocks to %a[%at] repeats 8 block_strides [1, 0, 1] repeat_strides [25, 1, 25]
      }
      tiling.vector div f32 %a[768], %blocks to %a[768] repeats 8 mask 8 repeat_strides [25, 1, 25]

      tiling.copy %a to %y[%core * 25600 + %i * 6400] length 6400
    }
  }
  func.return %y : !ascend.tensor<[128, 200], f32>
}
