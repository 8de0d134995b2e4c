// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @mixed(
    %x: tensor<4x128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>) {
  // expected-error @+1 {{takes either all tensors or all memrefs}}
  fp8gemm.quantize x(%x : tensor<4x128xbf16>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x1xf32>)
  return
}

// -----

func.func @rank(
    %x: memref<128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>) {
  // expected-error @+1 {{x must have rank 2, not 1}}
  fp8gemm.quantize x(%x : memref<128xbf16>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x1xf32>)
  return
}

// -----

func.func @gathered_stack(
    %x: memref<1x4x128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>, %r: memref<4xi32>) {
  // expected-error @+1 {{x must have rank 2, not 3}}
  fp8gemm.quantize x(%x : memref<1x4x128xbf16>) gather(%r : memref<4xi32>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x1xf32>)
  return
}

// -----

func.func @transposed_shape(
    %x: memref<4x128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>) {
  // expected-error @+1 {{dimension 0 of data must equal dimension 1 of x: expected 128, but it is 4}}
  fp8gemm.quantize x(%x : memref<4x128xbf16>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x1xf32>) {transpose}
  return
}

// -----

func.func @gathered_shape(
    %x: memref<4x128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>, %r: memref<5xi32>) {
  // expected-error @+1 {{dimension 0 of data must equal dimension 0 of gather}}
  fp8gemm.quantize x(%x : memref<4x128xbf16>) gather(%r : memref<5xi32>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x1xf32>)
  return
}

// -----

func.func @scale_count(
    %x: memref<4x128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x2xf32>) {
  // expected-error @+1 {{dimension 1 of scales must equal dimension 1 of data divided by 128}}
  fp8gemm.quantize x(%x : memref<4x128xbf16>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x2xf32>)
  return
}

// -----

func.func @scattered_blocks(
    %x: memref<4x128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>, %r: memref<4x2xi32>) {
  // expected-error @+1 {{scatter needs a scale block of one row}}
  fp8gemm.quantize x(%x : memref<4x128xbf16>) scatter(%r : memref<4x2xi32>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<128x128>(%s : memref<4x1xf32>)
  return
}

// -----

func.func @min_amax(
    %x: memref<4x128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>) {
  // expected-error @+1 {{min_amax must be from 1e-30 to 1}}
  fp8gemm.quantize x(%x : memref<4x128xbf16>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x1xf32>) {min_amax = 0.0 : f32}
  return
}

// -----

func.func @misspelt(
    %x: memref<4x128xbf16>, %d: memref<4x128xf8E4M3FN>, %s: memref<4x1xf32>) {
  // expected-error @+1 {{has no attribute named "transposed"}}
  fp8gemm.quantize x(%x : memref<4x128xbf16>)
      outs(%d : memref<4x128xf8E4M3FN>) scales<1x128>(%s : memref<4x1xf32>) {transposed}
  return
}

// -----

func.func @dynamic_choices(
    %i: memref<4x?xi32>, %r: memref<4x2xi32>, %e: memref<4xi32>) {
  // expected-error @+1 {{dimension 1 of ids must be static}}
  fp8gemm.route ids(%i : memref<4x?xi32>) outs(%r : memref<4x2xi32>) ends(%e : memref<4xi32>)
  return
}

// -----

func.func @many_choices(
    %i: memref<4x33xi32>, %r: memref<4x2xi32>, %e: memref<4xi32>) {
  // expected-error @+1 {{dimension 1 of ids must be from 1 to 32}}
  fp8gemm.route ids(%i : memref<4x33xi32>) outs(%r : memref<4x2xi32>) ends(%e : memref<4xi32>)
  return
}

// -----

func.func @many_experts(
    %i: memref<4x2xi32>, %r: memref<4x2xi32>, %e: memref<1025xi32>) {
  // expected-error @+1 {{dimension 0 of ends must be from 1 to 1024}}
  fp8gemm.route ids(%i : memref<4x2xi32>) outs(%r : memref<4x2xi32>) ends(%e : memref<1025xi32>)
  return
}

// -----

func.func @in_place(
    %i: memref<4x2xi32>, %r: memref<4x2xi32>, %e: memref<4xi32>) {
  // expected-error @+1 {{cannot write to a memref that is also another operand}}
  fp8gemm.route ids(%i : memref<4x2xi32>) outs(%i : memref<4x2xi32>) ends(%e : memref<4xi32>)
  return
}

// -----

func.func @combined_width(
    %x: memref<8x64xf16>, %r: memref<4x2xi32>, %w: memref<4x2xf32>, %d: memref<4x32xf16>) {
  // expected-error @+1 {{dimension 1 of d must equal dimension 1 of x}}
  fp8gemm.combine x(%x : memref<8x64xf16>) rows(%r : memref<4x2xi32>)
      weights(%w : memref<4x2xf32>) outs(%d : memref<4x32xf16>)
  return
}
