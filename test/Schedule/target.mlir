// The target attribute says what schedules are chosen for.

// RUN: fp8-compile %s --explain | FileCheck %s --check-prefix=FEW
// RUN: sed 's/sm_count = 8, large_cluster_sms = 8//' %s | fp8-compile - --explain | FileCheck %s --check-prefix=ALL
// FEW: #fp8gemm.schedule<tile_m = 16, tile_n = 128
// FEW-NOT: split_k
// FEW-NEXT: in 1.00 waves
// ALL: chosen by the cost model
// ALL-NEXT: split_k

// RUN: sed 's/sm_count = 8/sm_count = 0/' %s | not fp8-opt 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: error: a target's fields must be from 1 to
// RUN: sed 's/#fp8gemm.target<.*>/8/' %s | not fp8-opt 2>&1 | FileCheck %s --check-prefix=TYPE
// TYPE: needs a #fp8gemm.target as its fp8gemm.target

!a = memref<16x8192xf8E4M3FN>
!b = memref<1024x8192xf8E4M3FN>
module attributes {fp8gemm.target = #fp8gemm.target<sm_count = 8, large_cluster_sms = 8>} {
  func.func @decode(%a: !a, %sa: memref<16x64xf32>, %b: !b, %sb: memref<8x64xf32>,
                    %d: memref<16x1024xbf16>) {
    fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : memref<16x64xf32>)
        b(%b : !b) scales<128x128>(%sb : memref<8x64xf32>) outs(%d : memref<16x1024xbf16>)
    return
  }
}
