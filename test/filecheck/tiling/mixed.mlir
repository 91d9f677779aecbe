// RUN: xdsl-opt %s --split-input-file --print-op-generic | xdsl-opt --split-input-file -p canonicalize,cse | filecheck %s --check-prefix SYNTAX
// RUN: xdsl-opt %s --split-input-file -p tiling-insert-sync | filecheck %s

// A ring of two slots needs a flag each way. The flag back starts with a set for each slot.
func.func @ring() {
  %ring = tiling.workspace 8192
  tiling.launch "k" mixed 1:2 cores 4 as %block {
    %c = tiling.alloc l0c 1024
    %half = tiling.alloc ub 512
    %two = arith.constant 2 : index
    tiling.for %i = 0 to 100 {
      %slot = arith.remui %i, %two : index
      tiling.on_cube {
        tiling.fixpipe f32 -> f32 %c to %ring[%block * 2048 + %slot * 1024] shape [16, 16]
      }
      tiling.on_vector as %sub {
        tiling.copy %ring[%block * 2048 + %slot * 1024 + %sub * 512] to %half length 512
      }
    }
  }
  func.return
}
// SYNTAX: tiling.launch "k" mixed 1:2 cores 4 as %block {
// SYNTAX: tiling.on_cube {
// SYNTAX: tiling.on_vector as %sub {

// CHECK-LABEL: @ring
// CHECK: tiling.on_vector {
// CHECK-NEXT: tiling.set_cross_flag mte2 mode 2 id [[FREE:[0-9]+]]
// CHECK-NEXT: tiling.set_cross_flag mte2 mode 2 id [[FREE]]
// CHECK-NEXT: }
// CHECK-NEXT: scf.for
// CHECK: tiling.on_cube {
// CHECK-NEXT: tiling.wait_cross_flag fix mode 2 id [[FREE]]
// CHECK: tiling.fixpipe
// CHECK-NEXT: tiling.set_cross_flag fix mode 2 id [[READY:[0-9]+]]
// CHECK: tiling.wait_cross_flag mte2 mode 2 id [[READY]]
// CHECK: tiling.copy
// CHECK-NEXT: tiling.set_cross_flag mte2 mode 2 id [[FREE]]
// CHECK: tiling.on_cube {
// CHECK-NEXT: tiling.wait_cross_flag fix mode 2 id [[FREE]]
// CHECK-NEXT: tiling.wait_cross_flag fix mode 2 id [[FREE]]
// CHECK-NEXT: }

// -----

// A barrier across cores orders the hand-over already.
func.func @barrier() {
  %w = tiling.workspace 1024
  tiling.launch "k" mixed 1:1 cores 1 as %block {
    %c = tiling.alloc l0c 1024
    %a = tiling.alloc ub 1024
    tiling.on_cube {
      tiling.fixpipe f32 -> f32 %c to %w shape [16, 16]
    }
    tiling.sync_all
    tiling.on_vector {
      tiling.copy %w to %a length 1024
      tiling.sync_all vector
      tiling.print_buffer f32 %a[%block * 4] count 2
    }
    %is_first = arith.cmpi eq, %block, %block : index
    tiling.assert %is_first, "block {}", %block + 1 {blames_input}
    tiling.print "done"
  }
  func.return
}
// SYNTAX: tiling.sync_all{{$}}
// SYNTAX: tiling.sync_all vector
// SYNTAX-NEXT: tiling.print_buffer f32 %a[%block * 4] count 2
// SYNTAX: tiling.assert %{{.*}}, "block {}", %block + 1 {blames_input}
// SYNTAX-NEXT: tiling.print "done"

// CHECK-LABEL: @barrier
// CHECK-NOT: cross_flag

// -----

// No flag joins S with another pipe of a cube core.
func.func @no_such_flag() {
  %w = tiling.workspace 1024
  tiling.launch "k" cube cores 1 as %core {
    %tile = tiling.alloc l1 32
    tiling.write i32 to %w value 1
    tiling.copy %w to %tile length 32
  }
  func.return
}
// SYNTAX: tiling.launch "k" cube cores 1

// CHECK-LABEL: @no_such_flag
// CHECK: tiling.write
// CHECK-NEXT: tiling.barrier all
// CHECK-NEXT: tiling.copy

// -----

// On the 950 a cube core writes straight into the UB of each of its vector cores, which must wait for that.
builtin.module attributes {ascend.soc = "Ascend950PR_9589"} {
  func.func @peer() {
    %w = tiling.workspace 1024
    tiling.launch "k" mixed 1:2 cores 1 as %block {
      %product = tiling.alloc ub 512
      tiling.on_cube {
        %c = tiling.alloc l0c 1024
        tiling.for %half = 0 to 2 {
          %theirs = tiling.peer %product[%half]
          tiling.fixpipe f32 -> f32 %c[%half * 512] to %theirs shape [8, 16]
        }
      }
      tiling.on_vector as %sub {
        tiling.copy %product to %w[%sub * 512] length 512
      }
    }
    func.return
  }
}
// SYNTAX: tiling.peer %product[%half]

// CHECK-LABEL: @peer
// CHECK: tiling.fixpipe
// CHECK: tiling.set_cross_flag fix
// CHECK: tiling.wait_cross_flag mte3
// CHECK-NEXT: tiling.copy
