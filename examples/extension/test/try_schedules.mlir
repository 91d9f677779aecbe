// RUN: xdsl-opt %s -p act-try-schedules | filecheck %s

// With one buffer, each tile's load waits for the store before it. Any neighbour that overlaps them is faster.
!t = !ascend.tensor<[65536], f32>
!ub = !ascend.tensor<[65536], f32, ub>
func.func @slow(%x: !t) -> !t {
  %y = fusion.buffer : !t
  fusion.launch "copy" {
    fusion.group [65536] [parallel] #fusion.schedule<cores = 1, tile = [8192], buffers = 1> {
      %a = fusion.read %x : !ub
      fusion.write %a to %y
    }
  }
  func.return %y : !t
}

// CHECK: #fusion.schedule<cores = 1, tile = [8192], buffers = {{[23]}}>
