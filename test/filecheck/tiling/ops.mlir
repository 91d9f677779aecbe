// RUN: ROUNDTRIP
// RUN: ROUNDTRIP_GENERIC

func.func @every_op(%x: !ascend.tensor<[64], f32>) -> (!ascend.tensor<[64], f32>, !ascend.tensor<[64], f32>) {
  %y = tiling.output : !ascend.tensor<[64], f32>
  %z = tiling.output from %x : !ascend.tensor<[64], f32> : !ascend.tensor<[64], f32>
  %between = tiling.workspace 4096
  %ends = tiling.table i32 [96, -128, 640]
  %raw = tiling.table ui8 "0x0000803F"
  %inputs = tiling.list %x, %between
  tiling.launch "all" cores 2 as %core plan ["first", "second"] {
    %a = tiling.alloc ub 4096
    %queue = tiling.alloc ub 4096 copies 2 at 8192
    %b = tiling.slot %queue[%core + 1]
    %picked = tiling.pick %inputs[%core]
    tiling.copy %x[%core * 128] to %a length 128
    tiling.copy %a to %y[64 - 2 * %core] bursts 2 length 32 gaps [0, 64] {disjoint}
    tiling.copy_pad %picked[6] to %a bursts 100 length 30 gaps [2, 0] {compact}
    tiling.load_strided %x to %a length 64 shape [4, 8] from [4096, 256] into [512, 64]
    tiling.vector add f16 %a, %b to %a count 2048
    tiling.vector mul f32 %a, 0.5 to %a count 8
    tiling.vector relu f16 %a to %b repeats 4 mask 100 block_strides [1, 1] repeat_strides [16, 8]
    tiling.fill f32 -0.0 to %a count 1024
    tiling.cast f32 -> bf16 %a to %b count 16 {round = "floor"}
    tiling.gather f16 %a, %b to %a[2048] count 512
    tiling.scatter f16 %a, %b to %a[2048] count 512
    tiling.transpose f16 %a to %b repeats 4 pitches [128, 32] steps [32, 512]
    %left = tiling.alloc l0a 512
    %right = tiling.alloc l0b 512
    %sum = tiling.alloc l0c 1024
    tiling.matmul f16 %left, %right to %sum shape [16, 16, 16] {accumulate}
    %end = tiling.read i32 %ends[%core * 4]
    tiling.write i32 to %y[%core * 64] value %end + 1
    tiling.move_scalar f16 %a[%end * 32] to %b[2]
    tiling.set_flag MTE2 -> V
    tiling.wait_flag mte2 -> v id %core + 2
    tiling.barrier v
    tiling.barrier all
  }
  tiling.aicpu {
    tiling.vector add f64 %x, %x to %y count 32
  }
  func.return %y, %z : !ascend.tensor<[64], f32>, !ascend.tensor<[64], f32>
}

// CHECK:      func.func @every_op(%x: !ascend.tensor<[64], f32>) -> (!ascend.tensor<[64], f32>, !ascend.tensor<[64], f32>) {
// CHECK-NEXT: %y = tiling.output : !ascend.tensor<[64], f32>
// CHECK-NEXT: %z = tiling.output from %x : !ascend.tensor<[64], f32>
// CHECK-NEXT: %between = tiling.workspace 4096
// CHECK-NEXT: %ends = tiling.table i32 [96, -128, 640]
// CHECK-NEXT: %raw = tiling.table ui8 "0x0000803F"
// CHECK-NEXT: %inputs = tiling.list %x, %between
// CHECK-NEXT: tiling.launch "all" cores 2 as %core plan [
// CHECK-NEXT: "first",
// CHECK-NEXT: "second"
// CHECK-NEXT: ] {
// CHECK-NEXT: %a = tiling.alloc ub 4096
// CHECK-NEXT: %queue = tiling.alloc ub 4096 copies 2 at 8192
// CHECK-NEXT: %b = tiling.slot %queue[%core + 1]
// CHECK-NEXT: %picked = tiling.pick %inputs[%core]
// CHECK-NEXT: tiling.copy %x[%core * 128] to %a length 128
// CHECK-NEXT: tiling.copy %a to %y[-%core * 2 + 64] bursts 2 length 32 gaps [0, 64] {disjoint}
// CHECK-NEXT: tiling.copy_pad %picked[6] to %a bursts 100 length 30 gaps [2, 0] {compact}
// CHECK-NEXT: tiling.load_strided %x to %a length 64 shape [4, 8] from [4096, 256] into [512, 64]
// CHECK-NEXT: tiling.vector add f16 %a, %b to %a count 2048
// CHECK-NEXT: tiling.vector mul f32 %a, 0.5 to %a count 8
// CHECK-NEXT: tiling.vector relu f16 %a to %b repeats 4 mask 100 block_strides [1, 1] repeat_strides [16, 8]
// CHECK-NEXT: tiling.fill f32 -0.0 to %a count 1024
// CHECK-NEXT: tiling.cast f32 -> bf16 %a to %b count 16 {round = "floor"}
// CHECK-NEXT: tiling.gather f16 %a, %b to %a[2048] count 512
// CHECK-NEXT: tiling.scatter f16 %a, %b to %a[2048] count 512
// CHECK-NEXT: tiling.transpose f16 %a to %b repeats 4 pitches [128, 32] steps [32, 512]
// CHECK-NEXT: %left = tiling.alloc l0a 512
// CHECK-NEXT: %right = tiling.alloc l0b 512
// CHECK-NEXT: %sum = tiling.alloc l0c 1024
// CHECK-NEXT: tiling.matmul f16 %left, %right to %sum shape [16, 16, 16] {accumulate}
// CHECK-NEXT: %end = tiling.read i32 %ends[%core * 4]
// CHECK-NEXT: tiling.write i32 to %y[%core * 64] value %end + 1
// CHECK-NEXT: tiling.move_scalar f16 %a[%end * 32] to %b[2]
// CHECK-NEXT: tiling.set_flag mte2 -> v id 0
// CHECK-NEXT: tiling.wait_flag mte2 -> v id %core + 2
// CHECK-NEXT: tiling.barrier v
// CHECK-NEXT: tiling.barrier all
// CHECK-NEXT: }
// CHECK-NEXT: tiling.aicpu {
// CHECK-NEXT: tiling.vector add f64 %x, %x to %y count 32
// CHECK-NEXT: }
// CHECK-NEXT: func.return %y, %z : !ascend.tensor<[64], f32>, !ascend.tensor<[64], f32>
// CHECK-NEXT: }
