// RUN: fp8-opt %s --fp8gemm-plan-experts --canonicalize | FileCheck %s
// RUN: fp8-opt %s --fp8gemm-plan-experts=expected-m=1 | FileCheck %s --check-prefix=ONE
// RUN: fp8-opt %s --fp8gemm-plan-experts="expected-m=4096 explain" -o /dev/null 2>&1 | FileCheck %s --check-prefix=WHY

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x2xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

// CHECK-LABEL: func @many_tokens
// CHECK: %[[A:.*]] = fp8gemm.gather_rows %arg0[%[[ORDER:.*]]] choices 2
// CHECK-NOT: direct
// CHECK: fp8gemm.route ids(%arg4 {{.*}} outs(%[[ROWS:[^ ]*]] {{.*}} ends(%[[ENDS:[^ ]*]] {{.*}} order(%[[ORDER]]
// CHECK: fp8gemm.grouped_matmul a(%[[A]] {{.*}} groups<offsets>(%[[ENDS]] {{.*}} outs(%[[H:[^ ]*]]
// CHECK: fp8gemm.grouped_matmul a(%[[H]] {{.*}} outs(%[[TERMS:[^ ]*]] : memref<?x256xbf16>)
// CHECK: fp8gemm.combine x(%[[TERMS]] {{.*}} rows(%[[ROWS]] {{.*}} outs(%arg5
// WHY: dispatch_matmul sorted g=64 choices=2 of=64 n=256 k=256
// WHY-NEXT: on the sorted path, chosen by the cost model
// DOCS(plan-experts --canonicalize): matmul|route|gather_rows|copy|\.combine
func.func @many_tokens(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %t: index) {
  %h = memref.alloc(%t) : !h
  %sh = memref.alloc(%t) : !sh
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh) {expected_m = 4096}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d) {expected_m = 4096, round_terms}
  return
}

// CHECK-LABEL: func @any_tokens
// CHECK: scf.if
// CHECK: fp8gemm.dispatch_matmul direct {{.*}}tile_m = 8,
// CHECK: fp8gemm.route
// CHECK: fp8gemm.grouped_matmul
// CHECK: fp8gemm.combine_matmul direct
// CHECK: fp8gemm.grouped_matmul {{.*}} memref<?x256xf32>)
// CHECK: fp8gemm.combine x
// ONE-LABEL: func @any_tokens
// ONE-NOT: route
// ONE: fp8gemm.dependent {
// ONE-NEXT: fp8gemm.dispatch_matmul direct
// ONE-NOT: route
// ONE: fp8gemm.dependent prefetch {
// ONE-NEXT: fp8gemm.combine_matmul direct
func.func @any_tokens(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %t: index) {
  %h = memref.alloc(%t) : !h
  %sh = memref.alloc(%t) : !sh
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh)
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d)
  return
}

// The caller sees the hidden values, so they stay in the tokens' order. The
// second matmul then gathers them.
// CHECK-LABEL: func @visible
// CHECK: fp8gemm.dispatch_matmul direct
// CHECK: %[[H:.*]] = fp8gemm.gather_rows %arg6
// CHECK: fp8gemm.route
// CHECK: fp8gemm.grouped_matmul a(%[[H]]
func.func @visible(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh) {expected_m = 4096}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d) {expected_m = 4096}
  return
}

// Each matmul's own A would give it another number of tokens, and another path.
// CHECK-LABEL: func @one_path
// CHECK-NOT: direct
// CHECK: fp8gemm.combine x
func.func @one_path(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d) {
  %h = memref.alloc() : memref<2x2x256xf8E4M3FN>
  %sh = memref.alloc() : memref<2x2x2xf32>
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : memref<2x2x256xf8E4M3FN>) scales(%sh : memref<2x2x2xf32>) {expected_m = 4096}
  fp8gemm.combine_matmul a(%h : memref<2x2x256xf8E4M3FN>) scales<1x128>(%sh : memref<2x2x2xf32>)
      b(%b : !b) scales<128x128>(%sb : !sb) ids(%ids : !ids) outs(%d : !d) {expected_m = 4096}
  return
}

// CHECK-LABEL: func @ids_change
// CHECK: fp8gemm.dispatch_matmul direct
// CHECK: memref.copy
// CHECK: fp8gemm.route
func.func @ids_change(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %t: index, %new: !ids) {
  %h = memref.alloc(%t) : !h
  %sh = memref.alloc(%t) : !sh
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh) {expected_m = 4096}
  memref.copy %new, %ids : !ids to !ids
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d) {expected_m = 4096}
  return
}
