// RUN: fp8-opt %s --fp8gemm-embed-kernels --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=llvm.mlir.global

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

// Ops that are alike share an artifact, and an operand that is repeated is passed once.
// CHECK-LABEL: @twice
//       CHECK: llvm.alloca %{{.*}} x !llvm.array<3 x struct<(ptr, i32, i32, array<3 x i64>, array<3 x i64>)>>
//       CHECK: llvm.call @fp8gemmHostLaunch
//       CHECK: llvm.call @fp8gemmHostLaunch
//       CHECK: llvm.mlir.global internal constant @fp8gemm_artifact("{{.*}}wgmma.mma_async
// DOCS(embed-kernels): matmul|global|call
func.func @twice(%a: !a, %s: !s, %c: !d, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%c : !d)
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  return
}

// -----

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

func.func @cannot_be_compiled(%a: !a, %s: !s, %d: !d) {
  // expected-error @+1 {{shared memory}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 32>}
  return
}

// -----

!a = tensor<8x128xf8E4M3FN>
!s = tensor<8x1xf32>
!d = tensor<8x8xf32>

func.func @on_tensors(%a: !a, %s: !s, %d: !d) -> !d {
  // expected-error @+1 {{must be bufferized first}}
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d) -> !d
  return %0 : !d
}

// -----

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

func.func @gathered(%a: !a, %s: !s, %order: memref<8xi32>, %d: !d) {
  %sorted = fp8gemm.gather_rows %a[%order] choices 1 : !a, memref<8xi32> -> !a
  // expected-error @+1 {{reads a gather_rows view, which host code cannot pass}}
  fp8gemm.matmul a(%sorted : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  return
}
