// RUN: fp8-opt %s --split-input-file --fp8gemm-allocate-smem | FileCheck %s

// Arrays are placed in order of falling alignment: 3 tiles of 8192 bytes, 2 pieces of 2048,
// 3 buffers of scales padded to 16, and then two barriers for each slot.
// CHECK-LABEL: @no_gaps
// CHECK: fp8gemm.launch {{.*}} shared 28800
// CHECK: fp8gemm.ring offsets [28672, 0, 28720]
// CHECK: fp8gemm.ring copies 2 offsets [24576, 28768]
// DOCS(allocate-smem): fp8gemm
func.func @no_gaps() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %in = fp8gemm.ring : <3 x [<3xf32>, <64x128xf8E4M3FN, swizzle = 128>]>
    %out = fp8gemm.ring copies 2 : <1 x [<64x16xbf16, swizzle = 32>]>
  }
  return
}

// -----

// CHECK-LABEL: @no_rings
// CHECK: fp8gemm.launch {{.*}} shared 0
func.func @no_rings() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %0 = fp8gemm.shared_memory
  }
  return
}

// -----

// CHECK-LABEL: @already_placed
// CHECK: fp8gemm.launch {{.*}} shared 4096
func.func @already_placed() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> shared 4096 {
    %0 = fp8gemm.shared_memory
  }
  return
}
