// RUN: fp8-opt %s --split-input-file --fp8gemm-select-schedule | FileCheck %s
// RUN: fp8-opt %s --split-input-file --fp8gemm-select-schedule=expected-m=48 \
// RUN:   | FileCheck %s --check-prefix=HINT --implicit-check-not=scf.if
// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-to-nvgpu=stop-after=one-shot-bufferize \
// RUN:   | FileCheck %s --check-prefix=BUFFERS --implicit-check-not='memref.{{alloc|copy}}'

!a = tensor<?x1024xf8E4M3FN>
!b = tensor<4096x1024xf8E4M3FN>
!d = tensor<?x4096xbf16>

// Each branch takes the destination from the one before.
// CHECK-LABEL: func @every_m
//  CHECK-SAME:     (%[[A:[^:]*]]: {{.*}}, %[[D:[^:]*]]: tensor<?x4096xbf16>)
//       CHECK:   tensor.dim %[[A]], %c0
//       CHECK:   %[[FIRST:.*]] = scf.if
//  CHECK-NEXT:     %[[RESULT:.*]] = fp8gemm.matmul {{.*}} outs(%[[D]] : {{.*}} {accumulate, schedule =
//  CHECK-NEXT:     scf.yield %[[RESULT]]
//  CHECK-NEXT:   } else {
//  CHECK-NEXT:     scf.yield %[[D]]
//       CHECK:   scf.if
//  CHECK-NEXT:     fp8gemm.matmul {{.*}} outs(%[[FIRST]] : {{.*}} {accumulate, schedule =
//  HINT-LABEL: func @every_m
//   HINT-NEXT:   fp8gemm.matmul {{.*}} schedule =
// BUFFERS-LABEL: func @every_m
//       BUFFERS:   scf.if
//  BUFFERS-NEXT:     fp8gemm.matmul a(%{{.*}} : memref
func.func @every_m(%a: !a, %sa: tensor<?x8xf32>, %b: !b, %sb: tensor<32x8xf32>, %d: !d) -> !d {
  %result = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : tensor<?x8xf32>)
      b(%b : !b) scales<128x128>(%sb : tensor<32x8xf32>) outs(%d : !d) {accumulate} -> !d
  return %result : !d
}

// CHECK-LABEL: func @expected_m
//  CHECK-NEXT:   fp8gemm.matmul {{.*}} {expected_m = 333 : i64, schedule =
//  CHECK-NEXT:   return
// DOCS(select-schedule): matmul
func.func @expected_m(%a: !a, %sa: tensor<?x8xf32>, %b: !b, %sb: tensor<32x8xf32>, %d: !d) -> !d {
  %result = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : tensor<?x8xf32>)
      b(%b : !b) scales<128x128>(%sb : tensor<32x8xf32>) outs(%d : !d) {expected_m = 333} -> !d
  return %result : !d
}

// CHECK-LABEL: func @given
//  CHECK-NEXT:   fp8gemm.matmul {{.*}} #fp8gemm.schedule<tile_m = 64, tile_n = 24, stages = 2>
//  CHECK-NEXT:   return
func.func @given(%a: !a, %sa: tensor<?x8xf32>, %b: !b, %sb: tensor<32x8xf32>, %d: !d) -> !d {
  %result = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : tensor<?x8xf32>)
      b(%b : !b) scales<128x128>(%sb : tensor<32x8xf32>) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 24, stages = 2>} -> !d
  return %result : !d
}

// -----

!a = memref<?x1024xf8E4M3FN>
!b = memref<4096x1024xf8E4M3FN>
!d = memref<?x4096xbf16>

// CHECK-LABEL: func @every_m_on_memrefs
//       CHECK:   memref.dim
//       CHECK:   scf.if
//  CHECK-NEXT:     fp8gemm.matmul {{.*}}schedule = {{.*}}
//  CHECK-NEXT:   }
//  CHECK-NEXT:   scf.if
func.func @every_m_on_memrefs(%a: !a, %sa: memref<?x8xf32>, %b: !b, %sb: memref<32x8xf32>, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : memref<?x8xf32>)
      b(%b : !b) scales<128x128>(%sb : memref<32x8xf32>) outs(%d : !d)
  return
}

// -----

!a = tensor<100x128xf8E4M3FN>
!s = tensor<100x1xf32>
!d = tensor<100x100xf32>

// CHECK-LABEL: func @static_m
//  CHECK-NEXT:   fp8gemm.matmul {{.*}}schedule =
//  CHECK-NEXT:   return
func.func @static_m(%a: !a, %s: !s, %d: !d) -> !d {
  %result = fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s)
      b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d) -> !d
  return %result : !d
}

// -----

!a = tensor<?x512xf8E4M3FN>
!b = tensor<4x256x512xf8E4M3FN>
!d = tensor<?x256xbf16>

// CHECK-LABEL: func @grouped
//  CHECK-NEXT:   fp8gemm.grouped_matmul {{.*}}schedule =
//  CHECK-NEXT:   return
func.func @grouped(%a: !a, %sa: tensor<?x4xf32>, %b: !b, %sb: tensor<4x2x4xf32>,
                   %ends: tensor<4xi32>, %d: !d) -> !d {
  %result = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : tensor<?x4xf32>)
      b(%b : !b) scales<128x128>(%sb : tensor<4x2x4xf32>)
      groups<offsets>(%ends : tensor<4xi32>) outs(%d : !d) -> !d
  return %result : !d
}
