// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p tiling-insert-sync | filecheck %s

// One flag serves both loads, and the store needs none from MTE2, as V has waited for it.
func.func @straight(%x: !ascend.tensor<[64], f32>) {
  %w = tiling.workspace 4096
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %b = tiling.alloc ub 256
    tiling.copy %x to %a length 256
    tiling.copy %x to %b length 256
    tiling.vector add f32 %a, %b to %b count 64
    tiling.copy %b to %w length 256
    tiling.copy %a to %w[256] length 256
  }
  func.return
}
// CHECK-LABEL: @straight
// CHECK: tiling.copy %x to %a
// CHECK-NEXT: tiling.copy %x to %b
// CHECK-NEXT: tiling.set_flag mte2 -> v id 0
// CHECK-NEXT: tiling.wait_flag mte2 -> v id 0
// CHECK-NEXT: tiling.vector add
// CHECK-NEXT: tiling.set_flag v -> mte3 id 0
// CHECK-NEXT: tiling.wait_flag v -> mte3 id 0
// CHECK-NEXT: tiling.copy %b to %w
// CHECK-NEXT: tiling.copy %a to %w[256]
// CHECK-NEXT: }

// -----

// A barrier stands only between instructions of one pipe that share bytes.
func.func @barrier() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %b = tiling.alloc ub 256
    tiling.fill f32 0.0 to %a count 8
    tiling.fill f32 0.0 to %a[32] count 8
    tiling.vector neg f32 %a to %b count 16
  }
  func.return
}
// CHECK-LABEL: @barrier
// CHECK: tiling.fill
// CHECK-NEXT: tiling.fill
// CHECK-NEXT: tiling.barrier v
// CHECK-NEXT: tiling.vector neg

// -----

// The vector pipe of a 950 orders itself.
builtin.module attributes {ascend.soc = "Ascend950PR_9589"} {
  func.func @self_ordered() {
    tiling.launch "k" cores 1 as %core {
      %a = tiling.alloc ub 256
      %b = tiling.alloc ub 256
      tiling.fill f32 0.0 to %a count 8
      tiling.fill f32 0.0 to %a[32] count 8
      tiling.vector neg f32 %a to %b count 16
    }
    func.return
  }
}
// CHECK-LABEL: @self_ordered
// CHECK: tiling.fill
// CHECK-NEXT: tiling.fill
// CHECK-NEXT: tiling.vector neg

// -----

// Writes that interleave need a barrier, unless both are marked disjoint.
func.func @disjoint(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %b = tiling.alloc ub 256
    tiling.copy %x to %a bursts 2 length 32 gaps [0, 32]
    tiling.copy %x to %a[32] bursts 2 length 32 gaps [0, 32]
    tiling.copy %x to %b bursts 2 length 32 gaps [0, 32] {disjoint}
    tiling.copy %x to %b[32] bursts 2 length 32 gaps [0, 32] {disjoint}
  }
  func.return
}
// CHECK-LABEL: @disjoint
// CHECK: tiling.copy %x to %a
// CHECK-NEXT: tiling.barrier mte2
// CHECK-NEXT: tiling.copy %x to %a[32]
// CHECK-NEXT: tiling.copy %x to %b
// CHECK-NEXT: tiling.copy %x to %b[32]

// -----

// Buffers at one address are ordered like one buffer.
func.func @shared_address() {
  %w = tiling.workspace 4096
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256 at 0
    %b = tiling.alloc ub 32 at 224
    tiling.copy %a to %w length 256
    tiling.fill f32 0.0 to %b count 8
  }
  func.return
}
// CHECK-LABEL: @shared_address
// CHECK: tiling.copy
// CHECK-NEXT: tiling.set_flag mte3 -> v id 0
// CHECK-NEXT: tiling.wait_flag mte3 -> v id 0
// CHECK-NEXT: tiling.fill

// -----

// A wait stays outside a loop that may run zero times, and outside a branch.
func.func @outside(%x: !ascend.tensor<[64], f32>) {
  %w = tiling.workspace 4096
  tiling.launch "k" cores 4 as %core {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %a = tiling.alloc ub 256
    %b = tiling.alloc ub 256
    tiling.copy %x to %a length 256
    scf.for %i = %c0 to %core step %c1 {
      tiling.vector neg f32 %a to %b[%i * 64] count 16
    }
    %first = arith.cmpi eq, %core, %c0 : index
    scf.if %first {
      tiling.copy %b to %w length 256
    }
  }
  func.return
}
// CHECK-LABEL: @outside
// CHECK: tiling.copy %x to %a
// CHECK-NEXT: tiling.set_flag mte2 -> v id 0
// CHECK-NEXT: tiling.wait_flag mte2 -> v id 0
// CHECK-NEXT: scf.for
// CHECK-NEXT: tiling.vector neg
// CHECK-NEXT: }
// CHECK-NEXT: arith.cmpi
// CHECK-NEXT: tiling.set_flag v -> mte3 id 0
// CHECK-NEXT: tiling.wait_flag v -> mte3 id 0
// CHECK-NEXT: scf.if
// CHECK-NEXT: tiling.copy
// CHECK-NEXT: }

// -----

// With two copies, a load waits for the store of two iterations ago. The flags are primed and drained.
func.func @double_buffered(%x: !ascend.tensor<[64], f32>) {
  %w = tiling.workspace 4096
  tiling.launch "k" cores 1 as %core {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %queue = tiling.alloc ub 64 copies 2
    scf.for %i = %c0 to %c4 step %c1 {
      %a = tiling.slot %queue[%i]
      tiling.copy %x[%i * 64] to %a length 64
      tiling.copy %a to %w[%i * 64] length 64
    }
  }
  func.return
}
// CHECK-LABEL: @double_buffered
// CHECK: tiling.set_flag mte3 -> mte2 id 1
// CHECK-NEXT: tiling.set_flag mte3 -> mte2 id 2
// CHECK-NEXT: %turns = arith.constant 2 : index
// CHECK-NEXT: scf.for
// CHECK-NEXT: %turn = arith.remui %i, %turns : index
// CHECK-NEXT: tiling.slot
// CHECK-NEXT: tiling.wait_flag mte3 -> mte2 id %turn + 1
// CHECK-NEXT: tiling.copy %x
// CHECK-NEXT: tiling.set_flag mte2 -> mte3 id %turn
// CHECK-NEXT: tiling.wait_flag mte2 -> mte3 id %turn
// CHECK-NEXT: tiling.copy %a
// CHECK-NEXT: tiling.set_flag mte3 -> mte2 id %turn + 1
// CHECK-NEXT: }
// CHECK-NEXT: tiling.wait_flag mte3 -> mte2 id 1
// CHECK-NEXT: tiling.wait_flag mte3 -> mte2 id 2
// CHECK-NEXT: }

// -----

// A load for the next iteration goes ahead of this one's work.
func.func @prefetch(%x: !ascend.tensor<[64], f32>) {
  %w = tiling.workspace 4096
  tiling.launch "k" cores 1 as %core {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %queue = tiling.alloc ub 64 copies 2
    scf.for %i = %c0 to %c4 step %c1 {
      %next = tiling.slot %queue[%i + 1]
      %now = tiling.slot %queue[%i]
      tiling.copy %x[%i * 64] to %next length 64
      tiling.copy %now to %w[%i * 64] length 64
    }
  }
  func.return
}
// CHECK-LABEL: @prefetch
// CHECK: %now = tiling.slot
// CHECK-NEXT: tiling.wait_flag mte3 -> mte2 id 1
// CHECK-NEXT: tiling.copy %x
// CHECK-NEXT: tiling.wait_flag mte2 -> mte3 id 1
// CHECK-NEXT: tiling.copy %now
// CHECK: }

// -----

// The scalar unit is a pipe like the others, and gm is ordered too.
func.func @scalar() {
  %w = tiling.workspace 4096
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 32
    tiling.write i32 to %a value 1
    tiling.copy %a to %w length 32
    %n = tiling.read i32 %w
  }
  func.return
}
// CHECK-LABEL: @scalar
// CHECK: tiling.write
// CHECK-NEXT: tiling.set_flag s -> mte3 id 0
// CHECK-NEXT: tiling.wait_flag s -> mte3 id 0
// CHECK-NEXT: tiling.copy
// CHECK-NEXT: tiling.set_flag mte3 -> s id 0
// CHECK-NEXT: tiling.wait_flag mte3 -> s id 0
// CHECK-NEXT: tiling.read

// -----

// Barriers that are there count.
func.func @own_barrier(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %b = tiling.alloc ub 256
    tiling.copy %x to %a length 256
    tiling.barrier all
    tiling.fill f32 0.0 to %a count 8
  }
  func.return
}
// CHECK-LABEL: @own_barrier
// CHECK: tiling.copy
// CHECK-NEXT: tiling.barrier all
// CHECK-NEXT: tiling.fill

// -----

// A kernel with flags is completed, on ids that it leaves free.
func.func @own_flags(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 256
    %b = tiling.alloc ub 256
    tiling.copy %x to %b length 256
    tiling.set_flag mte2 -> v id 0
    tiling.copy %x to %a length 256
    tiling.wait_flag mte2 -> v id 0
    tiling.fill f32 0.0 to %b count 8
    tiling.fill f32 0.0 to %a count 8
  }
  func.return
}
// CHECK-LABEL: @own_flags
// CHECK: tiling.wait_flag mte2 -> v id 0
// CHECK-NEXT: tiling.fill
// CHECK-NEXT: tiling.set_flag mte2 -> v id 1
// CHECK-NEXT: tiling.wait_flag mte2 -> v id 1
// CHECK-NEXT: tiling.fill

// -----

// In a nest of loops, the flags of a cube operand follow its copies, and are primed and drained outside the nest.
func.func @queue(%x: !ascend.tensor<[4096], f16>) {
  tiling.launch "k" cube cores 1 as %core {
    %tiles = tiling.alloc l1 512 copies 2
    %a = tiling.alloc l0a 8192
    tiling.for %i = 0 to 4 {
      tiling.for %j = 0 to 3 {
        %tile = tiling.slot %tiles[%i * 3 + %j]
        tiling.copy %x[%j * 512] to %tile length 512
        tiling.load_2d f16 %tile to %a[%i * 1536 + %j * 512] repeats 1
      }
    }
  }
  func.return
}
// CHECK-LABEL: @queue
// CHECK: tiling.set_flag mte1 -> mte2 id 4
// CHECK-NEXT: tiling.set_flag mte1 -> mte2 id 5
// CHECK-NEXT: for [[I:%\w+]] =
// CHECK-NOT: _flag
// CHECK: for [[J:%\w+]] =
// CHECK: [[SUM:%.*]] = arith.addi [[I]], [[J]]
// CHECK-NEXT: [[COPY:%.*]] = arith.remui [[SUM]],
// CHECK-NEXT: tiling.wait_flag mte1 -> mte2 id [[COPY]] + 4
// CHECK-NEXT: tiling.copy
// CHECK-NEXT: tiling.set_flag mte2 -> mte1 id [[COPY]] + 4
// CHECK-NEXT: tiling.wait_flag mte2 -> mte1 id [[COPY]] + 4
// CHECK-NEXT: tiling.load_2d
// CHECK-NEXT: tiling.set_flag mte1 -> mte2 id [[COPY]] + 4
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: tiling.wait_flag mte1 -> mte2 id 4
// CHECK-NEXT: tiling.wait_flag mte1 -> mte2 id 5

// -----

// A copy on a path that the chip lacks has no pipe.
func.func @no_path() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 32
    %l = tiling.alloc l1 32
    tiling.copy %a to %l length 32
  }
  func.return
}
// CHECK: error: Ascend910B2 has no path from ub to l1; its route is ub -> gm -> l1
