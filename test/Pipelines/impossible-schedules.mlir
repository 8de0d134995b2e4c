// A schedule that is given is obeyed, or refused with the reason.

// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-to-nvvm --verify-diagnostics

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @uneven(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{impossible schedule: a 64x8 tile cannot be dealt evenly to 2 consumers}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 8, stages = 2, consumers = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @registers(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{impossible schedule: a 256x256 tile needs 320 registers per thread, but each of 2 consumers has 224}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 256, tile_n = 256, stages = 2, consumers = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<384x2xf32>
!d = memref<?x384xbf16>
func.func @registers_for_scales(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{impossible schedule: with its columns' scales, a 128x192 tile needs}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<1x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 192, stages = 2, consumers = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @shared_memory(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{bytes of shared memory, but a CTA has 232448}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 8, consumers = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @shared_memory_of_half_an_sm(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{bytes of shared memory, but a CTA has 115712}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 8, ctas_per_sm = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @registers_of_a_third_of_an_sm(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{impossible schedule: a 128x128 tile needs}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 2, ctas_per_sm = 3>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @batch_invariant(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{impossible schedule: batch_invariant rules out split_k = 2, which changes the order of the sum}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {batch_invariant, schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, split_k = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @unaligned_output(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{impossible schedule: store_stages must be 0, since TMA cannot address an output whose rows are not 16-byte aligned}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {unaligned_output, schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, store_stages = 1>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<383x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x383xbf16>
func.func @ragged_rows(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{impossible schedule: store_stages must be 0}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, store_stages = 1>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>
func.func @narrow_piece(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  // expected-error @+1 {{impossible schedule: store_stages needs pieces of 64 rows and a multiple of 16 columns, not 64x24}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 24, stages = 2, store_stages = 1>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<4x384x256xf8E4M3FN>
!sb = memref<4x3x2xf32>
!g = memref<4xi32>
!d = memref<?x384xbf16>
func.func @cluster_across_groups(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) {
  // expected-error @+1 {{impossible schedule: cluster_m must be 1 when rows are grouped}}
  fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<offsets>(%g : !g) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<4x384x256xf8E4M3FN>
!sb = memref<4x3x2xf32>
!g = memref<?xi32>
!d = memref<?x384xbf16>
func.func @tile_across_groups(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) {
  // expected-error @+1 {{impossible schedule: tile_m must divide 128}}
  fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<contiguous>(%g : !g) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 256, tile_n = 64, stages = 2, consumers = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<640x256xf8E4M3FN>
!sb = memref<5x2xf32>
!bias = memref<320xbf16>
!d = memref<?x320xf8E4M3FN>
!sd = memref<?x3xf32>

func.func @gated(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: !bias, %d: !d, %sd: !sd) {
  // expected-error @+1 {{FP8 output needs each consumer to finish a multiple of 128 columns at a time, not 64}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ins(column %bias : !bias) outs(%d : !d) scales(%sd : !sd)
      {gated, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 64, stages = 2, consumers = 2>} epilogue {
  ^bb0(%gate: f32, %up: f32, %narrow: bf16):
    %wide = arith.extf %narrow : bf16 to f32
    %biased = arith.addf %gate, %wide : f32
    %open = math.tanh %biased fastmath<afn> : f32
    %product = arith.mulf %open, %up : f32
    fp8gemm.yield %product
  }
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<640x256xf8E4M3FN>
!sb = memref<5x2xf32>
!bias = memref<320xbf16>
!d = memref<?x320xf8E4M3FN>
!sd = memref<?x3xf32>

func.func @gated(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: !bias, %d: !d, %sd: !sd) {
  // expected-error @+1 {{with swap, FP8 output needs a tile_n that is a multiple of 128, and two consumers}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ins(column %bias : !bias) outs(%d : !d) scales(%sd : !sd)
      {gated, schedule = #fp8gemm.schedule<tile_m = 16, tile_n = 128, stages = 2, swap = true>} epilogue {
  ^bb0(%gate: f32, %up: f32, %narrow: bf16):
    %wide = arith.extf %narrow : bf16 to f32
    %biased = arith.addf %gate, %wide : f32
    %open = math.tanh %biased fastmath<afn> : f32
    %product = arith.mulf %open, %up : f32
    fp8gemm.yield %product
  }
  return
}
