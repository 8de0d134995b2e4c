// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @mixed(
    %a: tensor<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xbf16>) {
  // expected-error @+1 {{takes either all tensors or all memrefs}}
  fp8gemm.matmul a(%a : tensor<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @operand_type(
    %a: memref<?x256xf16>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xbf16>) {
  // expected-error @+1 {{operand #0 must be tensor or strided memref of f8E4M3FN type or f8E5M2 type}}
  fp8gemm.matmul a(%a : memref<?x256xf16>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @scale_type(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xbf16>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xbf16>) {
  // expected-error @+1 {{operand #1 must be tensor or strided memref of 32-bit float}}
  fp8gemm.matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xbf16>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @output_type(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xf64>) {
  // expected-error @+1 {{operand #4 must be tensor or strided memref of f8E4M3FN type or f8E5M2 type or bfloat16 type or 16-bit float or 32-bit float}}
  fp8gemm.matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xf64>)
  return
}

// -----

func.func @rank(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<4x128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xbf16>) {
  // expected-error @+1 {{b must have rank 2, not 3}}
  fp8gemm.matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<4x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @too_large(
    %a: memref<1073741825x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xbf16>) {
  // expected-error @+1 {{dimension 0 of a must be from 0 to 1073741824, but it is 1073741825}}
  fp8gemm.matmul a(%a : memref<1073741825x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @k_differs(
    %a: memref<?x128xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xbf16>) {
  // expected-error @+1 {{dimension 1 of a must equal dimension 1 of b: expected 256, but it is 128}}
  fp8gemm.matmul a(%a : memref<?x128xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @m_differs(
    %a: memref<7x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<8x128xbf16>) {
  // expected-error @+1 {{dimension 0 of d must equal dimension 0 of a: expected 7, but it is 8}}
  fp8gemm.matmul a(%a : memref<7x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<8x128xbf16>)
  return
}

// -----

func.func @n_differs(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x64xbf16>) {
  // expected-error @+1 {{dimension 1 of d must equal dimension 0 of b: expected 128, but it is 64}}
  fp8gemm.matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x64xbf16>)
  return
}

// -----

func.func @scales_rounded_down(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<576x256xf8E4M3FN>, %sb: memref<4x2xf32>,
    %d: memref<?x576xbf16>) {
  // expected-error @+1 {{dimension 0 of b_scales must equal dimension 0 of b divided by 128 and rounded up: expected 5, but it is 4}}
  fp8gemm.matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<576x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x2xf32>)
      outs(%d : memref<?x576xbf16>)
  return
}

// -----

func.func @per_row_scales(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xbf16>) {
  // expected-error @+1 {{dimension 1 of a_scales must be 1, as one scale spans dimension 1 of a: expected 1, but it is 2}}
  fp8gemm.matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x?>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @fast_accum(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x1xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %d: memref<?x128xbf16>) {
  // expected-error @+1 {{fast_accum needs scales that are constant along K}}
  fp8gemm.matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x?>(%sa : memref<?x1xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      outs(%d : memref<?x128xbf16>) {fast_accum}
  return
}

// -----

func.func @metadata_rank(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<4x128x256xf8E4M3FN>, %sb: memref<4x1x2xf32>,
    %g: memref<4x1xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{groups must have rank 1, not 2}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<4x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x1x2xf32>)
      groups<offsets>(%g : memref<4x1xi32>) outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @masked_rank(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<4x128x256xf8E4M3FN>, %sb: memref<4x1x2xf32>,
    %g: memref<4xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{a must have rank 3, not 2}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<4x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x1x2xf32>)
      groups<masked>(%g : memref<4xi32>) outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @k_grouped_rank(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %g: memref<4xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{d must have rank 3, not 2}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      groups<k_grouped>(%g : memref<4xi32>) outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @no_groups(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<0x128x256xf8E4M3FN>, %sb: memref<4x1x2xf32>,
    %g: memref<4xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{dimension 0 of b must be from 1 to 1024, but it is 0}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<0x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x1x2xf32>)
      groups<offsets>(%g : memref<4xi32>) outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @too_many_groups(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<1025x128x256xf8E4M3FN>, %sb: memref<4x1x2xf32>,
    %g: memref<4xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{dimension 0 of b must be from 1 to 1024, but it is 1025}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<1025x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x1x2xf32>)
      groups<offsets>(%g : memref<4xi32>) outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @one_entry_per_group(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<4x128x256xf8E4M3FN>, %sb: memref<4x1x2xf32>,
    %g: memref<5xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{dimension 0 of groups must equal dimension 0 of b: expected 4, but it is 5}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<4x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x1x2xf32>)
      groups<offsets>(%g : memref<5xi32>) outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @one_entry_per_row(
    %a: memref<256x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<4x128x256xf8E4M3FN>, %sb: memref<4x1x2xf32>,
    %g: memref<4xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{dimension 0 of groups must equal dimension 0 of a: expected 256, but it is 4}}
  fp8gemm.grouped_matmul a(%a : memref<256x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<4x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x1x2xf32>)
      groups<contiguous>(%g : memref<4xi32>) outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @scales_per_group(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<4x128x256xf8E4M3FN>, %sb: memref<1x1x2xf32>,
    %g: memref<4xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{dimension 0 of b_scales must equal dimension 0 of b: expected 4, but it is 1}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<4x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x1x2xf32>)
      groups<offsets>(%g : memref<4xi32>) outs(%d : memref<?x128xbf16>)
  return
}

// -----

func.func @masked_groups(
    %a: memref<4x?x256xf8E4M3FN>, %sa: memref<4x?x2xf32>,
    %b: memref<4x128x256xf8E4M3FN>, %sb: memref<4x1x2xf32>,
    %g: memref<4xi32>, %d: memref<3x?x128xbf16>) {
  // expected-error @+1 {{dimension 0 of d must equal dimension 0 of b: expected 4, but it is 3}}
  fp8gemm.grouped_matmul a(%a : memref<4x?x256xf8E4M3FN>) scales<1x128>(%sa : memref<4x?x2xf32>)
      b(%b : memref<4x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x1x2xf32>)
      groups<masked>(%g : memref<4xi32>) outs(%d : memref<3x?x128xbf16>)
  return
}

// -----

func.func @k_grouped_padding(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<128x256xf8E4M3FN>, %sb: memref<1x2xf32>,
    %g: memref<4xi32>, %d: memref<4x?x128xf32>) {
  // expected-error @+1 {{k_grouped has no padding rows for zero_padding}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>)
      groups<k_grouped>(%g : memref<4xi32>) outs(%d : memref<4x?x128xf32>) {zero_padding}
  return
}

// -----

func.func @zero_and_accumulate(
    %a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>,
    %b: memref<4x128x256xf8E4M3FN>, %sb: memref<4x1x2xf32>,
    %g: memref<4xi32>, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{zero_padding and accumulate exclude each other}}
  fp8gemm.grouped_matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : memref<4x128x256xf8E4M3FN>) scales<128x128>(%sb : memref<4x1x2xf32>)
      groups<offsets>(%g : memref<4xi32>) outs(%d : memref<?x128xbf16>) {zero_padding, accumulate}
  return
}

// -----

!a = memref<1x128xf8E4M3FN>
!b = memref<1x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<1x1xf32>

func.func @into_its_scales(%a: !a, %b: !b, %s: !scale, %d: !d) {
  // expected-error @+1 {{cannot write to a memref that is also an input}}
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%s : !d)
  return
}

// -----

!a = memref<3x8x128xf8E4M3FN>
!s = memref<3x1x1xf32>
!d = memref<2x8x8xf32>

func.func @batches_differ(%a: !a, %s: !s, %d: !d) {
  // expected-error @+1 {{dimension 0 of d must equal dimension 0 of b}}
  fp8gemm.batch_matmul a(%a : !a) scales<?x?>(%s : !s) b(%a : !a) scales<?x?>(%s : !s) outs(%d : !d)
  return
}

// -----

!a = memref<3x8x128xf8E4M3FN>
!s = memref<3x1x1xf32>
!d = memref<3x8x8xf32>

func.func @batch_with_metadata(%a: !a, %s: !s, %g: memref<3xi32>, %d: !d) {
  // expected-error @+1 {{cannot be batched; use a fp8gemm.batch_matmul}}
  fp8gemm.grouped_matmul a(%a : !a) scales<?x?>(%s : !s) b(%a : !a) scales<?x?>(%s : !s)
      groups<batched>(%g : memref<3xi32>) outs(%d : !d)
  return
}

// -----

func.func @tail_without_zeros(%a: memref<8x128xf8E4M3FN>, %sa: memref<8x1xf32>,
                              %b: memref<2x8x128xf8E4M3FN>, %sb: memref<2x1x1xf32>,
                              %ends: memref<2xi32>, %d: memref<8x8xf32>) {
  // expected-error @+1 {{takes keep_tail only with offsets and zero_padding}}
  fp8gemm.grouped_matmul a(%a : memref<8x128xf8E4M3FN>) scales<1x128>(%sa : memref<8x1xf32>)
      b(%b : memref<2x8x128xf8E4M3FN>) scales<128x128>(%sb : memref<2x1x1xf32>)
      groups<offsets>(%ends : memref<2xi32>) outs(%d : memref<8x8xf32>) {keep_tail}
  return
}
