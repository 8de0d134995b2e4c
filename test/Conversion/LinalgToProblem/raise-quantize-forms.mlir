// RUN: fp8-opt %s --inline --fp8gemm-raise='ignore-rounding explain' --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg.reduce
// RUN: fp8-opt %s --inline --fp8gemm-raise | FileCheck %s --check-prefix=STRICT
// RUN: %compare %s inline 'inline,func.func(fp8gemm-raise{ignore-rounding}),fp8gemm-to-linalg'

// None of these is the kernel's formula.
// DEFINE: %{declined} = fp8-opt --inline --fp8gemm-raise=ignore-rounding | FileCheck %s --check-prefix
// RUN: sed 's/constant 448.0/constant 440.0/' %s | %{declined} NONE
// RUN: sed 's/arith.maximumf %%magnitude/arith.minimumf %%magnitude/' %s | %{declined} NONE
// RUN: sed 's/math.absf/arith.negf/' %s | %{declined} NONE
// RUN: sed 's/arith.maximumf %%amax/arith.addf %%amax/' %s | %{declined} NONE
// RUN: sed 's/constant -448.0/constant -240.0/' %s | %{declined} NONE
// NONE: func.func
// NONE-NOT: fp8gemm.quantize
// RUN: sed 's/math.ceil/math.floor/' %s | %{declined} DOWN
// DOWN-LABEL: @power_of_two
// DOWN-NOT: fp8gemm.quantize
// DOWN-LABEL: func.func

// The maximum is of a column where the scale is a row's, and the other way round.
// RUN: sed 's/dimensions = \[1\] /dimensions = [0]/; t; s/dimensions = \[0\] /dimensions = [1]/' %s | %{declined} CROSSED
// CROSSED-LABEL: @rows
// CROSSED-NOT: fp8gemm.quantize
// CROSSED-LABEL: @whole_tensor

!x = tensor<128x128xf32>
!q = tensor<128x128xf8E4M3FN>
!line = tensor<128xf32>
#all = affine_map<(i, j) -> (i, j)>

func.func private @step(%value: f32, %so_far: f32) -> f32 {
  %magnitude = math.absf %value : f32
  %greater = arith.maximumf %magnitude, %so_far : f32
  return %greater : f32
}

func.func private @scale(%amax: f32) -> f32 {
  %floor = arith.constant 1.0e-4 : f32
  %largest = arith.constant 448.0 : f32
  %floored = arith.maximumf %amax, %floor : f32
  %scale = arith.divf %floored, %largest : f32
  return %scale : f32
}

func.func private @round(%value: f32, %scale: f32) -> f8E4M3FN {
  %one = arith.constant 1.0 : f32
  %least = arith.constant -448.0 : f32
  %reciprocal = arith.divf %one, %scale : f32
  %scaled = arith.mulf %value, %reciprocal : f32
  %clamped = arith.maximumf %scaled, %least : f32
  %rounded = arith.truncf %clamped : f32 to f8E4M3FN
  return %rounded : f8E4M3FN
}

// CHECK-LABEL: @rows
//       CHECK: fp8gemm.quantize x(%arg0 {{.*}} scales<1x128>
// STRICT-LABEL: @rows
//       STRICT: fp8gemm.quantize
func.func @rows(%x: !x {data.most = 2000}, %no_s: !line, %no_q: !q) -> (!q, !line) {
  %zeros = arith.constant dense<0.0> : !line
  %amaxes = linalg.reduce ins(%x : !x) outs(%zeros : !line) dimensions = [1] (%value: f32, %so_far: f32) {
    %0 = func.call @step(%value, %so_far) : (f32, f32) -> f32
    linalg.yield %0 : f32
  }
  %s = linalg.map ins(%amaxes : !line) outs(%no_s : !line) (%value: f32, %_: f32) {
    %0 = func.call @scale(%value) : (f32) -> f32
    linalg.yield %0 : f32
  }
  %q = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (i)>, #all],
      iterator_types = ["parallel", "parallel"]} ins(%x, %s : !x, !line) outs(%no_q : !q) {
  ^bb0(%value: f32, %scale: f32, %_: f8E4M3FN):
    %0 = func.call @round(%value, %scale) : (f32, f32) -> f8E4M3FN
    linalg.yield %0 : f8E4M3FN
  } -> !q
  return %q, %s : !q, !line
}

// CHECK-LABEL: @columns
//       CHECK: fp8gemm.quantize x(%arg0 {{.*}} transpose
//       CHECK: linalg.transpose
func.func @columns(%x: !x {data.most = 2000}, %no_s: !line, %no_q: !q) -> (!q, !line) {
  %zeros = arith.constant dense<0.0> : !line
  %amaxes = linalg.reduce ins(%x : !x) outs(%zeros : !line) dimensions = [0] (%value: f32, %so_far: f32) {
    %0 = func.call @step(%value, %so_far) : (f32, f32) -> f32
    linalg.yield %0 : f32
  }
  %s = linalg.map ins(%amaxes : !line) outs(%no_s : !line) (%value: f32, %_: f32) {
    %0 = func.call @scale(%value) : (f32) -> f32
    linalg.yield %0 : f32
  }
  %q = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (j)>, #all],
      iterator_types = ["parallel", "parallel"]} ins(%x, %s : !x, !line) outs(%no_q : !q) {
  ^bb0(%value: f32, %scale: f32, %_: f8E4M3FN):
    %0 = func.call @round(%value, %scale) : (f32, f32) -> f8E4M3FN
    linalg.yield %0 : f8E4M3FN
  } -> !q
  return %q, %s : !q, !line
}

!some = tensor<?x48xf32>
!data = tensor<?x48xf8E4M3FN>

// The maximum is taken in two steps, and the reciprocal of the scale is what is kept.
// CHECK-LABEL: @whole_tensor
//       CHECK: fp8gemm.quantize x(%arg0 {{.*}} scales<?x?>
// STRICT-LABEL: @whole_tensor
//   STRICT-NOT: fp8gemm.quantize
func.func @whole_tensor(%x: !some {data.most = 7}, %no_q: !data) -> !data attributes {data.size = 5} {
  %zeros = arith.constant dense<0.0> : tensor<48xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %floor = arith.constant 1.0e-12 : f32
  %largest = arith.constant 448.0 : f32
  %least = arith.constant -448.0 : f32
  %each = linalg.reduce ins(%x : !some) outs(%zeros : tensor<48xf32>) dimensions = [0]
      (%value: f32, %so_far: f32) {
    %0 = func.call @step(%value, %so_far) : (f32, f32) -> f32
    linalg.yield %0 : f32
  }
  %all = linalg.reduce { arith.maximumf } ins(%each : tensor<48xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  %no_r = tensor.empty() : tensor<f32>
  %r = linalg.map ins(%all : tensor<f32>) outs(%no_r : tensor<f32>) (%amax: f32, %_: f32) {
    %floored = arith.maximumf %amax, %floor : f32
    %reciprocal = arith.divf %largest, %floored : f32
    linalg.yield %reciprocal : f32
  }
  %q = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> ()>, #all],
      iterator_types = ["parallel", "parallel"]} ins(%x, %r : !some, tensor<f32>) outs(%no_q : !data) {
  ^bb0(%value: f32, %reciprocal: f32, %_: f8E4M3FN):
    %scaled = arith.mulf %value, %reciprocal : f32
    %above = arith.maximumf %scaled, %least : f32
    %clamped = arith.minnumf %above, %largest : f32
    %rounded = arith.truncf %clamped : f32 to f8E4M3FN
    linalg.yield %rounded : f8E4M3FN
  } -> !data
  return %q : !data
}

!groups = tensor<6x128xf32>
!six = tensor<6xf32>

// Each block is a row of a view, but the op takes the matrix that x is.
// CHECK-LABEL: @power_of_two
//       CHECK: fp8gemm.quantize x(%arg0 : tensor<3x256xf32>) {{.*}} scales<1x128>{{.*}} power_of_two
// STRICT-LABEL: @power_of_two
//   STRICT-NOT: fp8gemm.quantize
func.func @power_of_two(%x: tensor<3x256xf32> {data.most = 1850}, %no_s: !six, %no_q: tensor<6x128xf8E4M3FN>)
    -> (tensor<6x128xf8E4M3FN>, !six) {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<3x256xf32> into tensor<768xf32>
  %groups = tensor.expand_shape %flat [[0, 1]] output_shape [6, 128] : tensor<768xf32> into !groups
  %zeros = arith.constant dense<0.0> : !six
  %amaxes = linalg.reduce ins(%groups : !groups) outs(%zeros : !six) dimensions = [1]
      (%value: f32, %so_far: f32) {
    %0 = func.call @step(%value, %so_far) : (f32, f32) -> f32
    linalg.yield %0 : f32
  }
  %s = linalg.map ins(%amaxes : !six) outs(%no_s : !six) (%value: f32, %_: f32) {
    %scale = func.call @scale(%value) : (f32) -> f32
    %logarithm = math.log2 %scale : f32
    %exponent = math.ceil %logarithm : f32
    %power = math.exp2 %exponent : f32
    linalg.yield %power : f32
  }
  %q = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (i)>, #all],
      iterator_types = ["parallel", "parallel"]} ins(%groups, %s : !groups, !six) outs(%no_q : tensor<6x128xf8E4M3FN>) {
  ^bb0(%value: f32, %scale: f32, %_: f8E4M3FN):
    %0 = func.call @round(%value, %scale) : (f32, f32) -> f8E4M3FN
    linalg.yield %0 : f8E4M3FN
  } -> tensor<6x128xf8E4M3FN>
  return %q, %s : tensor<6x128xf8E4M3FN>, !six
}

!tiles = tensor<128x2x128xf32>
!two = tensor<2xf32>

// CHECK-LABEL: @blocks_of_a_weight
//       CHECK: fp8gemm.quantize x(%arg0 {{.*}} scales<128x128>
// STRICT-LABEL: @blocks_of_a_weight
//       STRICT: fp8gemm.quantize
func.func @blocks_of_a_weight(%x: tensor<128x256xf32> {data.most = 200000}, %no_s: !two,
    %no_q: tensor<128x256xf8E4M3FN>) -> (tensor<128x256xf8E4M3FN>, !two) {
  %tiles = tensor.expand_shape %x [[0], [1, 2]] output_shape [128, 2, 128] : tensor<128x256xf32> into !tiles
  %zeros = arith.constant dense<0.0> : !two
  %amaxes = linalg.reduce ins(%tiles : !tiles) outs(%zeros : !two) dimensions = [0, 2] (%value: f32, %so_far: f32) {
    %0 = func.call @step(%value, %so_far) : (f32, f32) -> f32
    linalg.yield %0 : f32
  }
  %s = linalg.map ins(%amaxes : !two) outs(%no_s : !two) (%value: f32, %_: f32) {
    %0 = func.call @scale(%value) : (f32) -> f32
    linalg.yield %0 : f32
  }
  %q = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (j floordiv 128)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %s : tensor<128x256xf32>, !two) outs(%no_q : tensor<128x256xf8E4M3FN>) {
  ^bb0(%value: f32, %scale: f32, %_: f8E4M3FN):
    %0 = func.call @round(%value, %scale) : (f32, f32) -> f8E4M3FN
    linalg.yield %0 : f8E4M3FN
  } -> tensor<128x256xf8E4M3FN>
  return %q, %s : tensor<128x256xf8E4M3FN>, !two
}
