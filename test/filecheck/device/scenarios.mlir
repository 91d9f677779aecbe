// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p tiling-allocate -t ascend-run | filecheck %s

// Mistakes that hang or corrupt real kernels, each followed by its repair. The arguments count up from 0.

// 1. The only wait for a load is in a loop that runs zero times.
func.func @wait_in_empty_loop(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "wait_in_empty_loop" cores 1 as %core {
    %one = arith.constant 1 : index
    %a = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    scf.for %i = %core to %core step %one {
      tiling.wait_flag mte2 -> v
    }
    tiling.vector mul f32 %a, 2.0 to %a count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK: scenarios.mlir:16:5: error: race: RAW: tiling.vector on V of core 0 reads ub %a bytes [0, 32)
// CHECK-NEXT: scenarios.mlir:11:5: note: tiling.copy on MTE2 of core 0 writes ub %a bytes [0, 32) (addresses [0, 32)), and nothing orders the two
// CHECK-NEXT: note: put tiling.set_flag mte2 -> v id [[ID:[0-7]]], then tiling.wait_flag mte2 -> v id [[ID]] just before the later one

// -----

// Repaired: the wait comes before the loop.
func.func @wait_before_loop(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "wait_before_loop" cores 1 as %core {
    %one = arith.constant 1 : index
    %a = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    scf.for %i = %core to %core step %one {
    }
    tiling.vector mul f32 %a, 2.0 to %a count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0]

// -----

// 2. The "buffer free" flags of a double-buffered loop are never primed.
func.func @not_primed(%x: !ascend.tensor<[16], i64>) -> !ascend.tensor<[16], i64> {
  %y = tiling.output : !ascend.tensor<[16], i64>
  tiling.launch "not_primed" cores 1 as %core {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    %tiles = arith.constant 4 : index
    %queue = tiling.alloc ub 32 copies 2
    scf.for %i = %zero to %tiles step %one {
      %turn = arith.remui %i, %two : index
      %a = tiling.slot %queue[%i]
      tiling.wait_flag mte3 -> mte2 id %turn
      tiling.copy %x[%i * 32] to %a length 32
      tiling.set_flag mte2 -> mte3 id %turn
      tiling.wait_flag mte2 -> mte3 id %turn
      tiling.copy %a to %y[%i * 32] length 32
      tiling.set_flag mte3 -> mte2 id %turn
    }
    tiling.wait_flag mte3 -> mte2 id 0
    tiling.wait_flag mte3 -> mte2 id 1
  }
  func.return %y : !ascend.tensor<[16], i64>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: deadlock: tiling.wait_flag on MTE2 of core 0 (%i = 0) waits for mte3 -> mte2 id 0, which nothing can set any more
// CHECK-NEXT: note: tiling.wait_flag on MTE3 of core 0 (%i = 0) waits for mte2 -> mte3 id 0
// CHECK-NEXT: prime a loop's "buffer free" flags before it

// -----

// 3. Those flags are primed twice.
func.func @primed_twice(%x: !ascend.tensor<[16], i64>) -> !ascend.tensor<[16], i64> {
  %y = tiling.output : !ascend.tensor<[16], i64>
  tiling.launch "primed_twice" cores 1 as %core {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    %tiles = arith.constant 4 : index
    %queue = tiling.alloc ub 32 copies 2
    tiling.set_flag mte3 -> mte2 id 0
    tiling.set_flag mte3 -> mte2 id 1
    tiling.set_flag mte3 -> mte2 id 0
    tiling.set_flag mte3 -> mte2 id 1
    scf.for %i = %zero to %tiles step %one {
      %turn = arith.remui %i, %two : index
      %a = tiling.slot %queue[%i]
      tiling.wait_flag mte3 -> mte2 id %turn
      tiling.copy %x[%i * 32] to %a length 32
      tiling.set_flag mte2 -> mte3 id %turn
      tiling.wait_flag mte2 -> mte3 id %turn
      tiling.copy %a to %y[%i * 32] length 32
      tiling.set_flag mte3 -> mte2 id %turn
    }
    tiling.wait_flag mte3 -> mte2 id 0
    tiling.wait_flag mte3 -> mte2 id 1
  }
  func.return %y : !ascend.tensor<[16], i64>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: flag: tiling.set_flag on MTE3 of core 0 sets mte3 -> mte2 id 0 again with no wait between
// CHECK-NEXT: note: tiling.set_flag on MTE3 of core 0 set it first

// -----

// Or they are not drained after the loop.
func.func @not_drained(%x: !ascend.tensor<[16], i64>) -> !ascend.tensor<[16], i64> {
  %y = tiling.output : !ascend.tensor<[16], i64>
  tiling.launch "not_drained" cores 1 as %core {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    %tiles = arith.constant 4 : index
    %queue = tiling.alloc ub 32 copies 2
    tiling.set_flag mte3 -> mte2 id 0
    tiling.set_flag mte3 -> mte2 id 1
    scf.for %i = %zero to %tiles step %one {
      %turn = arith.remui %i, %two : index
      %a = tiling.slot %queue[%i]
      tiling.wait_flag mte3 -> mte2 id %turn
      tiling.copy %x[%i * 32] to %a length 32
      tiling.set_flag mte2 -> mte3 id %turn
      tiling.wait_flag mte2 -> mte3 id %turn
      tiling.copy %a to %y[%i * 32] length 32
      tiling.set_flag mte3 -> mte2 id %turn
    }
  }
  func.return %y : !ascend.tensor<[16], i64>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: flag: tiling.set_flag on MTE3 of core 0 (%i = 2) sets mte3 -> mte2 id 0, which is still set when the kernel ends
// CHECK-NEXT: note: tiling.set_flag on MTE3 of core 0 (%i = 3) sets mte3 -> mte2 id 1, which is still set
// CHECK-NEXT: add tiling.wait_flag mte3 -> mte2 id 0 at the end

// -----

// Repaired, for 2 and 3: primed once, and drained.
func.func @double_buffered(%x: !ascend.tensor<[16], i64>) -> !ascend.tensor<[16], i64> {
  %y = tiling.output : !ascend.tensor<[16], i64>
  tiling.launch "double_buffered" cores 1 as %core {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    %tiles = arith.constant 4 : index
    %queue = tiling.alloc ub 32 copies 2
    tiling.set_flag mte3 -> mte2 id 0
    tiling.set_flag mte3 -> mte2 id 1
    scf.for %i = %zero to %tiles step %one {
      %turn = arith.remui %i, %two : index
      %a = tiling.slot %queue[%i]
      tiling.wait_flag mte3 -> mte2 id %turn
      tiling.copy %x[%i * 32] to %a length 32
      tiling.set_flag mte2 -> mte3 id %turn
      tiling.wait_flag mte2 -> mte3 id %turn
      tiling.copy %a to %y[%i * 32] length 32
      tiling.set_flag mte3 -> mte2 id %turn
    }
    tiling.wait_flag mte3 -> mte2 id 0
    tiling.wait_flag mte3 -> mte2 id 1
  }
  func.return %y : !ascend.tensor<[16], i64>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [16] of i64
// CHECK-NEXT: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]

// -----

// 4. MTE3 reads a loaded buffer after a flag, then V reads it with no flag of its own.
func.func @second_reader(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[16], f32> {
  %y = tiling.output : !ascend.tensor<[16], f32>
  tiling.launch "second_reader" cores 1 as %core {
    %a = tiling.alloc ub 32
    %b = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy %a to %y length 32
    tiling.vector neg f32 %a to %b count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %b to %y[32] length 32
  }
  func.return %y : !ascend.tensor<[16], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: race: RAW: tiling.vector on V of core 0 reads ub %a bytes [0, 32)
// CHECK-NEXT: note: tiling.copy on MTE2 of core 0 writes ub %a
// CHECK-NEXT: put tiling.set_flag mte2 -> v id

// -----

// Repaired: each reader waits.
func.func @both_readers_wait(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[16], f32> {
  %y = tiling.output : !ascend.tensor<[16], f32>
  tiling.launch "both_readers_wait" cores 1 as %core {
    %a = tiling.alloc ub 32
    %b = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy %a to %y length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.vector neg f32 %a to %b count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %b to %y[32] length 32
  }
  func.return %y : !ascend.tensor<[16], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [16] of f32
// CHECK-NEXT: [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, -0.0, -1.0, -2.0, -3.0, -4.0, -5.0, -6.0, -7.0]

// -----

// 5. The barrier between two dependent vector instructions is in a branch not taken.
func.func @barrier_in_branch(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "barrier_in_branch" cores 1 as %core {
    %a = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.vector mul f32 %a, 4.0 to %a count 8
    %zero = arith.constant 0 : index
    %later = arith.cmpi ne, %core, %zero : index
    scf.if %later {
      tiling.barrier v
    }
    tiling.vector mul f32 %a, 0.5 to %a count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: race: RAW: tiling.vector on V of core 0 reads ub %a
// CHECK-NEXT: note: tiling.vector on V of core 0 writes ub %a
// CHECK-NEXT: note: put tiling.barrier v between them

// -----

// Repaired: the barrier always runs.
func.func @barrier(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "barrier" cores 1 as %core {
    %a = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.vector mul f32 %a, 4.0 to %a count 8
    tiling.barrier v
    tiling.vector mul f32 %a, 0.5 to %a count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0]

// -----

// The faulty kernel is clean on a 950, whose vector pipe orders itself.
builtin.module attributes {ascend.soc = "Ascend950PR_9589"} {
  func.func @barrier_in_branch(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
    %y = tiling.output : !ascend.tensor<[8], f32>
    tiling.launch "barrier_in_branch" cores 1 as %core {
      %a = tiling.alloc ub 32
      tiling.copy %x to %a length 32
      tiling.set_flag mte2 -> v
      tiling.wait_flag mte2 -> v
      tiling.vector mul f32 %a, 4.0 to %a count 8
      %zero = arith.constant 0 : index
      %later = arith.cmpi ne, %core, %zero : index
      scf.if %later {
        tiling.barrier v
      }
      tiling.vector mul f32 %a, 0.5 to %a count 8
      tiling.set_flag v -> mte3
      tiling.wait_flag v -> mte3
      tiling.copy %a to %y length 32
    }
    func.return %y : !ascend.tensor<[8], f32>
  }
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0]

// -----

// 6. V writes scratch data to a buffer that a store is still reading.
func.func @scratch(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "scratch" cores 1 as %core {
    %a = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy %a to %y length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.fill f32 0.0 to %a count 8
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: race: WAR: tiling.fill on V of core 0 writes ub %a bytes [0, 32)
// CHECK-NEXT: note: tiling.copy on MTE3 of core 0 reads ub %a bytes [0, 32)
// CHECK-NEXT: put tiling.set_flag mte3 -> v id

// -----

// Repaired: V waits for the store.
func.func @scratch_after_store(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "scratch_after_store" cores 1 as %core {
    %a = tiling.alloc ub 32
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy %a to %y length 32
    tiling.set_flag mte3 -> v
    tiling.wait_flag mte3 -> v
    tiling.fill f32 0.0 to %a count 8
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]

// -----

// 7. A concat's result is allocated over an input that is yet to be read.
func.func @result_over_input(%x: !ascend.tensor<[4], i64>, %z: !ascend.tensor<[4], i64>) -> !ascend.tensor<[8], i64> {
  %y = tiling.output : !ascend.tensor<[8], i64>
  tiling.launch "result_over_input" cores 1 as %core {
    %a = tiling.alloc ub 32 at 0
    %b = tiling.alloc ub 32 at 32
    %joined = tiling.alloc ub 64 at 32
    tiling.copy %x to %a length 32
    tiling.copy %z to %b length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.copy %a to %joined length 32
    tiling.barrier v
    tiling.copy %b to %joined[32] length 32
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %joined to %y length 64
  }
  func.return %y : !ascend.tensor<[8], i64>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: overlap: tiling.copy on V of core 0 reads ub %b bytes [0, 32) (addresses [32, 64)), which were overwritten through %joined
// CHECK-NEXT: note: tiling.copy on V of core 0 writes ub %joined bytes [0, 32) (addresses [32, 64))
// CHECK-NEXT: note: %joined lies over %b; give it another address

// -----

// Repaired: the result has addresses of its own.
func.func @result_apart(%x: !ascend.tensor<[4], i64>, %z: !ascend.tensor<[4], i64>) -> !ascend.tensor<[8], i64> {
  %y = tiling.output : !ascend.tensor<[8], i64>
  tiling.launch "result_apart" cores 1 as %core {
    %a = tiling.alloc ub 32 at 0
    %b = tiling.alloc ub 32 at 32
    %joined = tiling.alloc ub 64 at 64
    tiling.copy %x to %a length 32
    tiling.copy %z to %b length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.copy %a to %joined length 32
    tiling.barrier v
    tiling.copy %b to %joined[32] length 32
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %joined to %y length 64
  }
  func.return %y : !ascend.tensor<[8], i64>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of i64
// CHECK-NEXT: [0, 1, 2, 3, 4, 5, 6, 7]

// -----

// 8. A copy starts 4 bytes into a UB buffer.
func.func @off_a_block(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "off_a_block" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy %x to %a[4] length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy %a[4] to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: misaligned: tiling.copy on MTE2 of core 0 writes ub %a bytes [4, 36) (addresses [4, 36)), which must start at a multiple of 32 bytes

// -----

// Repaired: it starts on a block.
func.func @on_a_block(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "on_a_block" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy %x to %a[32] length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy %a[32] to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]

// -----

// 9. A padded copy has 4096 bursts.
func.func @too_many_bursts(%x: !ascend.tensor<[4096], i32>) -> !ascend.tensor<[4], i32> {
  %y = tiling.output : !ascend.tensor<[4], i32>
  tiling.launch "too_many_bursts" cores 1 as %core {
    %a = tiling.alloc ub 131072
    tiling.copy_pad %x to %a bursts 4096 length 4
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy_pad %a[130944] to %y bursts 4 length 4
  }
  func.return %y : !ascend.tensor<[4], i32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: limit: tiling.copy_pad on MTE2 of core 0 has 4,096 for the number of bursts, and Ascend910B2 allows 0 to 4,095

// -----

// Repaired: two copies.
func.func @two_copies(%x: !ascend.tensor<[4096], i32>) -> !ascend.tensor<[4], i32> {
  %y = tiling.output : !ascend.tensor<[4], i32>
  tiling.launch "two_copies" cores 1 as %core {
    %a = tiling.alloc ub 131072
    tiling.copy_pad %x to %a bursts 2048 length 4
    tiling.copy_pad %x[8192] to %a[65536] bursts 2048 length 4
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy_pad %a[130944] to %y bursts 4 length 4
  }
  func.return %y : !ascend.tensor<[4], i32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [4] of i32
// CHECK-NEXT: [4092, 4093, 4094, 4095]

// -----

// 10. The last tile's length comes out negative.
func.func @one_tile_too_many(%x: !ascend.tensor<[9], i32>) -> !ascend.tensor<[9], i32> {
  %y = tiling.output : !ascend.tensor<[9], i32>
  tiling.launch "one_tile_too_many" cores 4 as %core {
    %tile = arith.constant 16 : index
    %total = arith.constant 36 : index
    %start = arith.muli %core, %tile : index
    %left = arith.subi %total, %start : index
    %length = arith.minsi %left, %tile : index
    %a = tiling.alloc ub 32
    tiling.copy_pad %x[%start] to %a length %length
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy_pad %a to %y[%start] length %length
  }
  func.return %y : !ascend.tensor<[9], i32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: limit: tiling.copy_pad on MTE2 of core 3 has -12 for the length, and Ascend910B2 allows 0 to 2,097,151

// -----

// Repaired: only as many cores as there are tiles.
func.func @three_tiles(%x: !ascend.tensor<[9], i32>) -> !ascend.tensor<[9], i32> {
  %y = tiling.output : !ascend.tensor<[9], i32>
  tiling.launch "three_tiles" cores 3 as %core {
    %tile = arith.constant 16 : index
    %total = arith.constant 36 : index
    %start = arith.muli %core, %tile : index
    %left = arith.subi %total, %start : index
    %length = arith.minsi %left, %tile : index
    %a = tiling.alloc ub 32
    tiling.copy_pad %x[%start] to %a length %length
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy_pad %a to %y[%start] length %length
  }
  func.return %y : !ascend.tensor<[9], i32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [9] of i32
// CHECK-NEXT: [0, 1, 2, 3, 4, 5, 6, 7, 8]

// -----

// 11. A concat copies its narrower second input with the first one's length.
func.func @wrong_length(%x: !ascend.tensor<[8], i32>, %z: !ascend.tensor<[2], i32>) -> !ascend.tensor<[10], i32> {
  %y = tiling.output : !ascend.tensor<[10], i32>
  tiling.launch "wrong_length" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy_pad %x to %a length 32
    tiling.copy_pad %z to %a[32] length 32
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy_pad %a to %y length 40
  }
  func.return %y : !ascend.tensor<[10], i32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: out-of-bounds: tiling.copy_pad on MTE2 of core 0 reads gm %z bytes [0, 32), but %z has bytes [0, 8)

// -----

// Repaired: each input has its own length.
func.func @own_length(%x: !ascend.tensor<[8], i32>, %z: !ascend.tensor<[2], i32>) -> !ascend.tensor<[10], i32> {
  %y = tiling.output : !ascend.tensor<[10], i32>
  tiling.launch "own_length" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy_pad %x to %a length 32
    tiling.copy_pad %z to %a[32] length 8
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy_pad %a to %y length 40
  }
  func.return %y : !ascend.tensor<[10], i32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [10] of i32
// CHECK-NEXT: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]

// -----

// 12. Rows of 16 bytes are loaded one burst each, then stored as if dense.
func.func @as_if_dense(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "as_if_dense" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy_pad %x to %a bursts 2 length 16
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy_pad %a to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: uninitialised: tiling.copy_pad on MTE3 of core 0 leaves gm %y bytes [16, 32) undefined in a result: the padding of the load at {{.*}}scenarios.mlir:

// -----

// Repaired: they are stored one burst each too.
func.func @row_by_row(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "row_by_row" cores 1 as %core {
    %a = tiling.alloc ub 64
    tiling.copy_pad %x to %a bursts 2 length 16
    tiling.set_flag mte2 -> mte3
    tiling.wait_flag mte2 -> mte3
    tiling.copy_pad %a to %y bursts 2 length 16
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]

// -----

// 13. Two cores make scalar stores to different elements of one 64-byte line.
func.func @shared_line() -> !ascend.tensor<[2], i32> {
  %y = tiling.output : !ascend.tensor<[2], i32>
  tiling.launch "shared_line" cores 2 as %core {
    tiling.write i32 to %y[%core * 4] value %core + 7
  }
  func.return %y : !ascend.tensor<[2], i32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: race: WAW: tiling.write on S of core 1 writes gm %y bytes [0, 64)
// CHECK-NEXT: note: tiling.write on S of core 0 writes gm %y bytes [0, 64)
// CHECK-NEXT: a scalar store writes back its whole 64-byte line

// -----

// Repaired: the elements leave through UB, by copies that write exactly their length.
func.func @through_ub() -> !ascend.tensor<[2], i32> {
  %y = tiling.output : !ascend.tensor<[2], i32>
  tiling.launch "through_ub" cores 2 as %core {
    %a = tiling.alloc ub 32
    tiling.write i32 to %a value %core + 7
    tiling.set_flag s -> mte3
    tiling.wait_flag s -> mte3
    tiling.copy_pad %a to %y[%core * 4] length 4
  }
  func.return %y : !ascend.tensor<[2], i32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [2] of i32
// CHECK-NEXT: [7, 8]

// -----

// 14. Two live buffers of 64 KiB fit until double buffering is on.
func.func @doubled(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "doubled" cores 1 as %core {
    %ins = tiling.alloc ub 65536 copies 2
    %outs = tiling.alloc ub 65536 copies 2
    %a = tiling.slot %ins[%core]
    %b = tiling.slot %outs[%core]
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.vector mul f32 %a, 2.0 to %b count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %b to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: this kernel needs 262,144 bytes of UB, and Ascend910B2 has 196,608
// CHECK-NEXT: %ins 65,536 bytes, 2 copies {{.*}}scenarios.mlir:
// CHECK-NEXT: %outs 65,536 bytes, 2 copies {{.*}}scenarios.mlir:
// CHECK-NEXT: note: halve the tile, or turn off double buffering

// -----

// Repaired: tiles of half the size.
func.func @halved(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "halved" cores 1 as %core {
    %ins = tiling.alloc ub 32768 copies 2
    %outs = tiling.alloc ub 32768 copies 2
    %a = tiling.slot %ins[%core]
    %b = tiling.slot %outs[%core]
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.vector mul f32 %a, 2.0 to %b count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %b to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0]

// -----

// 15. Live buffers total 188 KiB, and 8 KiB are reserved.
builtin.module attributes {ascend.ub_reserve = 8192} {
  func.func @into_the_reserve(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
    %y = tiling.output : !ascend.tensor<[8], f32>
    tiling.launch "into_the_reserve" cores 1 as %core {
      %a = tiling.alloc ub 96256
      %b = tiling.alloc ub 96256
      tiling.copy %x to %a length 32
      tiling.set_flag mte2 -> v
      tiling.wait_flag mte2 -> v
      tiling.vector mul f32 %a, 2.0 to %b count 8
      tiling.set_flag v -> mte3
      tiling.wait_flag v -> mte3
      tiling.copy %b to %y length 32
    }
    func.return %y : !ascend.tensor<[8], f32>
  }
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: this kernel needs 192,512 bytes of UB, and Ascend910B2 has 188,416 after a reserve of 8,192
// CHECK-NEXT: %a 96,256 bytes, 1 copy
// CHECK-NEXT: %b 96,256 bytes, 1 copy

// -----

// Repaired: nothing is reserved.
func.func @no_reserve(%x: !ascend.tensor<[8], f32>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "no_reserve" cores 1 as %core {
    %a = tiling.alloc ub 96256
    %b = tiling.alloc ub 96256
    tiling.copy %x to %a length 32
    tiling.set_flag mte2 -> v
    tiling.wait_flag mte2 -> v
    tiling.vector mul f32 %a, 2.0 to %b count 8
    tiling.set_flag v -> mte3
    tiling.wait_flag v -> mte3
    tiling.copy %b to %y length 32
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0]
