// RUN: fp8-opt %s --split-input-file --verify-diagnostics

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x?xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

func.func @dynamic_choices(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{dimension 1 of ids must be static}}
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh)
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x33xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

func.func @many_choices(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{dimension 1 of ids must be from 1 to 32}}
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh)
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x3xi32>
!h = memref<?x2x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

func.func @other_choices(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{dimension 1 of d must equal dimension 1 of ids: expected 3, but it is 2}}
  fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%h : !h) scales(%sh : !sh)
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<64x256x256xf8E4M3FN>
!sb = memref<64x2x2xf32>
!ids = memref<?x2xi32>
!h = memref<?x256xf8E4M3FN>
!sh = memref<?x2x2xf32>
!d = memref<?x256xbf16>

func.func @flat(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{a must have rank 3, not 2}}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d)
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

func.func @weights(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{dimension 1 of weights must equal dimension 1 of ids}}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) weights(%d : !d) outs(%d : !d)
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

func.func @addend(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{dimension 1 of addend must equal dimension 1 of d}}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) addend(%sa : !sa) outs(%d : !d)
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

func.func @element(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{cannot take an input for each element}}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) ins(element %sa : !sa) outs(%d : !d)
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

func.func @blocks(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{needs scales for each row of a, such as <1x128> or <1x?>}}
  fp8gemm.dispatch_matmul a(%a : !a) scales<128x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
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

func.func @accumulate(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{cannot accumulate; a combine_matmul takes an addend}}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d) {accumulate}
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

func.func @no_path(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{needs a path, direct or sorted, for its schedule}}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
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
!d = memref<?x256xf8E5M2>

func.func @fp8(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids, %d: !d, %h: !h, %sh: !sh) {
  // expected-error @+1 {{cannot give FP8; follow it with a fp8gemm.quantize}}
  fp8gemm.combine_matmul a(%h : !h) scales<1x128>(%sh : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) outs(%d : !d)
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

func.func @view_shape(%a: !a, %h: !h, %order: memref<?xi32>, %sa: !sa, %d: !d) {
  // expected-error @+1 {{must give a row of the source for each entry of order}}
  %0 = fp8gemm.gather_rows %a[%order] choices 2 : !a, memref<?xi32> -> memref<?x128xf8E4M3FN>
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

func.func @view_choices(%a: !a, %h: !h, %order: memref<?xi32>, %sa: !sa, %d: !d) {
  // expected-error @+1 {{needs 3 choices in dimension 1 of its source}}
  %0 = fp8gemm.gather_rows %h[%order] choices 3 : !h, memref<?xi32> -> !a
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

func.func @view_as_b(%a: !a, %h: !h, %order: memref<?xi32>, %sa: !sa, %d: !d) {
  // expected-error @+1 {{can stand only for the a, the a_scales or an input}}
  %b = fp8gemm.gather_rows %a[%order] choices 2 : !a, memref<?xi32> -> !a
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !a) scales<1x128>(%sa : !sa) outs(%d : !d)
  return
}

// -----

func.func @short_order(%ids: memref<4x2xi32>, %rows: memref<4x2xi32>, %ends: memref<3xi32>, %order: memref<4xi32>) {
  // expected-error @+1 {{dimension 0 of order must equal dimension 0 of ids times 2}}
  fp8gemm.route ids(%ids : memref<4x2xi32>) outs(%rows : memref<4x2xi32>) ends(%ends : memref<3xi32>)
      order(%order : memref<4xi32>)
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

func.func @first_row(%a: !a, %i: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [<128x128xf8E4M3FN, swizzle = 128>]>
    %slot, %buffer = fp8gemm.ring.acquire %ring : <2 x [<128x128xf8E4M3FN, swizzle = 128>]>
    // expected-error @+1 {{must start at a multiple of 64 within its buffer}}
    fp8gemm.copy_rows %a[%i, %i] first 32 to %buffer of %slot : !a, <128x128xf8E4M3FN, swizzle = 128>
    fp8gemm.ring.commit %slot
  }
  return
}
