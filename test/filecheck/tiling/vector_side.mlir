// RUN: ROUNDTRIP
// RUN: ROUNDTRIP_GENERIC

func.func @every_form(%x: !ascend.tensor<[64], f32>) -> !ascend.tensor<[64], f32> {
  %y = tiling.output from %x : !ascend.tensor<[64], f32>
  tiling.launch "forms" cores 1 as %core {
    %a = tiling.alloc ub 4096
    %b = tiling.alloc ub 4096
    %s = tiling.read f32 %a[4]
    tiling.write f32 to %b value %s
    tiling.write f16 to %b value 1e-3
    tiling.vector mul f32 %a, %s to %b count 64
    tiling.vector add f32 %a, 1e-6 to %b count 64
    tiling.fill i32 -%core * 2 + 1 to %b repeats 2 bits [0x8000000000000000, %core]
    tiling.cast f16 -> f32 %a to %b repeats 2 mask 50 block_strides [1, 2] repeat_strides [4, 16]
    tiling.reduce add f16 %a to %b count 1000 {saturate}
    tiling.reduce max index_value f32 %a to %b[8] repeats 4 mask 50 block_strides [2] repeat_strides [16, 1]
    tiling.reduce_blocks min f32 %a to %b repeats 8
    tiling.reduce_pairs add f16 %a to %b count 256
    %total = tiling.sum_to_scalar f32 %a count 100
    tiling.broadcast f32 %a to %b repeats 2 block_stride 2 repeat_stride 1
    tiling.mul_add f32 %a, %a[256] to %b count 64
    tiling.mul_add f16 -> f32 %a, 0.5 to %b count 64
    tiling.mul_add f32 %a, %total to %b count 64
    tiling.gather_pattern odd f16 %a to %b repeats 4
    %kept = tiling.gather_mask f32 %a[2048], %a to %b repeats 2 count 40 bit_stride 1
    tiling.copy_pad f32 %x to %a length 100 padding [0, 28] value -1.5
    tiling.copy_pad f32 %x to %a length 100 padding [4, 0] value %s
    tiling.copy atomic add f32 %a to %y length 256
    tiling.copy_pad atomic max f16 %a to %y length 6
    tiling.for %i = 0 to %core * 4 + 8 {
      tiling.fill f32 %s to %b[%i * 32] count 8
    }
  }
  func.return %y : !ascend.tensor<[64], f32>
}

// CHECK: %y = tiling.output from %x : !ascend.tensor<[64], f32>{{$}}
// CHECK: %s = tiling.read f32 %a[4]
// CHECK-NEXT: tiling.write f32 to %b value %s
// CHECK-NEXT: tiling.write f16 to %b value 0.001
// CHECK-NEXT: tiling.vector mul f32 %a, %s to %b count 64
// CHECK-NEXT: tiling.vector add f32 %a, 1.0e-06 to %b count 64
// CHECK-NEXT: tiling.fill i32 -%core * 2 + 1 to %b repeats 2 bits [0x8000000000000000, %core]
// CHECK-NEXT: tiling.cast f16 -> f32 %a to %b repeats 2 mask 50 block_strides [1, 2] repeat_strides [4, 16]
// CHECK-NEXT: tiling.reduce add f16 %a to %b count 1000 {saturate}
// CHECK-NEXT: tiling.reduce max index_value f32 %a to %b[8] repeats 4 mask 50 block_strides [2] repeat_strides [16, 1]
// CHECK-NEXT: tiling.reduce_blocks min f32 %a to %b repeats 8
// CHECK-NEXT: tiling.reduce_pairs add f16 %a to %b count 256
// CHECK-NEXT: %total = tiling.sum_to_scalar f32 %a count 100
// CHECK-NEXT: tiling.broadcast f32 %a to %b repeats 2 block_stride 2 repeat_stride 1
// CHECK-NEXT: tiling.mul_add f32 %a, %a[256] to %b count 64
// CHECK-NEXT: tiling.mul_add f16 -> f32 %a, 0.5 to %b count 64
// CHECK-NEXT: tiling.mul_add f32 %a, %total to %b count 64
// CHECK-NEXT: tiling.gather_pattern odd f16 %a to %b repeats 4
// CHECK-NEXT: %kept = tiling.gather_mask f32 %a[2048], %a to %b repeats 2 count 40 bit_stride 1
// CHECK-NEXT: tiling.copy_pad f32 %x to %a length 100 padding [0, 28] value -1.5
// CHECK-NEXT: tiling.copy_pad f32 %x to %a length 100 padding [4, 0] value %s
// CHECK-NEXT: tiling.copy atomic add f32 %a to %y length 256
// CHECK-NEXT: tiling.copy_pad atomic max f16 %a to %y length 6
// CHECK-NEXT: [[ZERO:%.*]] = arith.constant 0 : index
// CHECK-NEXT: [[FOUR:%.*]] = arith.constant 4 : index
// CHECK-NEXT: [[SCALED:%.*]] = arith.muli %core, [[FOUR]] : index
// CHECK-NEXT: [[EIGHT:%.*]] = arith.constant 8 : index
// CHECK-NEXT: [[END:%.*]] = arith.addi [[SCALED]], [[EIGHT]] : index
// CHECK-NEXT: [[ONE:%.*]] = arith.constant 1 : index
// CHECK-NEXT: scf.for %i = [[ZERO]] to [[END]] step [[ONE]] {
// CHECK-NEXT: tiling.fill f32 %s to %b[%i * 32] count 8
