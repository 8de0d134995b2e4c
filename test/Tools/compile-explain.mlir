// RUN: fp8-compile %s --explain | FileCheck %s

// CHECK:      for every M, given in the IR:
// CHECK-NEXT:   #fp8gemm.schedule<
// CHECK-NEXT:     at M = 4096: {{[0-9.]+}} us in {{[0-9.]+}} waves, limited by
// CHECK:      the kernel for #fp8gemm.schedule<tile_m = 128, tile_n = 256
// CHECK-NEXT:   warps: 1 tile_loader, 1 scale_loader, 8 consumer, 2 storer
// CHECK-NEXT:   registers per thread: 232 for a consumer, 40 for the other warps
// CHECK-NEXT:     a consumer keeps 3 matrices of 64x128xf32 in 192 registers
// CHECK-NEXT:   shared memory: [[BYTES:[0-9]+]] of 232448 bytes
// CHECK-NEXT:   offset bytes
// CHECK-NEXT:        0 49152 ring 1: 3 of 128x128xf8E4M3FN: a, from tile_loader to consumer
// CHECK-NEXT:    49152 98304 ring 1: 3 of 256x128xf8E4M3FN: b, from tile_loader to consumer
// CHECK-NEXT:   147456 32768 ring 2: 2 of 64x128xbf16: d, from consumer to storer
// CHECK-NEXT:   180224   128 ring 0: 2 of 16xf32: b_scales, from scale_loader to consumer
// CHECK-NEXT:   180352  1536 ring 1: 3 of 128xf32: a_scales, from scale_loader to consumer
// CHECK:                  48 ring 1: barriers

// The total is what the kernel is launched with.
// RUN: fp8-compile %s --explain > %t && fp8-compile %s --emit=plan >> %t
// RUN: FileCheck %s --check-prefixes=CHECK,PLAN < %t
// PLAN: "shared_bytes": [[BYTES]]

// RUN: not fp8-compile %s --explain --emit=ptx 2>&1 | FileCheck %s --check-prefix=BOTH
// BOTH: error: --emit excludes --explain

!a = tensor<?x1024xf8E4M3FN>
!b = tensor<512x1024xf8E4M3FN>
!d = tensor<?x512xbf16>
func.func @dense(%a: !a, %sa: tensor<?x8xf32>, %b: !b, %sb: tensor<4x8xf32>, %d: !d) -> !d {
  %result = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : tensor<?x8xf32>)
      b(%b : !b) scales<128x128>(%sb : tensor<4x8xf32>) outs(%d : !d)
      {expected_m = 4096,
       schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 256, stages = 3, consumers = 2, store_stages = 1>} -> !d
  return %result : !d
}
