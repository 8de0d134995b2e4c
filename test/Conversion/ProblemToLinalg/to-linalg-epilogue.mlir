// The fallback under mlir-runner gives the same bits as the kernels on the emulator.

// RUN: %compare %s fp8gemm-to-linalg ""

!a = tensor<?x128xf8E4M3FN>
!sa = tensor<?x1xf32>
!b = tensor<256x128xf8E4M3FN>
!sb = tensor<2x1xf32>
!d = tensor<?x256xbf16>

func.func @inputs(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %alpha: tensor<f32>, %rows: tensor<?xf16>,
                  %bias: tensor<256xbf16>, %residual: !d, %d: !d) -> !d attributes {data.size = 9} {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ins(scalar %alpha : tensor<f32>, row %rows : tensor<?xf16>, column %bias : tensor<256xbf16>,
          element %residual : !d)
      outs(%d : !d) {accumulate, expected_m = 9} epilogue {
  ^bb0(%total: f32, %s: f32, %r: f16, %c: bf16, %e: bf16):
    %r32 = arith.extf %r : f16 to f32
    %c32 = arith.extf %c : bf16 to f32
    %e32 = arith.extf %e : bf16 to f32
    %1 = math.fma %total, %s, %c32 : f32
    %2 = math.fma %1, %r32, %e32 : f32
    fp8gemm.yield %2
  } -> !d
  return %0 : !d
}

!bs = tensor<2x256x128xf8E4M3FN>
!sbs = tensor<2x2x1xf32>

func.func @gated_to_fp8(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs,
                        %ends: tensor<2xi32> {data.values = [3, 10]}, %alpha: tensor<2xf32>,
                        %bias: tensor<2x128xf32>, %h: !a, %sh: !sa) -> (!a, !sa)
    attributes {data.size = 12} {
  %0:2 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa)
      b(%b : !bs) scales<128x128>(%sb : !sbs) groups<offsets>(%ends : tensor<2xi32>)
      ins(scalar %alpha : tensor<2xf32>, column %bias : tensor<2x128xf32>)
      outs(%h : !a) scales(%sh : !sa) {gated, zero_padding} epilogue {
  ^bb0(%gate: f32, %up: f32, %s: f32, %c: f32):
    %1 = math.fma %gate, %s, %c : f32
    %2 = arith.mulf %1, %up : f32
    fp8gemm.yield %2
  } -> !a, !sa
  return %0#0, %0#1 : !a, !sa
}

!as = tensor<2x?x128xf8E4M3FN>
!sas = tensor<2x?x1xf32>
!hs = tensor<2x?x256xf8E5M2>
!shs = tensor<2x?x2xf32>

func.func @masked_to_fp8(%a: !as, %sa: !sas, %b: !bs, %sb: !sbs,
                         %counts: tensor<2xi32> {data.values = [3, 7]}, %rows: tensor<2x?xf32>,
                         %h: !hs, %sh: !shs) -> (!hs, !shs) attributes {data.size = 8} {
  %0:2 = fp8gemm.grouped_matmul a(%a : !as) scales<1x128>(%sa : !sas)
      b(%b : !bs) scales<128x128>(%sb : !sbs) groups<masked>(%counts : tensor<2xi32>)
      ins(row %rows : tensor<2x?xf32>) outs(%h : !hs) scales(%sh : !shs) {power_of_two} epilogue {
  ^bb0(%total: f32, %r: f32):
    %1 = arith.mulf %total, %r : f32
    fp8gemm.yield %1
  } -> !hs, !shs
  return %0#0, %0#1 : !hs, !shs
}
