// RUN: fp8-opt %s | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | FileCheck %s

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>

// CHECK-LABEL: @on_tensors
// CHECK: = fp8gemm.matmul a(%arg0 : tensor<?x256xf8E4M3FN>) scales<1x128>(%arg1 : tensor<?x2xf32>)
// CHECK-SAME: b(%arg2 : tensor<576x256xf8E5M2>) scales<128x128>(%arg3 : tensor<5x2xf32>)
// CHECK-SAME: outs(%arg4 : tensor<?x576xbf16>) -> tensor<?x576xbf16>
func.func @on_tensors(%a: !a, %sa: !sa, %b: tensor<576x256xf8E5M2>, %sb: tensor<5x2xf32>,
                      %d: tensor<?x576xbf16>) {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa)
      b(%b : tensor<576x256xf8E5M2>) scales<128x128>(%sb : tensor<5x2xf32>)
      outs(%d : tensor<?x576xbf16>) -> tensor<?x576xbf16>
  return
}

!matrix = memref<?x?xf8E4M3FN, strided<[?, 1]>>
!batch = memref<?x?x?xf8E4M3FN>
!scales = memref<?x?xf32>
!floats = memref<?x?x?xf32>
!groups = memref<?xi32>

// CHECK-LABEL: @every_option
// CHECK: fp8gemm.matmul a(%arg0 : memref<?x?xf8E4M3FN, strided<[?, 1]>>) scales<1x?>
// CHECK-SAME: scales<?x?>
// CHECK-SAME: {accumulate, batch_invariant, expected_k = 512 : i64, expected_m = 16 : i64, fast_accum,
// CHECK-SAME: schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 8, stages = 2>, unaligned_output}{{$}}
func.func @every_option(%a: !matrix, %s: !scales, %d: memref<?x?xf16>) {
  fp8gemm.matmul a(%a : !matrix) scales<1x?>(%s : !scales) b(%a : !matrix) scales<?x?>(%s : !scales)
      outs(%d : memref<?x?xf16>)
      {accumulate, fast_accum, batch_invariant, unaligned_output, expected_m = 16, expected_k = 512,
       schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 8, stages = 2>}
  return
}

// CHECK-LABEL: @groupings
func.func @groupings(%a: !matrix, %sa: !scales, %b: !batch, %sb: !floats, %g: !groups,
                     %d: !scales, %ds: !floats) {
  // CHECK: fp8gemm.grouped_matmul {{.*}} groups<contiguous>(%arg4 : memref<?xi32>) outs({{.*}}) {zero_padding}
  fp8gemm.grouped_matmul a(%a : !matrix) scales<1x128>(%sa : !scales)
      b(%b : !batch) scales<128x128>(%sb : !floats)
      groups<contiguous>(%g : !groups) outs(%d : !scales) {zero_padding}
  // CHECK: fp8gemm.grouped_matmul {{.*}} groups<offsets, alignment = 128>(%arg4
  fp8gemm.grouped_matmul a(%a : !matrix) scales<1x128>(%sa : !scales)
      b(%b : !batch) scales<128x128>(%sb : !floats)
      groups<offsets, alignment = 128>(%g : !groups) outs(%d : !scales)
  // CHECK: fp8gemm.grouped_matmul {{.*}} groups<masked>(%arg4
  fp8gemm.grouped_matmul a(%b : !batch) scales<1x128>(%sb : !floats)
      b(%b : !batch) scales<128x128>(%sb : !floats)
      groups<masked>(%g : !groups) outs(%ds : !floats)
  // CHECK: fp8gemm.grouped_matmul {{.*}} groups<k_grouped>(%arg4 {{.*}} {accumulate}
  fp8gemm.grouped_matmul a(%a : !matrix) scales<1x128>(%sa : !scales)
      b(%a : !matrix) scales<1x128>(%sa : !scales)
      groups<k_grouped>(%g : !groups) outs(%ds : !floats) {accumulate}
  return
}
