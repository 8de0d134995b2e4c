// RUN: fp8-opt %s | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | FileCheck %s

// CHECK-LABEL: @buffers
// CHECK-SAME: !fp8gemm.buffer<3xf32>
// CHECK-SAME: !fp8gemm.buffer<256x128xf8E5M2, swizzle = 128>
// CHECK-SAME: !fp8gemm.buffer<64x96xbf16, swizzle = 64>
// CHECK-SAME: !fp8gemm.buffer<8x8xf32, swizzle = 32>
func.func private @buffers(!fp8gemm.buffer<3xf32>, !fp8gemm.buffer<256x128xf8E5M2, swizzle = 128>,
    !fp8gemm.buffer<64x96xbf16, swizzle = 64>, !fp8gemm.buffer<8x8xf32, swizzle = 32>)

// CHECK-LABEL: @ring
// CHECK-SAME: !fp8gemm.ring<4 x [<128x128xf8E4M3FN, swizzle = 128>, <128xf32>]>
// CHECK-SAME: !fp8gemm.slot
func.func private @ring(
    !fp8gemm.ring<4 x [<128x128xf8E4M3FN, swizzle = 128>, !fp8gemm.buffer<128xf32>]>, !fp8gemm.slot)

// CHECK-LABEL: @pending
// CHECK-SAME: !fp8gemm.pending<vector<64x8xf32>>
func.func private @pending(!fp8gemm.pending<vector<64x8xf32>>)
