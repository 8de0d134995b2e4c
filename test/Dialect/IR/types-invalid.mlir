// RUN: fp8-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a buffer's sizes must be from 1 to 512}}
!bad = !fp8gemm.buffer<513xf32>

// -----

// expected-error @+1 {{a buffer's sizes must be from 1 to 256}}
!bad = !fp8gemm.buffer<264x64xf32, swizzle = 128>

// -----

// expected-error @+1 {{a buffer's sizes must be from 1 to 256}}
!bad = !fp8gemm.buffer<0x128xf16, swizzle = 128>

// -----

// expected-error @+1 {{a buffer is a 1-D array of scales or i32, a 3-D array of f32, or a swizzled matrix of an operand's or the result's type}}
!bad = !fp8gemm.buffer<64xf8E5M2>

// -----

// expected-error @+1 {{a buffer is a 1-D array of scales or i32, a 3-D array of f32, or a swizzled matrix of an operand's or the result's type}}
!bad = !fp8gemm.buffer<64xf32, swizzle = 32>

// -----

// expected-error @+1 {{a buffer is a 1-D array of scales or i32, a 3-D array of f32, or a swizzled matrix of an operand's or the result's type}}
!bad = !fp8gemm.buffer<64x128xi8, swizzle = 128>

// -----

// expected-error @+1 {{a buffer is a 1-D array of scales or i32, a 3-D array of f32, or a swizzled matrix of an operand's or the result's type}}
!bad = !fp8gemm.buffer<2x64x64xf16, swizzle = 128>

// -----

// expected-error @+1 {{a matrix needs a swizzle of 32, 64 or 128 bytes}}
!bad = !fp8gemm.buffer<64x64xf16>

// -----

// expected-error @+1 {{a matrix needs a swizzle of 32, 64 or 128 bytes}}
!bad = !fp8gemm.buffer<64x48xf16, swizzle = 96>

// -----

// expected-error @+1 {{a matrix must consist of whole swizzle patterns, of 8 rows by 128 bytes}}
!bad = !fp8gemm.buffer<60x64xf16, swizzle = 128>

// -----

// expected-error @+1 {{a matrix must consist of whole swizzle patterns, of 8 rows by 128 bytes}}
!bad = !fp8gemm.buffer<64x96xf16, swizzle = 128>

// -----

// expected-error @+1 {{a ring's depth must be from 1 to 32}}
!bad = !fp8gemm.ring<0 x [<1xf32>]>

// -----

// expected-error @+1 {{a ring's depth must be from 1 to 32}}
!bad = !fp8gemm.ring<33 x [<1xf32>]>
