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
