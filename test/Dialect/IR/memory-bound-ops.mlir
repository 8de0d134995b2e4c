// RUN: fp8-opt %s | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | FileCheck %s

// CHECK-LABEL: @quantize
// CHECK: fp8gemm.quantize x({{.*}}) outs({{.*}}) scales<128x128>({{.*}}) {min_amax = {{.*}}, power_of_two, transpose} -> tensor<4x300x?xf8E5M2>, tensor<4x3x?xf32>
func.func @quantize(%x: tensor<4x?x300xf16>, %data: tensor<4x300x?xf8E5M2>,
                    %scales: tensor<4x3x?xf32>) -> tensor<4x300x?xf8E5M2> {
  %result:2 = fp8gemm.quantize x(%x : tensor<4x?x300xf16>)
      outs(%data : tensor<4x300x?xf8E5M2>) scales<128x128>(%scales : tensor<4x3x?xf32>)
      {transpose, power_of_two, min_amax = 1.0e-4 : f32}
      -> tensor<4x300x?xf8E5M2>, tensor<4x3x?xf32>
  return %result#0 : tensor<4x300x?xf8E5M2>
}

// CHECK-LABEL: @gather
// CHECK: gather(%{{.*}} : memref<256xi32>)
func.func @gather(%x: memref<200x64xf32>, %rows: memref<256xi32>,
                  %data: memref<64x256xf8E4M3FN>, %scales: memref<64x2xf32>) {
  fp8gemm.quantize x(%x : memref<200x64xf32>) gather(%rows : memref<256xi32>)
      outs(%data : memref<64x256xf8E4M3FN>) scales<1x128>(%scales : memref<64x2xf32>) {transpose}
  return
}

// CHECK-LABEL: @experts
// CHECK: fp8gemm.route ids({{.*}}) outs({{.*}}) ends({{.*}}) {first_expert = 8 : i64}
// CHECK: fp8gemm.quantize x({{.*}}) scatter({{.*}}) outs
// CHECK: fp8gemm.combine x({{.*}}) rows({{.*}}) weights({{.*}}) outs
func.func @experts(%ids: memref<?x2xi64>, %rows: memref<?x2xi32>, %ends: memref<4xi32>,
                   %x: memref<?x128xbf16>, %data: memref<?x128xf8E4M3FN>,
                   %scales: memref<?x1xf32>, %weights: memref<?x2xf32>, %d: memref<?x128xf16>) {
  fp8gemm.route ids(%ids : memref<?x2xi64>) outs(%rows : memref<?x2xi32>)
      ends(%ends : memref<4xi32>) {first_expert = 8}
  fp8gemm.quantize x(%x : memref<?x128xbf16>) scatter(%rows : memref<?x2xi32>)
      outs(%data : memref<?x128xf8E4M3FN>) scales<1x128>(%scales : memref<?x1xf32>)
  fp8gemm.combine x(%x : memref<?x128xbf16>) rows(%rows : memref<?x2xi32>)
      weights(%weights : memref<?x2xf32>) outs(%d : memref<?x128xf16>)
  return
}

// CHECK-LABEL: @threads
// CHECK: fp8gemm.launch_threads grid %{{.*}} threads 64 shared 8 {
// CHECK: fp8gemm.prefix_sum
func.func @threads(%grid: i32) {
  fp8gemm.launch_threads grid %grid threads 64 shared 8 {
    %before, %total = fp8gemm.prefix_sum %grid
  }
  return
}
