// RUN: xdsl-opt %s -t 'ascend-run{soc=Ascend950PR_9589}' | filecheck %s

// The kernel reads its data, so only a run can give its report.
func.func @pick(%x: !ascend.tensor<[2], i32>, %z: !ascend.tensor<[2], i32>) -> !ascend.tensor<[], i32> {
  %y = tiling.output : !ascend.tensor<[], i32>
  tiling.launch "pick" cores 1 as %core {
    %at = tiling.read i32 %x[4]
    %value = tiling.read i32 %z[%at * 4]
    tiling.write i32 to %y value %value
  }
  func.return %y : !ascend.tensor<[], i32>
}
// CHECK:      result 0: [] of i32
// CHECK-NEXT: {{^}}3{{$}}
// CHECK-NEXT: soc: Ascend950PR_9589
// CHECK-NEXT: launches: 1
// CHECK-NEXT: aicpu_tasks: 0
// CHECK-NEXT: gm_read_bytes: 8
// CHECK-NEXT: gm_write_bytes: 4
