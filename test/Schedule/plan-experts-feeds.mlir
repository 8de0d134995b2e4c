// How the tokens come into sorted order depends on the tile and on the experts' width.

// RUN: sed 's/WIDTH/2048/; s/BLOCKS/16/; s/TILE/tile_m = 16, swap = true/' %s \
// RUN:   | fp8-opt --fp8gemm-plan-experts --canonicalize | FileCheck %s --check-prefix=SMALL
// RUN: sed 's/WIDTH/1920/; s/BLOCKS/15/; s/TILE/tile_m = 128/' %s \
// RUN:   | fp8-opt --fp8gemm-plan-experts --canonicalize | FileCheck %s --check-prefix=NARROW
// RUN: sed 's/WIDTH/2048/; s/BLOCKS/16/; s/TILE/tile_m = 128/' %s \
// RUN:   | fp8-opt --fp8gemm-plan-experts --canonicalize | FileCheck %s --check-prefix=WIDE

// SMALL: fp8gemm.quantize
// SMALL: %[[A:.*]] = fp8gemm.gather_rows
// SMALL: %[[SCALES:.*]] = fp8gemm.gather_rows
// SMALL: fp8gemm.dependent concurrent {
// SMALL-NEXT: fp8gemm.route
// SMALL: fp8gemm.grouped_matmul a(%[[A]] {{[^)]*}}) scales<1x128>(%[[SCALES]] :

// NARROW: %[[A:.*]] = fp8gemm.gather_rows
// NARROW: %[[SCALES:.*]] = fp8gemm.gather_rows
// NARROW: memref.copy %[[SCALES]], %[[SORTED:[^ ]*]] :
// NARROW: fp8gemm.grouped_matmul a(%[[A]] {{[^)]*}}) scales<1x128>(%[[SORTED]] :

// WIDE-NOT: {{quantize|gather_rows|concurrent}}
// WIDE: fp8gemm.route {{.*}} outs(%[[ROWS:[^ ]*]]
// WIDE-NEXT: fp8gemm.quantize {{.*}} scatter(%[[ROWS]] {{.*}} outs(%[[A:[^ ]*]]
// WIDE: fp8gemm.grouped_matmul a(%[[A]] :
!x = memref<?x256xbf16>
!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!ids = memref<?x2xi32>
!w1 = memref<4xWIDTHx256xf8E4M3FN>
!s1 = memref<4xBLOCKSx2xf32>
!h = memref<?x2xWIDTHxf8E4M3FN>
!sh = memref<?x2xBLOCKSxf32>
!w2 = memref<4x256xWIDTHxf8E4M3FN>
!s2 = memref<4x2xBLOCKSxf32>

func.func @layer(%x: !x, %ids: !ids, %w1: !w1, %s1: !s1, %w2: !w2, %s2: !s2, %d: !x, %t: index) {
  %a = memref.alloc(%t) : !a
  %sa = memref.alloc(%t) : !sa
  %h = memref.alloc(%t) : !h
  %sh = memref.alloc(%t) : !sh
  fp8gemm.quantize x(%x : !x) outs(%a : !a) scales<1x128>(%sa : !sa)
  fp8gemm.dispatch_matmul sorted a(%a : !a) scales<1x128>(%sa : !sa) b(%w1 : !w1) scales<128x128>(%s1 : !s1)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh) {schedule = #fp8gemm.schedule<TILE, tile_n = 128, stages = 3, consumers = 2>}
  fp8gemm.combine_matmul sorted a(%h : !h) scales<1x128>(%sh : !sh) b(%w2 : !w2) scales<128x128>(%s2 : !s2)
      ids(%ids : !ids) outs(%d : !x)
  return
}
