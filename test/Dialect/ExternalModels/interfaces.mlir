// Upstream's passes work on the level 0 ops.

// DEFINE: %{run} = %mlir-opt %s --pass-pipeline
// RUN: %{run}='builtin.module(resolve-ranked-shaped-type-result-dims)' | FileCheck %s --check-prefix=SIZES
// RUN: %{run}='builtin.module(one-shot-bufferize{bufferize-function-boundaries})' \
// RUN:   | FileCheck %s --check-prefix=BUFFERS
// RUN: %{run}='builtin.module(cse)' | FileCheck %s --check-prefix=EFFECTS

!x = tensor<?x128xf32>
!a = tensor<?x128xf8E4M3FN>
!sa = tensor<?x1xf32>
!b = tensor<128x128xf8E4M3FN>
!sb = tensor<1x1xf32>

// SIZES-LABEL: @sizes
//   SIZES-NOT: fp8gemm
//       SIZES: tensor.dim %arg2
//       SIZES: tensor.dim %arg5
func.func @sizes(%x: !x, %q: !a, %s: !sa, %b: !b, %sb: !sb, %d: !x) -> (index, index) {
  %c0 = arith.constant 0 : index
  %a, %sa = fp8gemm.quantize x(%x : !x) outs(%q : !a) scales<1x128>(%s : !sa) -> !a, !sa
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb) outs(%d : !x) -> !x
  %1 = tensor.dim %sa, %c0 : !sa
  %2 = tensor.dim %0, %c0 : !x
  return %1, %2 : index, index
}

!ids = tensor<?x2xi32>
!experts = tensor<4x128x128xf8E4M3FN>
!se = tensor<4x1x1xf32>
!h = tensor<?x2x128xf8E4M3FN>
!sh = tensor<?x2x1xf32>

// SIZES-LABEL: @sizes_in_a_layer
//   SIZES-NOT: fp8gemm
//       SIZES: tensor.dim %arg0
//       SIZES: tensor.dim %arg1
//       SIZES: tensor.dim %arg2
func.func @sizes_in_a_layer(%local: !ids, %sh: !sh, %d: !x, %global: !ids, %map: tensor<8xi32>, %a: !a, %sa: !sa,
                            %b: !experts, %sb: !se, %h: !h) -> (index, index, index) {
  %c0 = arith.constant 0 : index
  %ids = fp8gemm.map_ids ids(%global : !ids) map(%map : tensor<8xi32>) outs(%local : !ids) -> !ids
  %0:2 = fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !experts) scales<128x128>(%sb : !se)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh) -> !h, !sh
  %1 = fp8gemm.combine_matmul a(%0#0 : !h) scales<1x128>(%0#1 : !sh) b(%b : !experts) scales<128x128>(%sb : !se)
      ids(%ids : !ids) outs(%d : !x) -> !x
  %2 = tensor.dim %ids, %c0 : !ids
  %3 = tensor.dim %0#1, %c0 : !sh
  %4 = tensor.dim %1, %c0 : !x
  return %2, %3, %4 : index, index, index
}

// BUFFERS-LABEL: @in_place
//  BUFFERS-NEXT: fp8gemm.quantize x(%arg0 {{.*}} outs(%arg1 {{.*}} scales<1x128>(%arg2
//  BUFFERS-NEXT: fp8gemm.matmul a(%arg1 {{.*}} outs(%arg0
//  BUFFERS-NEXT: return %arg0
func.func @in_place(%x: !x, %q: !a, %s: !sa, %b: !b, %sb: !sb) -> !x {
  %a, %sa = fp8gemm.quantize x(%x : !x) outs(%q : !a) scales<1x128>(%s : !sa) -> !a, !sa
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%x : !x) {accumulate} -> !x
  return %0 : !x
}

// BUFFERS-LABEL: @old_value_is_needed
//       BUFFERS: %[[COPY:.*]] = memref.alloc
//       BUFFERS: memref.copy %arg4, %[[COPY]]
//       BUFFERS: fp8gemm.matmul {{.*}} outs(%[[COPY]]
func.func @old_value_is_needed(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !x) -> (!x, !x) {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !x) {accumulate} -> !x
  return %0, %d : !x, !x
}

// EFFECTS-LABEL: @pure_on_tensors
//  EFFECTS-NEXT: %[[R:.*]] = fp8gemm.matmul
//  EFFECTS-NEXT: return %[[R]], %[[R]]
func.func @pure_on_tensors(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !x) -> (!x, !x) {
  %unused:2 = fp8gemm.quantize x(%d : !x) outs(%a : !a) scales<1x128>(%sa : !sa) -> !a, !sa
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb) outs(%d : !x) -> !x
  %1 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb) outs(%d : !x) -> !x
  return %0, %1 : !x, !x
}

// EFFECTS-LABEL: @writes_memrefs
//       EFFECTS: memref.load
//  EFFECTS-NEXT: fp8gemm.matmul
//  EFFECTS-NEXT: memref.load
func.func @writes_memrefs(%a: memref<1x128xf8E5M2>, %s: memref<1x1xf32>, %d: memref<1x1xf32>)
    -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %before = memref.load %d[%c0, %c0] : memref<1x1xf32>
  fp8gemm.matmul a(%a : memref<1x128xf8E5M2>) scales<1x128>(%s : memref<1x1xf32>)
      b(%a : memref<1x128xf8E5M2>) scales<1x128>(%s : memref<1x1xf32>) outs(%d : memref<1x1xf32>)
  %after = memref.load %d[%c0, %c0] : memref<1x1xf32>
  return %before, %after : f32, f32
}
