// RUN: fp8-opt %s --fp8gemm-group-expert-layers --split-input-file | FileCheck %s
// RUN: fp8-opt %s --fp8gemm-group-expert-layers --fp8gemm-place-buffers --split-input-file \
// RUN:   | FileCheck %s --check-prefix=PLACED

!a = memref<4x128xf8E4M3FN>
!s = memref<4x1xf32>
!ids = memref<4x2xi32>
!b = memref<2x128x128xf8E4M3FN>
!sb = memref<2x1x1xf32>
!h = memref<4x2x128xf8E4M3FN>
!sh = memref<4x2x1xf32>
!d = memref<4x128xf32>

// CHECK-LABEL: @moves
//       CHECK: linalg.fill
//  CHECK-NEXT: fp8gemm.dispatch_matmul
//  CHECK-NEXT: fp8gemm.combine_matmul
// PLACED-LABEL: @moves
// PLACED-COUNT-2: memref.alloc
// DOCS(group-expert-layers): matmul|fill
func.func @moves(%a: !a, %s: !s, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %one: f32) {
  %h = memref.alloc() : !h
  %sh = memref.alloc() : !sh
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh)
  %addend = memref.alloc() : !d
  linalg.fill ins(%one : f32) outs(%addend : !d)
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) addend(%addend : !d) outs(%d : !d)
  return
}

// CHECK-LABEL: @operand_changes
//       CHECK: fp8gemm.dispatch_matmul
//  CHECK-NEXT: linalg.fill
// PLACED-LABEL: @operand_changes
//   PLACED-NOT: memref.alloc
//       PLACED: return
func.func @operand_changes(%a: !a, %s: !s, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %one: f32) {
  %h = memref.alloc() : !h
  %sh = memref.alloc() : !sh
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh)
  linalg.fill ins(%one : f32) outs(%s : !s)
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d)
  return
}

// PLACED-LABEL: @host_reads_the_scales
//   PLACED-NOT: memref.alloc
//       PLACED: return
func.func @host_reads_the_scales(%a: !a, %s: !s, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %copy: !sh) {
  %h = memref.alloc() : !h
  %sh = memref.alloc() : !sh
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh)
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d)
  memref.copy %sh, %copy : !sh to !sh
  return
}

// -----

!ids = tensor<4x2xi32>
!a = tensor<4x2x128xf8E4M3FN>
!s = tensor<4x2x1xf32>
!b = tensor<2x128x128xf8E4M3FN>
!sb = tensor<2x1x1xf32>
!d = tensor<4x128xf32>

// CHECK-LABEL: @shared_empty
//       CHECK: %[[OWN:.*]] = tensor.empty
//       CHECK: %[[SHARED:.*]] = tensor.empty
//       CHECK: fp8gemm.map_ids {{.*}} outs(%[[OWN]]
//       CHECK: return %{{.*}}, %[[SHARED]]
func.func @shared_empty(%global: !ids, %map: tensor<8xi32>, %a: !a, %s: !s, %b: !b, %sb: !sb, %d: !d) -> (!d, !ids) {
  %empty = tensor.empty() : !ids
  %ids = fp8gemm.map_ids ids(%global : !ids) map(%map : tensor<8xi32>) outs(%empty : !ids) -> !ids
  %0 = fp8gemm.combine_matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d) -> !d
  return %0, %empty : !d, !ids
}
