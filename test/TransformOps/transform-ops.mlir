// RUN: fp8-opt %s --split-input-file --transform-interpreter --verify-diagnostics | FileCheck %s

// The plugin has the ops too.
// RUN: %mlir-opt %s --split-input-file --transform-interpreter --verify-diagnostics | FileCheck %s

!a = tensor<64x128xf8E4M3FN>
!d = tensor<64x64xf32>

// CHECK-LABEL: func.func @raised_fused_and_scheduled
//   CHECK-NOT:   linalg.matmul
//       CHECK:   fp8gemm.matmul {{.*}} {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 32, stages = 3>} epilogue
//       CHECK:     math.exp
//   CHECK-NOT:   linalg.exp
//       CHECK:   return
func.func @raised_fused_and_scheduled(%a: !a, %b: !a) -> !d {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !d
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !d) -> !d
  %product = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : !a, !a) outs(%zeros : !d) -> !d
  %result = linalg.exp ins(%product : !d) outs(%empty : !d) -> !d
  return %result : !d
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.consumed}) {
    %raised, %plain = transform.fp8gemm.raise %root : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %fused, %matmuls = transform.fp8gemm.fuse_epilogue %raised
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.fp8gemm.set_schedule %matmuls <tile_m = 64, tile_n = 32, stages = 3> : !transform.any_op
    transform.yield
  }
}

// -----

!a = tensor<64x128xf8E4M3FN>
!d = tensor<64x64xbf16>

// A sum that is rounded to BF16 at each step is raised only on request.
// CHECK-LABEL: func.func @exact
//   CHECK-NOT:   fp8gemm.matmul
// CHECK-LABEL: func.func @ignoring
//       CHECK:   fp8gemm.matmul
func.func @exact(%a: !a, %b: tensor<128x64xf8E4M3FN>) -> !d {
  %zeros = arith.constant dense<0.0> : !d
  // expected-remark @+1 {{not raised}}
  %product = linalg.matmul ins(%a, %b : !a, tensor<128x64xf8E4M3FN>) outs(%zeros : !d) -> !d
  return %product : !d
}

func.func @ignoring(%a: !a, %b: tensor<128x64xf8E4M3FN>) -> !d {
  %zeros = arith.constant dense<0.0> : !d
  %product = linalg.matmul ins(%a, %b : !a, tensor<128x64xf8E4M3FN>) outs(%zeros : !d) -> !d
  return %product : !d
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %each:2 = transform.split_handle %functions : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.fp8gemm.raise %each#0 {explain} : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.fp8gemm.raise %each#1 {ignore_rounding} : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

!a = tensor<256x128xf8E4M3FN>
!s = tensor<256x1xf32>
!d = tensor<256x256xbf16>

// A script can go on after a refusal, and can tile our ops.
// CHECK-LABEL: func.func @second_choice
//       CHECK:   scf.for
//       CHECK:     fp8gemm.matmul {{.*}} {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 4>}
func.func @second_choice(%a: !a, %s: !s, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d) -> !d
  return %0 : !d
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["fp8gemm.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %matmul tile_sizes [128]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.sequence %tiled : !transform.any_op failures(suppress) {
    ^bb0(%op: !transform.any_op):
      transform.fp8gemm.set_schedule %op <tile_m = 64, tile_n = 64, stages = 4> : !transform.any_op
      transform.fp8gemm.set_schedule %op <tile_m = 64, tile_n = 64, stages = 32> : !transform.any_op
    }
    transform.yield
  }
}

// -----

!a = tensor<256x128xf8E4M3FN>
!s = tensor<256x1xf32>
!d = tensor<256x256xbf16>

func.func @too_many_stages(%a: !a, %s: !s, %d: !d) -> !d {
  // expected-error @+1 {{impossible schedule}}
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d) -> !d
  return %0 : !d
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["fp8gemm.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.fp8gemm.set_schedule %matmul <tile_m = 64, tile_n = 64, stages = 32> : !transform.any_op
    transform.yield
  }
}

// -----

// expected-note @+1 {{when applied to this op}}
func.func @no_matmul() {
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @+1 {{transform applied to the wrong op kind}}
    transform.fp8gemm.set_schedule %function <tile_m = 64, tile_n = 64, stages = 2> : !transform.any_op
    transform.yield
  }
}

// -----

func.func @part_of_a_function() {
  // expected-note @+1 {{this op is within one}}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.return"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @+1 {{needs whole functions}}
    transform.fp8gemm.raise %op : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
