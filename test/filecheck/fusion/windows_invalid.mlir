// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics -p fusion-select-schedule 2>&1 | filecheck %s

// The image has all the pixels.
!x = !ascend.tensor<[64, 16], f16>
!a = !ascend.tensor<[62, 48], f16>
!w = !ascend.tensor<[48, 16], f16>
!y = !ascend.tensor<[62, 16], f16>
builtin.module attributes {ascend.soc = "Ascend910B2"} {
  func.func @f(%x: !x, %w: !w) -> !y {
    %y = fusion.buffer : !y
    fusion.launch "k" {
      fusion.group on cube [62, 16, 48] [parallel, parallel, reduction] {
        %image = fusion.read %x : !x
        %a = fusion.img2col %image image [8, 9] window [3, 1] : !x -> !a
        %b = fusion.read %w : !w
        %p = ascend.matmul %a, %b : (!a, !w) -> !y
        fusion.write %p to %y
      }
    }
    func.return %y : !y
  }
}

// CHECK: image [8, 9] must be the height and the width of 64 pixels

// -----

// The matrix has a block of columns for each tap.
!x = !ascend.tensor<[64, 16], f16>
!a = !ascend.tensor<[62, 32], f16>
!w = !ascend.tensor<[32, 16], f16>
!y = !ascend.tensor<[62, 16], f16>
builtin.module attributes {ascend.soc = "Ascend910B2"} {
  func.func @f(%x: !x, %w: !w) -> !y {
    %y = fusion.buffer : !y
    fusion.launch "k" {
      fusion.group on cube [62, 16, 32] [parallel, parallel, reduction] {
        %image = fusion.read %x : !x
        %a = fusion.img2col %image image [64, 1] window [3, 1] : !x -> !a
        %b = fusion.read %w : !w
        %p = ascend.matmul %a, %b : (!a, !w) -> !y
        fusion.write %p to %y
      }
    }
    func.return %y : !y
  }
}

// CHECK: {{.*}}[62, 48]

// -----

// The channels come last.
!x = !ascend.tensor<[64, 16], f16>
!a = !ascend.tensor<[62, 48], f16>
!w = !ascend.tensor<[48, 16], f16>
!y = !ascend.tensor<[62, 16], f16>
builtin.module attributes {ascend.soc = "Ascend910B2"} {
  func.func @f(%x: !x, %w: !w) -> !y {
    %y = fusion.buffer : !y
    fusion.launch "k" {
      fusion.group on cube [62, 16, 48] [parallel, parallel, reduction] {
        %image = fusion.read %x strides [1, 64] : !x
        %a = fusion.img2col %image image [64, 1] window [3, 1] : !x -> !a
        %b = fusion.read %w : !w
        %p = ascend.matmul %a, %b : (!a, !w) -> !y
        fusion.write %p to %y
      }
    }
    func.return %y : !y
  }
}

// CHECK: cannot load f16 with strides [1, 64]

// -----

// The chip needs the instruction.
!x = !ascend.tensor<[64, 16], f16>
!a = !ascend.tensor<[62, 48], f16>
!w = !ascend.tensor<[48, 16], f16>
!y = !ascend.tensor<[62, 16], f16>
builtin.module attributes {ascend.soc = "Ascend910A"} {
  func.func @f(%x: !x, %w: !w) -> !y {
    %y = fusion.buffer : !y
    fusion.launch "k" {
      fusion.group on cube [62, 16, 48] [parallel, parallel, reduction] {
        %image = fusion.read %x : !x
        %a = fusion.img2col %image image [64, 1] window [3, 1] : !x -> !a
        %b = fusion.read %w : !w
        %p = ascend.matmul %a, %b : (!a, !w) -> !y
        fusion.write %p to %y
      }
    }
    func.return %y : !y
  }
}

// CHECK: Ascend910A has no img2col of f16
