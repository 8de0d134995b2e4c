// RUN: fp8-opt %s --fp8gemm-plan-experts --split-input-file --verify-diagnostics

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x2xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

func.func @alone(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{can be sorted only if its results go to one sorted combine_matmul}}
  fp8gemm.dispatch_matmul sorted a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh)
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x2xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

func.func @tall_direct(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{the direct path needs swap, tile_m = 8 and no multicast}}
  fp8gemm.combine_matmul direct a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 4>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x2xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

func.func @tall_gather(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{the two loaders can gather at most 128 rows, so tile_m cannot be 256}}
  fp8gemm.combine_matmul sorted a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 256, tile_n = 64, stages = 3, consumers = 2>}
  return
}

// -----

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<64x256x256xf8E4M3FN>
!sb = tensor<64x2x2xf32>
!ids = tensor<?x2xi32>
!h = tensor<?x2x256xf8E4M3FN>
!sh = tensor<?x2x2xf32>
!d = tensor<?x256xbf16>

func.func @on_tensors(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{must go through one-shot-bufferize before plan-experts}}
  %0 = fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d) -> !d
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x2xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

func.func @few_choices(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{split_k = 4 divides a token's choices, but it has only 2}}
  fp8gemm.combine_matmul direct a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 8, tile_n = 64, stages = 4, swap = true, split_k = 4>}
  return
}
