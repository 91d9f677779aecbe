// RUN: xdsl-opt %s -t ascend-c | filecheck %s --check-prefixes=CHECK,A2
// RUN: xdsl-opt %s -t 'ascend-c{soc=Ascend950PR_9589}' | filecheck %s --check-prefixes=CHECK,A5

!x = !ascend.tensor<[1000], f32>

// CHECK:      #include "kernel_operator.h"
// CHECK-NOT:  TransposeRows
// CHECK:      // tiles of 256
// CHECK-NEXT: // Launch it with 2 blocks.
// CHECK-NEXT: __global__ __vector__ void tiles_kernel(GM_ADDR x, GM_ADDR y) {
// CHECK-NEXT:   InitSocState();
// CHECK-NEXT:   const int64_t core = GetBlockIdx();
// CHECK-NEXT:   auto x_gm = Global<float>(x);
// CHECK-NEXT:   auto y_gm = Global<float>(y);
// CHECK-NEXT:   for (int64_t tile = core; tile < 4; tile += 2) {
// CHECK-NEXT:     const int64_t count = Smaller(1000 - tile * 256, 256);
// CHECK-NEXT:     LocalTensor<float> a(TPosition::VECCALC, (tile % 2) * 1024, 256);
// CHECK-NEXT:     auto a_ui32 = a.ReinterpretCast<uint32_t>();
// CHECK-NEXT:     DataCopyPad(a, x_gm[tile * 256], DataCopyExtParams(1, count * 4, 0, 0, 0), DataCopyPadExtParams<float>());
// CHECK-NEXT:     SetFlag<HardEvent::MTE2_V>(0);
// CHECK-NEXT:     WaitFlag<HardEvent::MTE2_V>(0);
// A2-NEXT:        Div(a, a, a, count);
// A5-NEXT:        Div<float, EXACT_DIV>(a, a, a, count);
// CHECK-NEXT:     PipeBarrier<PIPE_V>();

// A shift to the left is unsigned. On 3510, a count that may be 0 is guarded.
// A5-NEXT:        if (count > 232) {
// CHECK-NEXT:     ShiftLeft(a_ui32, a_ui32, uint32_t(1), count - 232);
// CHECK:          DataCopyPad(y_gm[tile * 256], a, DataCopyExtParams(1, count * 4, 0, 0, 0));

// The switch for saturation stands as most casts need it, and is turned around the other.
// CHECK:      __global__ __vector__ void casts_kernel(GM_ADDR ends) {
// CHECK-NEXT:   InitSocState();
// A2-NEXT:      SetSaturationFlag<SaturationMode::CAST>(true);
// A5-NEXT:      SetCtrlSpr<59, 59>(0);
// CHECK:        Cast({{.*}}, RoundMode::CAST_NONE, 8);
// CHECK-NEXT:   Cast({{.*}}, RoundMode::CAST_FLOOR, 8);
// A2-NEXT:      SetSaturationFlag<SaturationMode::CAST>(false);
// A5-NEXT:      SetCtrlSpr<59, 59>(1);
// CHECK-NEXT:   Cast({{.*}}, RoundMode::CAST_NONE, 8);
// A2-NEXT:      SetSaturationFlag<SaturationMode::CAST>(true);
// A5-NEXT:      SetCtrlSpr<59, 59>(0);

// CHECK:      static const int32_t ends_values[] = {
// CHECK-NEXT:   1, 2, 3, 4, 5, 6, 7, -8,
// CHECK:      int main() {
// CHECK-NEXT:   Device device;
// CHECK-NEXT:   uint8_t* x = device.Read("arg0.bin", 4000);
// CHECK-NEXT:   uint8_t* y = device.Allocate(4000);
// CHECK-NEXT:   uint8_t* ends = device.Upload(ends_values, sizeof ends_values);
// CHECK-NEXT:   tiles_kernel<<<2, 0, device.stream>>>(x, y);
// CHECK-NEXT:   casts_kernel<<<1, 0, device.stream>>>(ends);
// CHECK-NEXT:   device.Synchronize();
// CHECK-NEXT:   device.Write("result0.bin", y, 4000);
func.func @main(%x: !x) -> !x {
  %y = tiling.output : !x
  %ends = tiling.table i32 [1, 2, 3, 4, 5, 6, 7, -8]
  tiling.launch "tiles" cores 2 as %core plan ["tiles of 256"] {
    %c256 = arith.constant 256 : index
    %c1000 = arith.constant 1000 : index
    %queue = tiling.alloc ub 1024 copies 2 at 0
    tiling.for %tile = %core to 4 step 2 {
      %0 = arith.muli %tile, %c256 : index
      %1 = arith.subi %c1000, %0 : index
      %count = arith.minsi %1, %c256 : index
      %a = tiling.slot %queue[%tile]
      tiling.copy_pad %x[%tile * 1024] to %a length %count * 4
      tiling.set_flag mte2 -> v id 0
      tiling.wait_flag mte2 -> v id 0
      tiling.vector div f32 %a, %a to %a count %count
      tiling.barrier v
      tiling.vector shl i32 %a, 1 to %a count %count - 232
      tiling.barrier all
      tiling.copy_pad %a to %y[%tile * 1024] length %count * 4
      tiling.barrier all
    }
  }
  tiling.launch "casts" cores 1 as %core {
    %a = tiling.alloc ub 128 at 0
    tiling.copy %ends to %a length 32
    tiling.barrier all
    tiling.cast i32 -> i16 %a to %a[32] count 8 {saturate}
    tiling.cast f32 -> i32 %a to %a[64] count 8 {round = "floor"}
    tiling.cast i32 -> i16 %a to %a[96] count 8
  }
  func.return %y : !x
}
