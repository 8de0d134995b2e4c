// The rules of packed weights, narrow products and given scales.

// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<8x256xf8E4M3FN>, %sa: tensor<8x1xf32>, %b: tensor<64x32xi32>, %sb: tensor<64x2xi32>, %d: tensor<8x64xf32>) {
  // expected-error @+1 {{needs b to be packed if, and only if, it is i32}}
  %0 = fp8gemm.matmul a(%a : tensor<8x256xf8E4M3FN>) scales<1x?>(%sa : tensor<8x1xf32>) b(%b : tensor<64x32xi32>) scales<1x128>(%sb : tensor<64x2xi32>)
      outs(%d : tensor<8x64xf32>) -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %sa: tensor<8x1xf32>, %b: tensor<64x256xf8E5M2>, %sb: tensor<64x2xbf16>, %d: tensor<8x64xf32>) {
  // expected-error @+1 {{needs b_scales of f32 or f8E8M0FNU for FP8}}
  %0 = fp8gemm.matmul a(%a : tensor<8x256xf8E4M3FN>) scales<1x?>(%sa : tensor<8x1xf32>) b(%b : tensor<64x256xf8E5M2>) scales<1x128>(%sb : tensor<64x2xbf16>)
      outs(%d : tensor<8x64xf32>) -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %sa: tensor<8x1xf32>, %b: tensor<64x32xi32>, %sb: tensor<64x8xi32>, %d: tensor<8x64xf32>) {
  // expected-error @+1 {{needs b_scales of <1x128> and i32 for mxfp4}}
  %0 = fp8gemm.matmul a(%a : tensor<8x256xf8E4M3FN>) scales<1x?>(%sa : tensor<8x1xf32>) b(%b : tensor<64x32xi32>) packed<mxfp4> scales<1x32>(%sb : tensor<64x8xi32>)
      outs(%d : tensor<8x64xf32>) -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %sa: tensor<8x1xf32>, %b: tensor<64x32xi32>, %sb: tensor<64x2xi32>, %d: tensor<8x64xf32>) {
  // expected-error @+1 {{needs b_scales of <1x32> or <1x128>, and bf16, f16 or f32, for int4}}
  %0 = fp8gemm.matmul a(%a : tensor<8x256xf8E4M3FN>) scales<1x?>(%sa : tensor<8x1xf32>) b(%b : tensor<64x32xi32>) packed<int4> scales<1x128>(%sb : tensor<64x2xi32>)
      outs(%d : tensor<8x64xf32>) -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%a: tensor<8x248xf8E4M3FN>, %sa: tensor<8x1xf32>, %b: tensor<64x31xi32>, %sb: tensor<64x2xi32>, %d: tensor<8x64xf32>) {
  // expected-error @+1 {{dimension 1 of a must be a multiple of 32}}
  %0 = fp8gemm.matmul a(%a : tensor<8x248xf8E4M3FN>) scales<1x?>(%sa : tensor<8x1xf32>) b(%b : tensor<64x31xi32>) packed<mxfp4> scales<1x128>(%sb : tensor<64x2xi32>)
      outs(%d : tensor<8x64xf32>) -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%a: tensor<8x0xf8E4M3FN>, %sa: tensor<8x1xf32>, %b: tensor<64x0xi32>, %sb: tensor<64x0xi32>, %d: tensor<8x64xf32>) {
  // expected-error @+1 {{dimension 1 of a must be from 32 to}}
  %0 = fp8gemm.matmul a(%a : tensor<8x0xf8E4M3FN>) scales<1x?>(%sa : tensor<8x1xf32>) b(%b : tensor<64x0xi32>) packed<mxfp4> scales<1x128>(%sb : tensor<64x0xi32>)
      outs(%d : tensor<8x64xf32>) -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %sa: tensor<8x1xf32>, %b: tensor<64x128xi32>, %sb: tensor<64x2xi32>, %d: tensor<8x64xf32>) {
  // expected-error @+1 {{dimension 1 of b must equal dimension 1 of a divided by 8}}
  %0 = fp8gemm.matmul a(%a : tensor<8x256xf8E4M3FN>) scales<1x?>(%sa : tensor<8x1xf32>) b(%b : tensor<64x128xi32>) packed<mxfp4> scales<1x128>(%sb : tensor<64x2xi32>)
      outs(%d : tensor<8x64xf32>) -> tensor<8x64xf32>
  return
}

// -----

// expected-error @+1 {{this release reads packed weights of version 1, not 2}}
func.func private @f() attributes {packing = #fp8gemm.packing<int4, version = 2>}

// -----

func.func @f(%a: memref<8x256xf8E4M3FN>, %sa: memref<8x2xf32>, %b: memref<64x32xi32>,
             %sb: memref<64x2xi32>, %sizes: memref<2xi32>, %d: memref<2x8x64xf32>) {
  // expected-error @+1 {{cannot divide the K of packed weights among groups}}
  fp8gemm.grouped_matmul a(%a : memref<8x256xf8E4M3FN>) scales<1x128>(%sa : memref<8x2xf32>)
      b(%b : memref<64x32xi32>) packed<mxfp4> scales<1x128>(%sb : memref<64x2xi32>)
      groups<k_grouped>(%sizes : memref<2xi32>) outs(%d : memref<2x8x64xf32>)
  return
}

// -----

func.func @f(%data: tensor<8x32xi32>, %s: tensor<8x8xf32>, %b: tensor<8x32xi32>, %bs: tensor<8x2xi32>) {
  // expected-error @+1 {{needs scales of f8E8M0FNU and b_scales of i32 for mxfp4}}
  %0:2 = fp8gemm.pack_weights<mxfp4> data(%data : tensor<8x32xi32>) scales(%s : tensor<8x8xf32>)
      outs(%b : tensor<8x32xi32>) scales(%bs : tensor<8x2xi32>) -> tensor<8x32xi32>, tensor<8x2xi32>
  return
}

// -----

func.func @f(%data: tensor<8x32xi32>, %s: tensor<8x8xf8E8M0FNU>, %b: tensor<8x32xi32>, %bs: tensor<8x2xi32>) {
  // expected-error @+1 {{and no is_signed}}
  %0:2 = fp8gemm.pack_weights<mxfp4> data(%data : tensor<8x32xi32>) scales(%s : tensor<8x8xf8E8M0FNU>)
      outs(%b : tensor<8x32xi32>) scales(%bs : tensor<8x2xi32>) {is_signed} -> tensor<8x32xi32>, tensor<8x2xi32>
  return
}

// -----

func.func @f(%data: tensor<8x32xi32>, %s: tensor<8x8xf16>, %b: tensor<8x32xi32>, %bs: tensor<8x8xbf16>) {
  // expected-error @+1 {{needs scales and b_scales of one type for int4}}
  %0:2 = fp8gemm.pack_weights<int4> data(%data : tensor<8x32xi32>) scales(%s : tensor<8x8xf16>)
      outs(%b : tensor<8x32xi32>) scales(%bs : tensor<8x8xbf16>) -> tensor<8x32xi32>, tensor<8x8xbf16>
  return
}

// -----

func.func @f(%data: tensor<8x30xi32>, %s: tensor<8x8xf8E8M0FNU>, %b: tensor<8x30xi32>, %bs: tensor<8x2xi32>) {
  // expected-error @+1 {{dimension 1 of data must be a multiple of 4}}
  %0:2 = fp8gemm.pack_weights<mxfp4> data(%data : tensor<8x30xi32>) scales(%s : tensor<8x8xf8E8M0FNU>)
      outs(%b : tensor<8x30xi32>) scales(%bs : tensor<8x2xi32>) -> tensor<8x30xi32>, tensor<8x2xi32>
  return
}

// -----

func.func @f(%data: tensor<8x32xi32>, %s: tensor<8x16xf8E8M0FNU>, %b: tensor<8x32xi32>, %bs: tensor<8x2xi32>) {
  // expected-error @+1 {{dimension 1 of scales must equal dimension 1 of data divided by 4}}
  %0:2 = fp8gemm.pack_weights<mxfp4> data(%data : tensor<8x32xi32>) scales(%s : tensor<8x16xf8E8M0FNU>)
      outs(%b : tensor<8x32xi32>) scales(%bs : tensor<8x2xi32>) -> tensor<8x32xi32>, tensor<8x2xi32>
  return
}

// -----

func.func @f(%x: tensor<8x32xf32>, %q: tensor<8x32xf8E5M2>, %s: tensor<1x1xf32>) {
  // expected-error @+1 {{given_scales excludes scatter, power_of_two and min_amax}}
  fp8gemm.quantize x(%x : tensor<8x32xf32>) outs(%q : tensor<8x32xf8E5M2>) scales<?x?>(%s : tensor<1x1xf32>)
      {given_scales, power_of_two} -> tensor<8x32xf8E5M2>
  return
}

// -----

func.func @f(%x: tensor<8x32xf32>, %q: tensor<8x32xf8E5M2>, %s: tensor<8x1xf8E8M0FNU>) {
  // expected-error @+1 {{takes f8E8M0FNU scales only where they vary along K}}
  fp8gemm.quantize x(%x : tensor<8x32xf32>) outs(%q : tensor<8x32xf8E5M2>) scales<1x32>(%s : tensor<8x1xf8E8M0FNU>)
      -> tensor<8x32xf8E5M2>, tensor<8x1xf8E8M0FNU>
  return
}

// -----

func.func @f(%x: tensor<8x32xf32>, %q: tensor<8x32xf8E5M2>, %s: tensor<8x1xf8E8M0FNU>) {
  // expected-error @+1 {{takes f8E8M0FNU scales only where they vary along K}}
  fp8gemm.quantize x(%x : tensor<8x32xf32>) outs(%q : tensor<8x32xf8E5M2>) scales<1x?>(%s : tensor<8x1xf8E8M0FNU>)
      {power_of_two} -> tensor<8x32xf8E5M2>, tensor<8x1xf8E8M0FNU>
  return
}

// -----

func.func @f(%b: memref<64x32xi32>, %i: i32) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    // expected-error @+1 {{gives packed weights only 'as b', and untransposed}}
    %0 = fp8gemm.load %b[%i, %i] as a : memref<64x32xi32> -> vector<64x16xi32>
  }
  return
}

// -----

func.func @f(%s: memref<64x2xi32>, %i: i32) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    // expected-error @+1 {{gives f32 from floats, and i32 from i32}}
    %0 = fp8gemm.load_scales <1x128> %s[%i, %i] step 1 : memref<64x2xi32> -> vector<64xf32>
  }
  return
}

// -----

func.func @f(%w: vector<64x16xi32>) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    // expected-error @+1 {{takes 16 words of each row, and gives 'vector<64x128xf8E4M3FN>'}}
    %0 = fp8gemm.unpack<int4> %w : vector<64x16xi32> -> vector<64x128xf8E5M2>
  }
  return
}

// -----

func.func @f(%w: vector<64x16xi32>) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    // expected-error @+1 {{needs a word of exponents for each row of mxfp4}}
    %0 = fp8gemm.unpack<mxfp4> %w : vector<64x16xi32> -> vector<64x128xf8E5M2>
  }
  return
}

// -----

func.func @f(%a: vector<64x128xf8E5M2>) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    // expected-error @+1 {{needs a depth of 32, 64 or 128, from a multiple of that below 128}}
    %0 = fp8gemm.dot %a, %a from 32 depth 64 : vector<64x128xf8E5M2>, vector<64x128xf8E5M2> -> vector<64x64xf32>
  }
  return
}

// -----

func.func @f(%i: i32) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    %b0 = fp8gemm.buffer_at %i : <8x128xf8E4M3FN, swizzle = 128>
    // expected-error @+1 {{needs packed weights in a buffer of 16 columns of i32, with a swizzle of 64}}
    %0 = fp8gemm.mma.start_packed<int4> %b0[%i], %b0[%i] : <8x128xf8E4M3FN, swizzle = 128>, <8x128xf8E4M3FN, swizzle = 128> -> <vector<8x8xf32>>
  }
  return
}

// -----

func.func @f(%i: i32) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    %b0 = fp8gemm.buffer_at %i : <64x16xi32, swizzle = 64>
    %b1 = fp8gemm.buffer_at %i : <8x128xf8E4M3FN, swizzle = 128>
    // expected-error @+1 {{needs a word of exponents for each row of mxfp4}}
    %0 = fp8gemm.mma.start_packed<mxfp4> %b0[%i], %b1[%i] : <64x16xi32, swizzle = 64>, <8x128xf8E4M3FN, swizzle = 128> -> <vector<64x8xf32>>
  }
  return
}

// -----

func.func @f(%i: i32) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    %b0 = fp8gemm.buffer_at %i : <64xi32>
    // expected-error @+1 {{gives f32 from floats, and i32 from i32}}
    %0 = fp8gemm.read_scales %b0[%i] run 1 over rows : <64xi32> -> vector<64x8xf32>
  }
  return
}

// -----

!operand = vector<64x128xf8E4M3FN>
func.func @word_for_a_whole_block(%a: !operand, %words: vector<64xi32>, %total: vector<64x64xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{takes words of scales only with a depth of 32}}
    %0 = fp8gemm.scaled_dot lhs(%a : !operand scales %words : vector<64xi32>)
        rhs(%a : !operand) total(%total : vector<64x64xf32>)
  }
  return
}

// -----

!exponents = memref<?x?xf8E8M0FNU>
!words = !fp8gemm.buffer<32xi32>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
func.func @table_of_words(%scales: !exponents, %buffer: !words, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    // expected-error @+1 {{copies words of exponents for one block at a time}}
    fp8gemm.copy_scales <1x32> %scales[%n, %n] step 1 blocks 2 to %buffer of %slot : !exponents, !words
  }
  return
}

// -----

!floats = memref<?x?xf32>
!halves = !fp8gemm.buffer<32xbf16>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
func.func @scales_narrowed(%scales: !floats, %buffer: !halves, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    // expected-error @+1 {{needs a buffer of f32, or of the source's type}}
    fp8gemm.copy_scales <1x32> %scales[%n, %n] step 1 to %buffer of %slot : !floats, !halves
  }
  return
}
