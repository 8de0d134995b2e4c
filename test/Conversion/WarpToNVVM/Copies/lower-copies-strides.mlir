// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-lower-to-nvgpu | FileCheck %s

!a = memref<64x128xf8E4M3FN, strided<[1, ?]>>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<64x64xf32>

func.func @column_major(%a: !a, %b: !b, %s: !scale, %d: !d) {
  // expected-error @+1 {{TMA cannot address}}
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d)
  return
}

// -----

!a = memref<64x128xf8E4M3FN, strided<[130, 1]>>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<64x64xf32>

func.func @unaligned_rows(%a: !a, %b: !b, %s: !scale, %d: !d) {
  // expected-error @+1 {{TMA cannot address}}
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d)
  return
}

// -----

!a = memref<1x128xf8E4M3FN, strided<[130, 1]>>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<1x64xf32>

// The stride of a single row is never used.
// CHECK-LABEL: func.func @one_row
func.func @one_row(%a: !a, %b: !b, %s: !scale, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d)
  return
}

// -----

!a = memref<64x128xf8E4M3FN>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<64x64xf32, strided<[65, 1]>>

// The consumers store such an output themselves.
// CHECK-LABEL: func.func @unaligned_output
// CHECK-NOT: nvgpu.tma.async.store
func.func @unaligned_output(%a: !a, %b: !b, %s: !scale, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d)
  return
}
