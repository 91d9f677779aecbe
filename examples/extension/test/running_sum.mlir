// RUN: xdsl-opt %s -p convert-ascend-to-fusion,fusion-select-schedule | filecheck %s
// RUN: xdsl-opt %s -p 'ascend-compile' | filecheck %s --check-prefix KERNEL

!t = !ascend.tensor<[100, 600], f32>
func.func @sums(%x: !t) -> !t {
  %r = ascend.relu %x : !t
  %y = act.running_sum %r : !t
  func.return %y : !t
}

// CHECK:       fusion.launch "relu"
// CHECK:       fusion.write %{{.*}} to [[BETWEEN:%\w+]]
// CHECK:       fusion.launch "running_sum"
// CHECK-NEXT:  fusion.group on custom #fusion.schedule<cores = 3> {
// CHECK-NEXT:  [[IN:%.*]] = fusion.read [[BETWEEN]] :
// CHECK-NEXT:  [[SUMS:%.*]] = act.running_sum [[IN]] :
// CHECK-NEXT:  fusion.write [[SUMS]] to

// KERNEL:      tiling.launch "running_sum" {{.*}}cores 3
// KERNEL:      tiling.wait_flag mte2 -> v
// KERNEL:      tiling.vector add f32
