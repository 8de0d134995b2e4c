// RUN: fp8-opt %s --split-input-file --verify-diagnostics

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @unknown_kind(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  // expected-error @+2 {{an input starts with 'scalar', 'row', 'column' or 'element'}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      ins(diagonal %s : !s) outs(%d : memref<?x256xbf16>)
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @kinds_without_inputs(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  // expected-error @+1 {{needs a kind for each input}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xbf16>) {input_kinds = [1 : i32]}
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @input_rank(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  // expected-error @+1 {{input_0 must have rank 1, not 2}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      ins(column %s : !s) outs(%d : memref<?x256xbf16>) epilogue {
  ^bb0(%total: f32, %x: f32):
    fp8gemm.yield %total
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @input_size(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>, %bias: memref<255xf32>) {
  // expected-error @+1 {{dimension 0 of input_0 must equal dimension 0 of b: expected 256, but it is 255}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      ins(column %bias : memref<255xf32>) outs(%d : memref<?x256xbf16>) epilogue {
  ^bb0(%total: f32, %x: f32):
    fp8gemm.yield %total
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @gated_width(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  // expected-error @+1 {{dimension 0 of b must equal dimension 1 of d times 2: expected 512, but it is 256}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xbf16>) {gated} epilogue {
  ^bb0(%total: f32, %up: f32):
    fp8gemm.yield %total
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @gated_without_epilogue(%a: !a, %b: !b, %s: !s, %d: memref<?x128xbf16>) {
  // expected-error @+1 {{needs an epilogue if it is gated or has inputs}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x128xbf16>) {gated}
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @arguments(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>, %bias: memref<256xbf16>) {
  // expected-error @+1 {{needs an epilogue whose arguments are 'f32', 'bf16'}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      ins(column %bias : memref<256xbf16>) outs(%d : memref<?x256xbf16>) epilogue {
  ^bb0(%total: f32, %x: f32):
    fp8gemm.yield %total
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @terminator(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  // expected-error @+1 {{needs an epilogue that ends in 'fp8gemm.yield'}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xbf16>) epilogue {
  ^bb0(%total: f32):
    llvm.unreachable
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @not_scalar(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xbf16>) epilogue {
  ^bb0(%total: f32):
    // expected-error @+1 {{cannot be in an epilogue, which takes 'arith' and 'math' ops}}
    %ones = arith.constant dense<1.0> : vector<2xf32>
    fp8gemm.yield %total
  }
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @fp8_without_scales(%a: !a, %b: !b, %s: !s, %d: memref<?x256xf8E4M3FN>) {
  // expected-error @+1 {{takes scales for d if, and only if, it is FP8}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xf8E4M3FN>)
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @scales_without_fp8(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>, %ds: memref<?x2xf32>) {
  // expected-error @+1 {{takes scales for d if, and only if, it is FP8}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xbf16>) scales(%ds : memref<?x2xf32>)
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @scale_count(%a: !a, %b: !b, %s: !s, %d: memref<?x256xf8E4M3FN>, %ds: !s) {
  // expected-error @+1 {{dimension 1 of d_scales must equal dimension 1 of d divided by 128 and rounded up}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xf8E4M3FN>) scales(%ds : !s)
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @accumulate(%a: !a, %b: !b, %s: !s, %d: memref<?x256xf8E4M3FN>, %ds: memref<?x2xf32>) {
  // expected-error @+1 {{cannot accumulate into FP8}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xf8E4M3FN>) scales(%ds : memref<?x2xf32>) {accumulate}
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @power_of_two(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  // expected-error @+1 {{has no scales for power_of_two, as d is not FP8}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xbf16>) {power_of_two}
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @min_amax(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  // expected-error @+1 {{has no scales for min_amax, as d is not FP8}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : memref<?x256xbf16>) {min_amax = 1.0e-4 : f32}
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<128x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @min_amax_of_zero(%a: !a, %b: !b, %s: !s, %d: !a, %sd: !s) {
  // expected-error @+1 {{min_amax must be from 1e-30 to 1}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      outs(%d : !a) scales(%sd : !s) {min_amax = 0.0 : f32}
  return
}

// -----

!a = memref<?x128xf8E4M3FN>
!b = memref<256x128xf8E4M3FN>
!s = memref<?x1xf32>

func.func @residual_in_place(%a: !a, %b: !b, %s: !s, %d: memref<?x256xbf16>) {
  // expected-error @+1 {{cannot write to a memref that is also an input}}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<1x128>(%s : !s)
      ins(element %d : memref<?x256xbf16>) outs(%d : memref<?x256xbf16>) epilogue {
  ^bb0(%total: f32, %x: bf16):
    fp8gemm.yield %total
  }
  return
}
