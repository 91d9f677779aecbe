// RUN: xdsl-opt %s -p licm,cse,dce | filecheck %s

// CHECK-LABEL: @index_maths_and_slots_are_hoisted_and_merged
// CHECK:      tiling.launch "k" cores 2 as [[CORE:%\w+]]
// CHECK:      [[QUEUE:%\w+]] = tiling.alloc
// CHECK-NEXT: [[START:%\w+]] = arith.muli [[CORE]], [[CORE]]
// CHECK-NEXT: [[SLOT:%\w+]] = tiling.slot [[QUEUE]]{{.}}[[CORE]]{{.}}
// CHECK-NEXT: scf.for [[I:%\w+]] =
// CHECK-NEXT:   [[NEXT:%\w+]] = tiling.slot [[QUEUE]]{{.}}[[I]]{{.}}
// CHECK-NEXT:   tiling.vector add f32 [[SLOT]]{{.}}[[START]]{{.}}, [[SLOT]]{{.}}[[START]]{{.}} to [[NEXT]] count 8
// CHECK-NEXT:   tiling.vector add f32 [[SLOT]]{{.}}[[START]]{{.}}, [[SLOT]]{{.}}[[START]]{{.}} to [[NEXT]] count 8
func.func @index_maths_and_slots_are_hoisted_and_merged() {
  tiling.launch "k" cores 2 as %core {
    %one = arith.constant 1 : index
    %queue = tiling.alloc ub 64 copies 2
    scf.for %i = %core to %one step %one {
      %p = arith.muli %core, %core : index
      %q = arith.muli %core, %core : index
      %a = tiling.slot %queue[%core]
      %b = tiling.slot %queue[%core]
      %c = tiling.slot %queue[%i]
      tiling.vector add f32 %a[%p], %b[%q] to %c count 8
      tiling.vector add f32 %a[%p], %b[%q] to %c count 8
    }
  }
  func.return
}

// CHECK-LABEL: @unused_buffers_reads_and_launches_are_removed
// CHECK-NEXT: func.return
func.func @unused_buffers_reads_and_launches_are_removed() {
  %y = tiling.output : !ascend.tensor<[8], f32>
  %w = tiling.workspace 64
  %t = tiling.table i32 [1, 2]
  %l = tiling.list %w, %t
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    %p = tiling.pick %l[%core]
    %n = tiling.read i32 %a
    %m = tiling.read i32 %p
  }
  func.return
}

// CHECK-LABEL: @buffers_are_neither_merged_nor_hoisted
// CHECK-NEXT: [[V:%\w+]] = tiling.workspace 64
// CHECK-NEXT: [[W:%\w+]] = tiling.workspace 64
// CHECK:      scf.for
// CHECK-NEXT:   [[A:%\w+]] = tiling.alloc ub 64
// CHECK-NEXT:   [[B:%\w+]] = tiling.alloc ub 64
// CHECK-NEXT:   tiling.copy [[A]] to [[V]]
// CHECK-NEXT:   tiling.copy [[B]] to [[W]]
func.func @buffers_are_neither_merged_nor_hoisted() {
  %v = tiling.workspace 64
  %w = tiling.workspace 64
  tiling.launch "k" cores 1 as %core {
    scf.for %i = %core to %core step %core {
      %a = tiling.alloc ub 64
      %b = tiling.alloc ub 64
      tiling.copy %a to %v length 64
      tiling.copy %b to %w length 64
    }
  }
  func.return
}

// CHECK-LABEL: @reads_merge_only_with_no_write_or_flag_between
// CHECK:      [[FIRST:%\w+]] = tiling.read
// CHECK-NEXT: tiling.write i32 to {{%\w+}} value [[FIRST]] * 2
// CHECK-NEXT: [[WRITTEN:%\w+]] = tiling.read
// CHECK-NEXT: tiling.set_flag
// CHECK-NEXT: [[SET:%\w+]] = tiling.read
// CHECK-NEXT: tiling.wait_flag
// CHECK-NEXT: [[WAITED:%\w+]] = tiling.read
// CHECK-NEXT: tiling.barrier all
// CHECK-NEXT: [[LAST:%\w+]] = tiling.read
// CHECK-NEXT: scf.for
// CHECK-NEXT:   [[INNER:%\w+]] = tiling.read
// CHECK-NEXT:   value [[WRITTEN]] + [[SET]] + [[WAITED]] + [[LAST]] + [[INNER]]
func.func @reads_merge_only_with_no_write_or_flag_between() {
  tiling.launch "k" cores 1 as %core {
    %a = tiling.alloc ub 64
    %first = tiling.read i32 %a
    %same = tiling.read i32 %a
    tiling.write i32 to %a value %first + %same
    %written = tiling.read i32 %a
    tiling.set_flag v -> s
    %set = tiling.read i32 %a
    tiling.wait_flag v -> s
    %waited = tiling.read i32 %a
    tiling.barrier all
    %last = tiling.read i32 %a
    scf.for %i = %core to %core step %core {
      %inner = tiling.read i32 %a
      tiling.write i32 to %a value %written + %set + %waited + %last + %inner
    }
  }
  func.return
}

// A pick that may be out of range stays in a loop that may not run.
// CHECK-LABEL: @only_a_pick_in_range_is_hoisted
// CHECK:      tiling.pick {{%\w+}}[1]
// CHECK-NEXT: scf.for
// CHECK-NEXT:   tiling.pick {{%\w+}}[%core]
func.func @only_a_pick_in_range_is_hoisted() {
  %v = tiling.workspace 64
  %w = tiling.workspace 64
  %l = tiling.list %v, %w
  tiling.launch "k" cores 4 as %core {
    scf.for %i = %core to %core step %core {
      %p = tiling.pick %l[1]
      %q = tiling.pick %l[%core]
      tiling.write i32 to %p value 0
      tiling.write i32 to %q value 0
    }
  }
  func.return
}
