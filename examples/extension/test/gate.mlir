// RUN: xdsl-opt %s -p act-find-leaky-relu | filecheck %s
// RUN: xdsl-opt %s -p act-find-leaky-relu -t 'ascend-run{sizes="n=2"}' | filecheck %s --check-prefix RESULT

!wide = !ascend.tensor<[n, 8], f16>
!half = !ascend.tensor<[n, 4], f16>

func.func @gate(%x: !wide) -> !half {
  %negated = ascend.neg %x : !wide
  %quarter = ascend.constant dense<0.25> : !wide
  %scaled = ascend.mul %negated, %quarter : !wide
  // CHECK: act.leaky_relu %negated slope 2.500000e-01
  %leaky = ascend.max %negated, %scaled : !wide
  %gated = act.glu %leaky : !wide -> !half
  %three = ascend.constant dense<3.0> : !half
  %tripled = ascend.mul %gated, %three : !half
  // CHECK: ascend.max
  %y = ascend.max %gated, %tripled : !half
  func.return %y : !half
}

// The argument counts from 0, so the second element is -0.25 * sigmoid(-1.25).
// RESULT:      result 0: [2, 4] of f16
// RESULT-NEXT: -0.0, -0.05566, -0.0912, -0.1111]
// RESULT:      launches: 1
