// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %ub = tiling.alloc ub 1024
    // CHECK: tiling.load_nz here takes buffers in (gm, l1), not (gm, ub)
    tiling.load_nz f16 %x to %ub shape [1, 1]
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l1 = tiling.alloc l1 1024
    // CHECK: takes a type of 8, 16 or 32 bits, not i64
    tiling.load_nz i64 %x to %l1 shape [1, 1]
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l1 = tiling.alloc l1 1024
    %l0a = tiling.alloc l0a 1024
    // CHECK: tiling.load_2d here takes a type of 16 bits, not f32
    tiling.load_2d f32 %l1 to %l0a {transpose}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l1 = tiling.alloc l1 1024
    %l0c = tiling.alloc l0c 1024
    // CHECK: takes buffers in (l1, l0a), not (l1, l0c)
    tiling.load_transposed i8 %l1 to %l0c stride 0
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %ub = tiling.alloc ub 1024
    %l0b = tiling.alloc l0b 1024
    // CHECK: takes buffers in (l1, l0b), not (ub, l0b)
    tiling.load_2d_v2 f16 %ub to %l0b fractals [1, 1] strides [0, 0]
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l1 = tiling.alloc l1 1024
    %l0b = tiling.alloc l0b 1024
    // CHECK: in l0b the window's rows are always k
    tiling.img2col f16 %l1 to %l0b image [1, 16, 16] shape [16, 16] {transpose}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l1 = tiling.alloc l1 1024
    %bt = tiling.alloc bt 1024
    // CHECK: widens f16 or bf16; tiling.copy moves f32
    tiling.load_bias f32 %l1 to %bt length 64
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %ub = tiling.alloc ub 1024
    // CHECK: fills one buffer in l1, l0a or l0b
    tiling.fill_matrix f16 0.0 to %ub length 32
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %ub = tiling.alloc ub 1024
    %l0c = tiling.alloc l0c 1024
    // CHECK: takes f16, f32 or i32, not i8
    tiling.preload_l0c i8 %ub to %l0c fractals 1
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0a = tiling.alloc l0a 1024
    %l0b = tiling.alloc l0b 1024
    %l1 = tiling.alloc l1 1024
    %l0c = tiling.alloc l0c 1024
    // CHECK: takes buffers in (l0a, l0b, bt, l0c)
    tiling.mmad f16 -> f32 %l0a, %l0b, %l1 to %l0c shape [1, 1, 1]
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0a = tiling.alloc l0a 1024
    %l0b = tiling.alloc l0b 1024
    %l0c = tiling.alloc l0c 1024
    // CHECK: the operands have one width, not f16 and i8
    tiling.mmad f16 -> f32 %l0a, %l0b to %l0c shape [1, 1, 1] {rhs_type = i8}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0a = tiling.alloc l0a 1024
    %l0b = tiling.alloc l0b 1024
    %l0c = tiling.alloc l0c 1024
    // CHECK: hf32 and k_align apply to f32, not f16
    tiling.mmad f16 -> f32 %l0a, %l0b to %l0c shape [1, 1, 1] {hf32 = "even"}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0a = tiling.alloc l0a 1024
    %l0b = tiling.alloc l0b 1024
    %l0c = tiling.alloc l0c 1024
    // CHECK: hf32 must be one of even, zero
    tiling.mmad f32 -> f32 %l0a, %l0b to %l0c shape [1, 1, 1] {hf32 = "up"}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0c = tiling.alloc l0c 1024
    // CHECK: layout must be one of row_major, column_major, nz, nz_split
    tiling.fixpipe f32 -> f32 %l0c to %x shape [1, 1] {layout = "zz"}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0c = tiling.alloc l0c 1024
    // CHECK: nz_split writes f32 to gm
    tiling.fixpipe f32 -> f16 %l0c to %x shape [1, 1] {layout = "nz_split"}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0c = tiling.alloc l0c 1024
    %fix = tiling.alloc fix 1024
    // CHECK: the scale is one finite number or a buffer in fix
    tiling.fixpipe i32 -> f16 %l0c, %fix to %x shape [1, 1] {scale = 1.0 : f32}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0c = tiling.alloc l0c 1024
    // CHECK: the offset is from -256 to 255, not 256
    tiling.fixpipe i32 -> i8 %l0c to %x shape [1, 1] {scale = 1.0 : f32, offset = 256}
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0c = tiling.alloc l0c 1024
    %ub = tiling.alloc ub 1024
    // CHECK: only a store to gm can be atomic
    tiling.fixpipe atomic add f32 -> f32 %l0c to %ub shape [1, 1]
  }
  func.return
}

// -----

func.func @f(%x: !ascend.tensor<[64], f32>) {
  tiling.launch "k" cores 1 as %core {
    %l0c = tiling.alloc l0c 1024
    %ub = tiling.alloc ub 1024
    // CHECK: an offset goes with a scale and a result of i8 or ui8
    tiling.copy_l0c f32 -> f16 %l0c to %ub fractals 1 {offset = 1}
  }
  func.return
}
