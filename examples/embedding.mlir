// Looks up 128 rows of a table, on 4 cores. A core takes 32 ids, and stores their rows 8 at a time.
//
// The scalar unit reads each id and issues the load of its row. An id outside the table is an out-of-bounds fault.
//
//   xdsl-opt examples/embedding.mlir -p tiling-allocate,tiling-insert-sync -t ascend-run

func.func @embedding(%ids: !ascend.tensor<[128], i32>, %table: !ascend.tensor<[1000, 96], f16>) -> !ascend.tensor<[128, 96], f16> {
  %y = tiling.output : !ascend.tensor<[128, 96], f16>
  tiling.launch "embedding" cores 4 as %core {
    %own = tiling.alloc ub 128
    %queue = tiling.alloc ub 1536 copies 2
    tiling.copy %ids[%core * 128] to %own length 128
    tiling.for %i = 0 to 4 {
      %rows = tiling.slot %queue[%i]
      tiling.for %j = 0 to 8 {
        %id = tiling.read i32 %own[%i * 32 + %j * 4]
        tiling.copy %table[%id * 192] to %rows[%j * 192] length 192
      }
      tiling.copy %rows to %y[%core * 6144 + %i * 1536] length 1536
    }
  }
  func.return %y : !ascend.tensor<[128, 96], f16>
}
