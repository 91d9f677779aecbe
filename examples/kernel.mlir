// y = max(2 * x, 5) on 4 cores, written by hand. It leaves its addresses to tiling-allocate, and its flags to
// tiling-insert-sync.
func.func @scale(%x: !ascend.tensor<[65536], f32>) -> !ascend.tensor<[65536], f32> {
  %y = tiling.output : !ascend.tensor<[65536], f32>
  tiling.launch "scale" cores 4 as %core plan ["4 tiles of 16 KiB a core"] {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %tiles = arith.constant 4 : index
    %queue = tiling.alloc ub 16384 copies 2
    scf.for %i = %zero to %tiles step %one {
      %a = tiling.slot %queue[%i]
      tiling.copy %x[%core * 65536 + %i * 16384] to %a length 16384
      tiling.vector mul f32 %a, 2.0 to %a count 4096
      tiling.vector max f32 %a, 5.0 to %a count 4096
      tiling.copy %a to %y[%core * 65536 + %i * 16384] length 16384
    }
  }
  func.return %y : !ascend.tensor<[65536], f32>
}
