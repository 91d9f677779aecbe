// RUN: ROUNDTRIP
// RUN: ROUNDTRIP_GENERIC

!x = !ascend.tensor<[64, 8], f32>
!ub = !ascend.tensor<[64, 8], f32, ub>
!half = !ascend.tensor<[64, 4], f32, ub>
func.func @tiled(%x: !x) -> !x {
  %y = fusion.buffer from %x : !x
  fusion.launch "k" attributes {my.note} {
    fusion.group [64, 8] [parallel, whole] aligned from 1 #fusion.schedule<scratch = 4096, order = [1, 0], buffers = 3, tile = [16, 8], cores = 2> {
      %even = fusion.read %x strides [8, 2] : !half
      %odd = fusion.read %x offset 7 strides [8, -2] {dont_touch} : !half
      %c = fusion.merge %even, %odd from axis 1 at [0, 1] strides [[2], [2]] adjacent by gather : !ub
      %nan = fusion.fill 0x7FC00001 : !ub
      %less = fusion.vector lt %c, %nan : !ub
      fusion.write %less to %y
    }
  }
  func.return %y : !x
}

// CHECK-LABEL: @tiled
// CHECK-NEXT:  [[Y:%.*]] = fusion.buffer from [[X:%.*]] : !ascend.tensor<[64, 8], f32>
// CHECK-NEXT:  fusion.launch "k" attributes {my.note} {
// CHECK-NEXT:  fusion.group [64, 8] [parallel, whole] aligned from 1 #fusion.schedule<cores = 2, tile = [16, 8], buffers = 3, order = [1, 0], scratch = 4096> {
// CHECK-NEXT:  [[EVEN:%.*]] = fusion.read [[X]] strides [8, 2] : !ascend.tensor<[64, 4], f32, ub>
// CHECK-NEXT:  [[ODD:%.*]] = fusion.read [[X]] offset 7 strides [8, -2] {dont_touch} : !ascend.tensor<[64, 4], f32, ub>
// CHECK-NEXT:  [[C:%.*]] = fusion.merge [[EVEN]], [[ODD]] from axis 1 at [0, 1] strides {{\[\[2\], \[2\]\]}} adjacent by gather :
// CHECK-NEXT:  [[NAN:%.*]] = fusion.fill 0x7FC00001 :
// CHECK-NEXT:  [[LESS:%.*]] = fusion.vector lt [[C]], [[NAN]] :
// CHECK-NEXT:  fusion.write [[LESS]] to [[Y]] strides [8, 1]

!packed = !ascend.tensor<[16], f4E2M1FN>
func.func @rolled(%a: !packed, %b: !packed) -> !ascend.tensor<[32], f4E2M1FN> {
  %y = fusion.buffer : !ascend.tensor<[32], f4E2M1FN>
  fusion.launch "k" {
    fusion.group [8] [parallel] instances 2 #fusion.schedule<tile = [4]> {
      %in = fusion.pick %a, %b shifts [0, 0]
      %out = fusion.pick %y shifts [0, 8]
      %bytes = fusion.read %in : !ascend.tensor<[8], ui8, ub>
      %pairs = fusion.unpack f4E2M1FN %bytes : !ascend.tensor<[8], ui32, ub>
      %again = fusion.pack f4E2M1FN %pairs : !ascend.tensor<[8], ui8, ub>
      fusion.write %again to %out
    }
  }
  func.return %y : !ascend.tensor<[32], f4E2M1FN>
}

// CHECK-LABEL: @rolled
// CHECK:       fusion.group [8] [parallel] instances 2 #fusion.schedule<tile = [4]> {
// CHECK-NEXT:  [[IN:%.*]] = fusion.pick %a, %b shifts [0, 0]
// CHECK-NEXT:  [[OUT:%.*]] = fusion.pick %y shifts [0, 8]
// CHECK-NEXT:  [[BYTES:%.*]] = fusion.read [[IN]] strides [1] :
// CHECK-NEXT:  [[PAIRS:%.*]] = fusion.unpack f4E2M1FN [[BYTES]] : !ascend.tensor<[8], ui32, ub>
// CHECK-NEXT:  [[AGAIN:%.*]] = fusion.pack f4E2M1FN [[PAIRS]] : !ascend.tensor<[8], ui8, ub>
// CHECK-NEXT:  fusion.write [[AGAIN]] to [[OUT]] strides [1]

!wide = !ascend.tensor<[5], f64>
func.func @in_place(%x: !wide) -> !wide {
  %y = fusion.buffer : !wide
  fusion.launch "neg" {
    fusion.group on aicpu #fusion.schedule<cores = 1> {
      %a = fusion.read %x : !wide
      %b = ascend.neg %a : !wide
      fusion.write %b to %y
    }
  }
  func.return %y : !wide
}

// CHECK-LABEL: @in_place
// CHECK:       fusion.group on aicpu #fusion.schedule<cores = 1> {
// CHECK-NEXT:  [[A:%.*]] = fusion.read %x : !ascend.tensor<[5], f64>
// CHECK-NEXT:  [[B:%.*]] = ascend.neg [[A]]
// CHECK-NEXT:  fusion.write [[B]] to %y{{$}}
