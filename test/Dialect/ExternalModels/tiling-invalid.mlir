// DEFINE: %{tile} = transform-preload-library{transform-library-paths=%S/Inputs/tile.mlir},transform-interpreter
// RUN: not %mlir-opt %s --split-input-file --pass-pipeline='builtin.module(%{tile})' 2>&1 | FileCheck %s

// CHECK: cannot be cut along dimension 0 of a within a scale block; tile by a multiple of 128
func.func @f(%a: tensor<256x128xf8E5M2>, %s: tensor<2x1xf32>, %d: tensor<256x256xf32>) {
  %0:1 = fp8gemm.matmul a(%a : tensor<256x128xf8E5M2>) scales<128x128>(%s : tensor<2x1xf32>)
      b(%a : tensor<256x128xf8E5M2>) scales<128x128>(%s : tensor<2x1xf32>) outs(%d : tensor<256x256xf32>)
      {test.by_2} -> tensor<256x256xf32>
  return
}

// -----

// CHECK: cannot be cut along dimension 1 of d, as a gated tile needs two parts of b
func.func @f(%a: tensor<512x128xf8E5M2>, %s: tensor<512x1xf32>, %d: tensor<512x256xf32>) {
  %0:1 = fp8gemm.matmul a(%a : tensor<512x128xf8E5M2>) scales<1x128>(%s : tensor<512x1xf32>)
      b(%a : tensor<512x128xf8E5M2>) scales<1x128>(%s : tensor<512x1xf32>) outs(%d : tensor<512x256xf32>)
      {gated, test.by_5_128} epilogue {
  ^bb0(%gate: f32, %up: f32):
    fp8gemm.yield %gate
  } -> tensor<512x256xf32>
  return
}

// -----

// CHECK: cannot be cut along dimension 0 of d, which the group metadata indexes
func.func @f(%a: tensor<256x128xf8E5M2>, %s: tensor<2x1xf32>, %b: tensor<2x8x128xf8E5M2>, %t: tensor<2x1x1xf32>, %g: tensor<2xi32>, %d: tensor<256x8xf32>) {
  %0:1 = fp8gemm.grouped_matmul a(%a : tensor<256x128xf8E5M2>) scales<128x128>(%s : tensor<2x1xf32>)
      b(%b : tensor<2x8x128xf8E5M2>) scales<128x128>(%t : tensor<2x1x1xf32>)
      groups<offsets>(%g : tensor<2xi32>) outs(%d : tensor<256x8xf32>)
      {test.by_128} -> tensor<256x8xf32>
  return
}

// -----

// CHECK: cannot be cut along dimension 0 of d within a group's block of rows
func.func @f(%a: tensor<256x128xf8E5M2>, %s: tensor<2x1xf32>, %b: tensor<2x8x128xf8E5M2>, %t: tensor<2x1x1xf32>, %g: tensor<256xi32>, %d: tensor<256x8xf32>) {
  %0:1 = fp8gemm.grouped_matmul a(%a : tensor<256x128xf8E5M2>) scales<128x128>(%s : tensor<2x1xf32>)
      b(%b : tensor<2x8x128xf8E5M2>) scales<128x128>(%t : tensor<2x1x1xf32>)
      groups<contiguous>(%g : tensor<256xi32>) outs(%d : tensor<256x8xf32>)
      {test.by_2} -> tensor<256x8xf32>
  return
}

// -----

// CHECK: cannot be cut along dimension 1 of data, as one scale is computed from all of it
func.func @f(%x: tensor<8x256xf32>, %q: tensor<8x256xf8E5M2>, %s: tensor<8x1xf32>) {
  %0:2 = fp8gemm.quantize x(%x : tensor<8x256xf32>) outs(%q : tensor<8x256xf8E5M2>) scales<1x?>(%s : tensor<8x1xf32>)
      {test.by_5_128} -> tensor<8x256xf8E5M2>, tensor<8x1xf32>
  return
}

// -----

// CHECK: cannot be cut along dimension 0 of data, which scatter indexes
func.func @f(%x: tensor<8x128xf32>, %r: tensor<8x1xi32>, %q: tensor<8x128xf8E5M2>, %s: tensor<8x1xf32>) {
  %0:2 = fp8gemm.quantize x(%x : tensor<8x128xf32>) scatter(%r : tensor<8x1xi32>)
      outs(%q : tensor<8x128xf8E5M2>) scales<1x128>(%s : tensor<8x1xf32>)
      {test.by_2} -> tensor<8x128xf8E5M2>, tensor<8x1xf32>
  return
}

// -----

// CHECK: can be tiled on tensors only
func.func @f(%x: memref<8x128xf32>, %q: memref<8x128xf8E5M2>, %s: memref<8x1xf32>) {
  fp8gemm.quantize x(%x : memref<8x128xf32>) outs(%q : memref<8x128xf8E5M2>) scales<1x128>(%s : memref<8x1xf32>)
      {test.by_2}
  return
}

// -----

// CHECK: cannot be cut along dimension 1 of d, as a flat operand has no rows to slice
func.func @f(%a: tensor<256x128xf8E5M2>, %s: tensor<256x1xf32>, %g: tensor<1xi32>, %d: tensor<1x256x256xf32>) {
  %0:1 = fp8gemm.grouped_matmul a(%a : tensor<256x128xf8E5M2>) scales<1x128>(%s : tensor<256x1xf32>)
      b(%a : tensor<256x128xf8E5M2>) scales<1x128>(%s : tensor<256x1xf32>)
      groups<k_flat>(%g : tensor<1xi32>) outs(%d : tensor<1x256x256xf32>)
      {test.by_0_128} -> tensor<1x256x256xf32>
  return
}
