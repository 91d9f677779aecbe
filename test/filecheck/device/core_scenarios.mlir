// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p tiling-allocate -t ascend-run | filecheck %s

// Mistakes between cores, each followed by its repair. They go on from those in scenarios.mlir.

// 16. A vector core reads a cube core's product with no cross-core flag.
func.func @no_flag(%x: !ascend.tensor<[16, 16], f16>) -> !ascend.tensor<[16, 16], f32> {
  %y = tiling.output : !ascend.tensor<[16, 16], f32>
  %w = tiling.workspace 32768
  tiling.launch "no_flag" mixed 1:2 cores 1 as %block {
    tiling.on_cube {
      %tile = tiling.alloc l1 512
      %a = tiling.alloc l0a 512
      %b = tiling.alloc l0b 512
      %c = tiling.alloc l0c 1024
      tiling.copy %x to %tile length 512
      tiling.barrier all
      tiling.copy %tile to %a length 512
      tiling.copy %tile to %b length 512
      tiling.barrier all
      tiling.mmad f16 -> f32 %a, %b to %c shape [16, 16, 16]
      tiling.barrier all
      tiling.fixpipe f32 -> f32 %c to %w shape [16, 16]
    }
    tiling.on_vector as %sub {
      %half = tiling.alloc ub 512
      tiling.copy %w[%sub * 512] to %half length 512
      tiling.barrier all
      tiling.copy %half to %y[%sub * 512] length 512
    }
  }
  func.return %y : !ascend.tensor<[16, 16], f32>
}
// CHECK: error: race: RAW: tiling.copy on MTE2 of vector core 0 reads gm %w bytes [0, 512)
// CHECK-NEXT: note: tiling.fixpipe on FIX of cube core 0 writes gm %w bytes [0, 1024), and nothing orders the two
// CHECK-NEXT: put tiling.set_cross_flag fix mode 2 after {{.*}} tiling.wait_cross_flag mte2 mode 2 before

// -----

// Repaired: the cube core signals. Element 0 is the sum of the squares of 0 to 15.
func.func @with_flag(%x: !ascend.tensor<[16, 16], f16>) -> !ascend.tensor<[16, 16], f32> {
  %y = tiling.output : !ascend.tensor<[16, 16], f32>
  %w = tiling.workspace 32768
  tiling.launch "with_flag" mixed 1:2 cores 1 as %block {
    tiling.on_cube {
      %tile = tiling.alloc l1 512
      %a = tiling.alloc l0a 512
      %b = tiling.alloc l0b 512
      %c = tiling.alloc l0c 1024
      tiling.copy %x to %tile length 512
      tiling.barrier all
      tiling.copy %tile to %a length 512
      tiling.copy %tile to %b length 512
      tiling.barrier all
      tiling.mmad f16 -> f32 %a, %b to %c shape [16, 16, 16]
      tiling.barrier all
      tiling.fixpipe f32 -> f32 %c to %w shape [16, 16]
      tiling.set_cross_flag fix mode 2 id 0
    }
    tiling.on_vector as %sub {
      %half = tiling.alloc ub 512
      tiling.wait_cross_flag mte2 mode 2 id 0
      tiling.copy %w[%sub * 512] to %half length 512
      tiling.barrier all
      tiling.copy %half to %y[%sub * 512] length 512
    }
  }
  func.return %y : !ascend.tensor<[16, 16], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [16, 16] of f32
// CHECK-NEXT: 1240.0, 3160.0, 5080.0

// -----

// 17. One vector core skips its set, and the cube core waits for both.
func.func @skipped_set(%x: !ascend.tensor<[16, 16], f16>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "skipped_set" mixed 1:2 cores 1 as %block {
    tiling.on_vector as %sub {
      %row = tiling.alloc ub 32
      %zero = arith.constant 0 : index
      %is_first = arith.cmpi eq, %sub, %zero : index
      scf.if %is_first {
        tiling.fill f32 7.0 to %row count 8
        tiling.barrier all
        tiling.copy %row to %y length 32
        tiling.set_cross_flag mte3 mode 2 id 1
      }
    }
    tiling.on_cube {
      %tile = tiling.alloc l1 32
      tiling.wait_cross_flag mte2 mode 2 id 1
      tiling.copy %y to %tile length 32
    }
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: deadlock: tiling.wait_cross_flag on S of cube core 0 waits for mode 2 id 1, which vector core 1 will never set

// -----

// Repaired: a core with no work sets the flag too.
func.func @both_set(%x: !ascend.tensor<[16, 16], f16>) -> !ascend.tensor<[8], f32> {
  %y = tiling.output : !ascend.tensor<[8], f32>
  tiling.launch "both_set" mixed 1:2 cores 1 as %block {
    tiling.on_vector as %sub {
      %row = tiling.alloc ub 32
      %zero = arith.constant 0 : index
      %is_first = arith.cmpi eq, %sub, %zero : index
      scf.if %is_first {
        tiling.fill f32 7.0 to %row count 8
        tiling.barrier all
        tiling.copy %row to %y length 32
      }
      tiling.set_cross_flag mte3 mode 2 id 1
    }
    tiling.on_cube {
      %tile = tiling.alloc l1 32
      tiling.wait_cross_flag mte2 mode 2 id 1
      tiling.copy %y to %tile length 32
    }
  }
  func.return %y : !ascend.tensor<[8], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [8] of f32
// CHECK-NEXT: [7.0, 7.0, 7.0, 7.0, 7.0, 7.0, 7.0, 7.0]

// -----

// 18. A cube core runs 16 tiles ahead, with no flag back.
func.func @runs_ahead(%x: !ascend.tensor<[16, 16], f16>) -> !ascend.tensor<[0], f32> {
  %y = tiling.output : !ascend.tensor<[0], f32>
  %w = tiling.workspace 32768
  tiling.launch "runs_ahead" mixed 1:2 cores 1 as %block {
    tiling.on_cube {
      %c = tiling.alloc l0c 1024
      tiling.for %i = 0 to 16 {
        tiling.fixpipe f32 -> f32 %c to %w[%i * 1024] shape [16, 16]
        tiling.set_cross_flag fix mode 2 id 0
      }
    }
    tiling.on_vector as %sub {
      %halves = tiling.alloc ub 8192
      tiling.for %i = 0 to 16 {
        tiling.wait_cross_flag mte2 mode 2 id 0
        tiling.copy %w[%i * 1024 + %sub * 512] to %halves[%i * 512] length 512
      }
    }
  }
  func.return %y : !ascend.tensor<[0], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: limit: tiling.set_cross_flag on FIX of cube core 0 (%i = 15) sets mode 2 id 0, which can take the counter of vector core 0 to 16, and Ascend910B2 allows 0 to 15

// -----

// Repaired: a flag back holds it to one tile ahead.
func.func @held_back(%x: !ascend.tensor<[16, 16], f16>) -> !ascend.tensor<[0], f32> {
  %y = tiling.output : !ascend.tensor<[0], f32>
  %w = tiling.workspace 32768
  tiling.launch "held_back" mixed 1:2 cores 1 as %block {
    tiling.on_cube {
      %c = tiling.alloc l0c 1024
      tiling.for %i = 0 to 16 {
        tiling.wait_cross_flag fix mode 2 id 0
        tiling.fixpipe f32 -> f32 %c to %w[%i * 1024] shape [16, 16]
        tiling.set_cross_flag fix mode 2 id 0
      }
      tiling.wait_cross_flag fix mode 2 id 0
    }
    tiling.on_vector as %sub {
      %halves = tiling.alloc ub 8192
      tiling.set_cross_flag mte2 mode 2 id 0
      tiling.for %i = 0 to 16 {
        tiling.wait_cross_flag mte2 mode 2 id 0
        tiling.copy %w[%i * 1024 + %sub * 512] to %halves[%i * 512] length 512
        tiling.set_cross_flag mte2 mode 2 id 0
      }
    }
  }
  func.return %y : !ascend.tensor<[0], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [0] of f32

// -----

// 19. A barrier across all cores is in a branch that only some take.
func.func @barrier_in_branch(%x: !ascend.tensor<[16, 16], f16>) -> !ascend.tensor<[16], f32> {
  %y = tiling.output : !ascend.tensor<[16], f32>
  %w = tiling.workspace 32768
  tiling.launch "barrier_in_branch" mixed 0:1 cores 4 as %core {
    %row = tiling.alloc ub 32
    %two = arith.constant 2 : index
    %has_work = arith.cmpi ult, %core, %two : index
    scf.if %has_work {
      tiling.fill f32 3.0 to %row count 8
      tiling.barrier all
      tiling.copy %row to %w[%core * 32] length 32
      tiling.sync_all
    }
    scf.if %has_work {
      tiling.copy %w[32 - %core * 32] to %row length 32
      tiling.barrier all
      tiling.copy %row to %y[%core * 32] length 32
    }
  }
  func.return %y : !ascend.tensor<[16], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: error: deadlock: tiling.sync_all on S of core 0 waits for mode 0 id 14, which core 2, core 3 will never set; the same on core 1

// -----

// Repaired: every core takes part.
func.func @barrier_for_all(%x: !ascend.tensor<[16, 16], f16>) -> !ascend.tensor<[16], f32> {
  %y = tiling.output : !ascend.tensor<[16], f32>
  %w = tiling.workspace 32768
  tiling.launch "barrier_for_all" mixed 0:1 cores 4 as %core {
    %row = tiling.alloc ub 32
    %two = arith.constant 2 : index
    %has_work = arith.cmpi ult, %core, %two : index
    scf.if %has_work {
      tiling.fill f32 3.0 to %row count 8
      tiling.barrier all
      tiling.copy %row to %w[%core * 32] length 32
    }
    tiling.sync_all
    scf.if %has_work {
      tiling.copy %w[32 - %core * 32] to %row length 32
      tiling.barrier all
      tiling.copy %row to %y[%core * 32] length 32
    }
  }
  func.return %y : !ascend.tensor<[16], f32>
}
// CHECK-LABEL: // ---{{--}}
// CHECK-NEXT: result 0: [16] of f32
// CHECK-NEXT: [3.0, 3.0, {{.*}}, 3.0]
