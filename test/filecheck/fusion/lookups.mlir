// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-fusion | xdsl-opt --split-input-file -p fusion-select-schedule | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p convert-ascend-to-tiling | filecheck %s --check-prefix=KERNEL

!table = !ascend.tensor<[5000, 576], f16>
!ids = !ascend.tensor<[3, 41], i64>
!rows = !ascend.tensor<[3, 41, 576], f16>
func.func @its_reader_fuses(%table: !table, %ids: !ids) -> !rows {
  %rows = ascend.gather %table[%ids] dim 0 : (!table, !ids) -> !rows
  %y = ascend.relu %rows : !rows
  func.return %y : !rows
}

// CHECK-LABEL: func.func @its_reader_fuses
// CHECK:         fusion.launch "gather_relu"
// CHECK-NEXT:      fusion.group [123, 576] [parallel, parallel]
// CHECK-NEXT:        [[I:%.*]] = fusion.read %ids strides [1, 0]
// CHECK-NEXT:        [[ROWS:%.*]] = fusion.gather %table[[[I]]] strides [0, 1] #fusion.indexing<axis 0 extent 5000 stride 576, of [3, 41] at 0 [1, 0]> by copy
// CHECK-NEXT:        [[Y:%.*]] = ascend.relu [[ROWS]]
// CHECK-NEXT:        fusion.write [[Y]]
// CHECK-NOT:     fusion.launch

// KERNEL-LABEL: func.func @its_reader_fuses
// KERNEL:         [[INDEX:%.*]] = tiling.read i64
// KERNEL:         tiling.assert {{%.*}}, "index {} at position [{}, {}] is out of range for axis 0, which has 5000 elements", [[INDEX]],
// KERNEL-NEXT:    tiling.copy %table[[[INDEX]] * 1152] to {{.*}} length 1152

// -----

!table = !ascend.tensor<[5000, 64], f16>
!wide = !ascend.tensor<[5000, 64], f32>
!ids = !ascend.tensor<[9], i32>
!rows = !ascend.tensor<[9, 64], f32>
func.func @its_table_and_its_indices_fuse(%table: !table, %ids: !ids) -> !rows {
  %wide = ascend.cast %table : !table -> !wide
  %twice = ascend.add %ids, %ids : !ids
  %rows = ascend.gather %wide[%twice] dim 0 {negative_indices} : (!wide, !ids) -> !rows
  func.return %rows : !rows
}

// CHECK-LABEL: func.func @its_table_and_its_indices_fuse
// CHECK:         [[I:%.*]] = ascend.add
// CHECK-NEXT:    [[ROWS:%.*]] = fusion.gather %table[[[I]]] {{.*}} negative_indices by copy : !ascend.tensor<[9, 64], f16, ub>
// CHECK-NEXT:    ascend.cast [[ROWS]]
// CHECK-NOT:     fusion.launch

// -----

!x = !ascend.tensor<[1000, 500], f32>
!index = !ascend.tensor<[1000, 64], i32>
!y = !ascend.tensor<[1000, 64], f32>
func.func @an_iota_becomes_a_stride(%x: !x, %columns: !index) -> !y {
  %iota = ascend.iota : !ascend.tensor<[1000], i32>
  %column = ascend.reshape %iota : !ascend.tensor<[1000], i32> -> !ascend.tensor<[1000, 1], i32>
  %rows = ascend.broadcast %column : !ascend.tensor<[1000, 1], i32> -> !index
  %y = ascend.gather %x[%rows, %columns] dim 0 : (!x, !index, !index) -> !y
  func.return %y : !y
}

// CHECK-LABEL: func.func @an_iota_becomes_a_stride
// CHECK:         [[I:%.*]] = fusion.read %columns strides [64, 1]
// CHECK-NEXT:    fusion.gather %x[[[I]]] strides [500, 0] #fusion.indexing<axis 1 extent 500 stride 1, of [1000, 64] at 0 [64, 1]> by gather

// KERNEL-LABEL: func.func @an_iota_becomes_a_stride
// KERNEL:         tiling.reduce max
// KERNEL:         scf.if
// KERNEL:           tiling.assert
// KERNEL:         tiling.gather i32

// -----

!table = !ascend.tensor<[512, 64], f16>
!rows = !ascend.tensor<[3, 64], f16>
func.func @a_progression_is_a_view(%table: !table) -> !rows {
  %ids = ascend.constant dense<[2, 4, 6]> : !ascend.tensor<[3], i64>
  %rows = ascend.gather %table[%ids] dim 0 : (!table, !ascend.tensor<[3], i64>) -> !rows
  func.return %rows : !rows
}

// CHECK-LABEL: func.func @a_progression_is_a_view
// CHECK:         [[ROWS:%.*]] = fusion.read %table offset 128 strides [128, 1]
// CHECK-NEXT:    fusion.write [[ROWS]]

// -----

!cache = !ascend.tensor<[4, 256, 64], f16>
!new = !ascend.tensor<[4, 5, 64], f16>
!slots = !ascend.tensor<[5], i64>
func.func @a_donated_base_is_not_copied(%cache: !cache {ascend.donated}, %new: !new, %slots: !slots) -> !cache {
  %kept = ascend.relu %new : !new
  %y = ascend.scatter replace %kept into %cache[%slots] dim 1 : (!new, !cache, !slots) -> !cache
  func.return %y : !cache
}

// CHECK-LABEL: func.func @a_donated_base_is_not_copied
// CHECK-NEXT:    [[Y:%.*]] = fusion.buffer from %cache
// CHECK-NEXT:    fusion.launch "relu_scatter"
// CHECK-NEXT:      fusion.group [4, 5, 64] [parallel, ordered, parallel]
// CHECK:             [[KEPT:%.*]] = ascend.relu
// CHECK-NEXT:        [[I:%.*]] = fusion.read %slots strides [0, 1, 0]
// CHECK-NEXT:        fusion.scatter replace [[KEPT]] to [[Y]][[[I]]] strides [16384, 0, 1] #fusion.indexing<axis 1 extent 256 stride 64, of [5] at 0 [0, 1, 0]> by copy

// -----

!cache = !ascend.tensor<[8, 16], f32>
!flat = !ascend.tensor<[128], f32>
!new = !ascend.tensor<[2, 16], f32>
!slots = !ascend.tensor<[2], i32>
func.func @a_reshape_of_the_result_is_a_copy(%cache: !cache {ascend.donated}, %new: !new, %slots: !slots) -> (!flat, !cache) {
  %y = ascend.scatter replace %new into %cache[%slots] dim 0 : (!new, !cache, !slots) -> !cache
  %flat = ascend.reshape %y : !cache -> !flat
  func.return %flat, %y : !flat, !cache
}

// CHECK-LABEL: func.func @a_reshape_of_the_result_is_a_copy
// CHECK-NEXT:    [[FLAT:%.*]] = fusion.buffer :
// CHECK-NEXT:    [[Y:%.*]] = fusion.buffer from %cache
// CHECK:         func.return [[FLAT]], [[Y]]

// -----

!total = !ascend.tensor<[12, 40], f32>
!half = !ascend.tensor<[150, 40], f32>
!values = !ascend.tensor<[300, 40], f32>
!rows = !ascend.tensor<[300], i32>
func.func @updates_that_would_be_cut_apart_go_through_gm(%total: !total, %a: !half, %b: !half, %rows: !rows) -> !total {
  %values = ascend.concat %a, %b dim 0 : (!half, !half) -> !values
  %y = ascend.scatter add %values into %total[%rows] dim 0 : (!values, !total, !rows) -> !total
  func.return %y : !total
}

// CHECK-LABEL: func.func @updates_that_would_be_cut_apart_go_through_gm
// CHECK:         fusion.launch "concat"
// CHECK:         fusion.launch "scatter"
// CHECK-NEXT:      fusion.group [300, 40] [ordered, parallel]
// CHECK:             fusion.scatter add {{.*}} by copy

// KERNEL-LABEL: func.func @updates_that_would_be_cut_apart_go_through_gm
// KERNEL:         tiling.copy atomic add f32
// KERNEL-NEXT:    tiling.barrier mte3

// -----

!t = !ascend.tensor<[64], i64>
func.func @halves_go_straight_into_the_next_op(%a: !t, %b: !t) -> !t {
  %sum = ascend.add %a, %b : !t
  %y = ascend.sub %sum, %b : !t
  func.return %y : !t
}

// CHECK-LABEL: func.func @halves_go_straight_into_the_next_op
// CHECK-COUNT-4: fusion.half
// CHECK-NOT:     {{fusion.half|i64}}
// CHECK:         [[Y:%.*]] = fusion.pair
// CHECK-NEXT:    fusion.write [[Y]]
