// gelu(a * b + bias) in one mixed launch, for the 910B and the 950.
//
// Each of 4 blocks takes 128 rows, in tiles of 256 columns. Its cube core sums a tile over k, starting from the bias,
// and stores it to workspace. Its two vector cores then take 64 rows each, while the cube core goes on to the next tile.
// `tiling-allocate` and `tiling-insert-sync` supply the addresses and the flags, within each core and between them.

!a = !ascend.tensor<[512, 256], f16>
!b = !ascend.tensor<[256, 512], f16>
!y = !ascend.tensor<[512, 512], f16>

func.func @matmul_gelu(%a: !a, %b: !b, %bias: !ascend.tensor<[512], f32>) -> !y {
  %y = tiling.output : !y
  %products = tiling.workspace 1048576
  tiling.launch "matmul_gelu" mixed 1:2 cores 4 as %block {
    %a_l1 = tiling.alloc l1 65536
    %b_l1s = tiling.alloc l1 32768 copies 2
    %bias_l1 = tiling.alloc l1 2048
    %a_l0s = tiling.alloc l0a 16384 copies 2
    %b_l0s = tiling.alloc l0b 32768 copies 2
    %bias_bt = tiling.alloc bt 1024
    %sums = tiling.alloc l0c 131072
    %three = arith.constant 3 : index
    %xs = tiling.alloc ub 16384 copies 2
    %scaled = tiling.alloc ub 16384
    %erf = tiling.alloc ub 16384
    %scratch = tiling.alloc ub 49152
    %outs = tiling.alloc ub 8192 copies 2
    tiling.on_cube {
      tiling.load_nz f16 %a[%block * 65536] to %a_l1 shape [128, 256]
      tiling.copy %bias to %bias_l1 length 2048
    }
    tiling.for %tile = 0 to 2 {
      tiling.on_cube {
        tiling.copy %bias_l1[%tile * 1024] to %bias_bt length 1024
        tiling.for %k = 0 to 4 {
          %b_l1 = tiling.slot %b_l1s[%k]
          %a_l0 = tiling.slot %a_l0s[%k]
          %b_l0 = tiling.slot %b_l0s[%k]
          tiling.load_nz f16 %b[%k * 65536 + %tile * 512] to %b_l1 shape [64, 256] pitch 1024
          // An Nz tile is an image one pixel high, so img2col lays a window of it out as each chip's L0 needs.
          tiling.img2col f16 %a_l1 to %a_l0 image [1, 128, 256] from [0, %k * 64] shape [128, 64]
          tiling.img2col f16 %b_l1 to %b_l0 image [1, 64, 256] shape [64, 256]
          %is_last = arith.divui %k, %three : index
          tiling.mmad f16 -> f32 %a_l0, %b_l0, %bias_bt to %sums shape [128, 64, 256] accumulate %k unit_flag %is_last + 2
        }
        tiling.fixpipe f32 -> f32 %sums to %products[%block * 262144 + %tile * 131072] shape [128, 256] unit_flag 3
      }
      tiling.on_vector as %half {
        tiling.for %part = 0 to 4 {  // 16 rows at a time
          %x = tiling.slot %xs[%part]
          %out = tiling.slot %outs[%part]
          tiling.copy %products[%block * 262144 + %tile * 131072 + %half * 65536 + %part * 16384] to %x length 16384
          tiling.vector mul f32 %x, 0.70710678 to %scaled count 4096
          tiling.routine erf f32 %scaled, %scratch to %erf count 4096 scratch 49152
          tiling.vector add f32 %erf, 1.0 to %erf count 4096
          tiling.vector mul f32 %x, 0.5 to %x count 4096
          tiling.vector mul f32 %x, %erf to %x count 4096
          tiling.cast f32 -> f16 %x to %out count 4096
          tiling.copy %out to %y[%block * 131072 + %tile * 512 + %half * 65536 + %part * 16384] bursts 16 length 512 gaps [0, 512] {disjoint}
        }
      }
    }
  }
  func.return %y : !y
}
