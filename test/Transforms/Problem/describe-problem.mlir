// RUN: fp8-opt %s --split-input-file --fp8gemm-describe-problem | FileCheck %s

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<?x384xbf16>

// Operands are found by position, and a name that is given stays.
// CHECK-LABEL: @dense
// CHECK-SAME: {fp8gemm.name = "out"}
// CHECK-SAME: {fp8gemm.name = "a"}
// CHECK-SAME: {fp8gemm.name = "a_scales"}
// CHECK-SAME: {fp8gemm.name = "b"}
// CHECK-SAME: {fp8gemm.name = "b_scales"}
// CHECK-SAME: fp8gemm.problem = {a = 1 : i64, a_block = [1, 128], a_scales = 2 : i64, accumulate = false
// CHECK-SAME: b = 3 : i64, b_block = [128, 128], b_scales = 4 : i64, d = 0 : i64
// CHECK-SAME: grouping = "none"
// DOCS(describe-problem): func.func
func.func @dense(%d: !d {fp8gemm.name = "out"}, %a: !a, %sa: !sa, %b: !b, %sb: !sb) {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) -> !d
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x1xf32>
!b = memref<4x384x256xf8E4M3FN>
!sb = memref<4x1x1xf32>
!g = memref<4xi32>
!d = memref<?x384xbf16>

// CHECK-LABEL: @grouped
// CHECK-SAME: a_block = [1, "all"]
// CHECK-SAME: alignment = 128
// CHECK-SAME: b_block = ["all", "all"]
// CHECK-SAME: fast_accum = true, grouping = "offsets", groups = 4 : i64, zero_padding = true
func.func @grouped(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) {
  fp8gemm.grouped_matmul a(%a : !a) scales<1x?>(%sa : !sa) b(%b : !b) scales<?x?>(%sb : !sb)
      groups<offsets, alignment = 128>(%g : !g) outs(%d : !d)
      {fast_accum, zero_padding}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>

// No one problem describes this function.
// CHECK-LABEL: @two_matmuls
// CHECK-NOT: fp8gemm.problem
// CHECK-NOT: fp8gemm.name
// CHECK: return
func.func @two_matmuls(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!s = memref<?x1xf32>
!w = memref<?xf16>

// Values count the totals, the inputs and then the steps.
// CHECK-LABEL: @fused
// CHECK-SAME: {fp8gemm.name = "input_0"}
// CHECK-SAME: d = 5 : i64, d_scales = 6 : i64, epilogue = {gated = true
// CHECK-SAME: inputs = [{argument = 4 : i64, kind = "row"}], result = 7 : i64, steps = [
// CHECK-SAME: {op = "arith.constant", operands = [], type = "f32", value = "-inf"},
// CHECK-SAME: {op = "arith.extf", operands = [2], type = "f32"},
// CHECK-SAME: {op = "arith.cmpf olt", operands = [0, 4], type = "i1"},
// CHECK-SAME: {approximate = true, op = "math.tanh", operands = [1], type = "f32"},
// CHECK-SAME: {op = "arith.select", operands = [5, 3, 6], type = "f32"}]}
// CHECK-SAME: min_amax = "{{[0-9.]+}}e-30", power_of_two = true
func.func @fused(%a: !a, %sa: !s, %b: !a, %sb: !s, %w: !w, %d: !a, %sd: !s) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !s) b(%b : !a) scales<1x128>(%sb : !s)
      ins(row %w : !w) outs(%d : !a) scales(%sd : !s) {gated, power_of_two} epilogue {
  ^bb0(%gate: f32, %up: f32, %limit: f16):
    %least = arith.constant 0xFF800000 : f32
    %wide = arith.extf %limit : f16 to f32
    %below = arith.cmpf olt, %gate, %wide : f32
    %tanh = math.tanh %up fastmath<afn> : f32
    %result = arith.select %below, %least, %tanh : f32
    fp8gemm.yield %result
  }
  return
}

// -----

!x = memref<?x?xf32>
!q = memref<?x?xf8E5M2>

// CHECK-LABEL: @quantize
// CHECK-SAME: {fp8gemm.name = "gather"}
// CHECK-SAME: fp8gemm.problem = {block = [1, "all"], data = 2 : i64, gather = 1 : i64
// CHECK-SAME: min_amax = "0.25", power_of_two = false, scales = 3 : i64, transpose = true, x = 0 : i64}
func.func @quantize(%x: !x, %rows: memref<?xi32>, %q: !q, %s: !x) {
  fp8gemm.quantize x(%x : !x) gather(%rows : memref<?xi32>) outs(%q : !q) scales<1x?>(%s : !x)
      {min_amax = 0.25 : f32, transpose}
  return
}

// -----

!a = tensor<64x128xf8E4M3FN>
!b = tensor<64x128xf8E4M3FN>
!scale = tensor<1x1xf32>
!d = tensor<64x64xf32>

// CHECK-LABEL: @dead_constant
// CHECK-SAME: fp8gemm.problem
func.func @dead_constant(%a: !a, %b: !b, %s: !scale, %d: !d) -> !d {
  %unused = arith.constant 0 : index
  %result = fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d) -> !d
  return %result : !d
}

// -----

!x = tensor<4x128xf32>
!q = tensor<4x128xf8E5M2>
!s = tensor<4x1xf32>
!ids = tensor<4x2xi32>
!b = tensor<2x128x128xf8E4M3FN>
!sb = tensor<2x1x1xf32>
!h = tensor<4x2x128xf8E4M3FN>
!sh = tensor<4x2x1xf32>

// What passes between the ops is numbered after the arguments.
// CHECK-LABEL: @layer
// CHECK-SAME: "x"}, {{.*}}"ids"}, {{.*}}"map"}, {{.*}}"dispatch_b"}, {{.*}}"dispatch_b_scales"}
// CHECK-SAME: "combine_b"}, {{.*}}"d"}
// CHECK-SAME: combine = {a = 9 : i64, a_block = [1, 128], a_scales = 10 : i64, addend = 0 : i64, b = 5
// CHECK-SAME: dispatch = {a = 7 : i64, a_block = [1, 128], a_scales = 8 : i64, b = 3 {{.*}} d = 9 : i64, d_scales = 10
// CHECK-SAME: first_expert = 3 : i64, ids = 1 : i64, map = 2 : i64, quantize = {block = [1, 128], data = 7
// CHECK-SAME: values = [{rank = 2 : i64, type = "f8E5M2"}, {rank = 2 : i64, type = "f32"}, {rank = 3
func.func @layer(%x: !x, %global: !ids, %map: tensor<8xi32>, %b1: !b, %sb: !sb, %b2: !b, %d: !x) -> !x {
  %e0 = tensor.empty() : !ids
  %e1 = tensor.empty() : !q
  %e2 = tensor.empty() : !s
  %e3 = tensor.empty() : !h
  %e4 = tensor.empty() : !sh
  %a:2 = fp8gemm.quantize x(%x : !x) outs(%e1 : !q) scales<1x128>(%e2 : !s) -> !q, !s
  %ids = fp8gemm.map_ids ids(%global : !ids) map(%map : tensor<8xi32>) outs(%e0 : !ids) -> !ids
  %h:2 = fp8gemm.dispatch_matmul a(%a#0 : !q) scales<1x128>(%a#1 : !s) b(%b1 : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%e3 : !h) scales(%e4 : !sh) {first_expert = 3} -> !h, !sh
  %result = fp8gemm.combine_matmul a(%h#0 : !h) scales<1x128>(%h#1 : !sh) b(%b2 : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) addend(%x : !x) outs(%d : !x) {first_expert = 3} -> !x
  return %result : !x
}

// CHECK-LABEL: @routed_apart
// CHECK-NOT: fp8gemm.problem
// CHECK: return
func.func @routed_apart(%q: !q, %s: !s, %first: !ids, %second: !ids, %b: !b, %sb: !sb, %d: !x) -> !x {
  %e0 = tensor.empty() : !h
  %e1 = tensor.empty() : !sh
  %h:2 = fp8gemm.dispatch_matmul a(%q : !q) scales<1x128>(%s : !s) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%first : !ids) outs(%e0 : !h) scales(%e1 : !sh) -> !h, !sh
  %result = fp8gemm.combine_matmul a(%h#0 : !h) scales<1x128>(%h#1 : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%second : !ids) outs(%d : !x) -> !x
  return %result : !x
}
