// RUN: fp8-opt %s --fp8gemm-tile --canonicalize | FileCheck %s
// RUN: fp8-opt %s --fp8gemm-tile --canonicalize --fp8gemm-split-k --canonicalize | FileCheck %s --check-prefix=SPLIT

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x2xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

// Each choice has a row of tiles, which does nothing if the expert is elsewhere.
// CHECK-LABEL: func @dispatch
// CHECK: cf.assert %{{.*}}, "the direct path takes at most 67108864 tokens"
// CHECK: %[[ID:.*]] = fp8gemm.load_number %arg4[%[[TOKEN:.*]], %[[CHOICE:.*]]] :
// CHECK: %[[EXPERT:.*]] = arith.subi %[[ID]], %c128_i32
// CHECK: %[[LOCAL:.*]] = arith.cmpi ult, %[[EXPERT]], %c64_i32
// CHECK: scf.if %[[LOCAL]]
// CHECK: fp8gemm.load %arg0[%[[TOKEN]], %[[K:.*]]] as a
// CHECK: fp8gemm.load %arg2[%[[EXPERT]], %column, %[[K]]] as b
// CHECK: fp8gemm.store {{.*}} to %arg6[%[[TOKEN]], %[[CHOICE]], %column] until
// SPLIT-LABEL: func @dispatch
// SPLIT: scf.if
// SPLIT: fp8gemm.cluster_rank
// SPLIT: fp8gemm.sum_splits
func.func @dispatch(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  fp8gemm.dispatch_matmul direct a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh) {first_expert = 128,
      schedule = #fp8gemm.schedule<tile_m = 8, tile_n = 128, stages = 4, consumers = 2, swap = true, split_k = 2>}
  return
}

// A tile adds up all of a token's choices, and a split divides those.
// CHECK-LABEL: func @combine
// CHECK: %[[SUM:.*]] = scf.for %[[CHOICE:.*]] = %c0_i32 to %c2_i32 step %c1_i32 iter_args(%[[SO_FAR:.*]] =
// CHECK: fp8gemm.load_number %arg4[%[[TOKEN:.*]], %[[CHOICE]]]
// CHECK: fp8gemm.load %arg6[%[[TOKEN]], %[[CHOICE]], %{{.*}}] as a
// CHECK: arith.truncf {{.*}} to vector<8x64xbf16>
// CHECK: math.fma %{{.*}}, %{{.*}}, %[[SO_FAR]]
// CHECK: } else {
// CHECK-NEXT: scf.yield %[[SO_FAR]]
// CHECK: arith.truncf %[[SUM]]
// CHECK: fp8gemm.store {{.*}} to %arg5[%[[TOKEN]], %column] until
// SPLIT-LABEL: func @combine
// SPLIT: fp8gemm.cluster_rank
// SPLIT: %[[PART:.*]] = scf.for {{.*}} step %c1_i32
// SPLIT: scf.for %{{.*}} = %k_begin to %k_end
// SPLIT: fp8gemm.sum_splits %[[PART]]
func.func @combine(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  fp8gemm.combine_matmul direct a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) weights(%sa : !sa) outs(%d : !d) {round_terms,
      schedule = #fp8gemm.schedule<tile_m = 8, tile_n = 64, stages = 4, swap = true, split_k = 2>}
  return
}
