// For 4-bit weights and narrow scale blocks, the fallback under mlir-runner gives the same bits as
// the kernels on the emulator. K ends within a block of 128.

// RUN: %compare %s fp8gemm-to-linalg ""

!a = tensor<5x160xf8E4M3FN>
!words = tensor<24x20xi32>
!d = tensor<5x24xf32>
!e8m0 = tensor<24x5xf8E8M0FNU>

func.func @mxfp4(%a: !a, %sa: tensor<5x2xf32>, %data: !words {data.any = 1}, %scales: !e8m0, %d: !d)
    -> (!words, tensor<24x2xi32>, !d) {
  %b0 = tensor.empty() : !words
  %sb0 = tensor.empty() : tensor<24x2xi32>
  %b, %sb = fp8gemm.pack_weights<mxfp4> data(%data : !words) scales(%scales : !e8m0)
      outs(%b0 : !words) scales(%sb0 : tensor<24x2xi32>) -> !words, tensor<24x2xi32>
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : tensor<5x2xf32>)
      b(%b : !words) packed<mxfp4> scales<1x128>(%sb : tensor<24x2xi32>) outs(%d : !d) -> !d
  return %b, %sb, %0 : !words, tensor<24x2xi32>, !d
}

!bf16 = tensor<24x5xbf16>

func.func @int4(%a: !a, %sa: tensor<5x1xf32>, %data: !words {data.any = 1}, %scales: !bf16, %d: !d)
    -> (!words, !d) {
  %b0 = tensor.empty() : !words
  %sb0 = tensor.empty() : !bf16
  %b, %sb = fp8gemm.pack_weights<int4> data(%data : !words) scales(%scales : !bf16)
      outs(%b0 : !words) scales(%sb0 : !bf16) -> !words, !bf16
  %0 = fp8gemm.matmul a(%a : !a) scales<1x?>(%sa : tensor<5x1xf32>)
      b(%b : !words) packed<int4> scales<1x32>(%sb : !bf16) outs(%d : !d) -> !d
  return %b, %0 : !words, !d
}

func.func @narrow(%a: !a, %sa: tensor<5x3xf32>, %b: tensor<72x160xf8E5M2>,
                  %sb: tensor<3x5xf8E8M0FNU>, %d: tensor<5x72xf32>) -> tensor<5x72xf32> {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x64>(%sa : tensor<5x3xf32>)
      b(%b : tensor<72x160xf8E5M2>) scales<32x32>(%sb : tensor<3x5xf8E8M0FNU>)
      outs(%d : tensor<5x72xf32>) -> tensor<5x72xf32>
  return %0 : tensor<5x72xf32>
}

!x = tensor<5x160xf32>

func.func @exponents(%x: !x {data.most = 1000}, %data: !a, %scales: tensor<5x5xf8E8M0FNU>)
    -> (!a, tensor<5x5xf8E8M0FNU>) {
  %0:2 = fp8gemm.quantize x(%x : !x) outs(%data : !a) scales<1x32>(%scales : tensor<5x5xf8E8M0FNU>)
      {power_of_two} -> !a, tensor<5x5xf8E8M0FNU>
  return %0#0, %0#1 : !a, tensor<5x5xf8E8M0FNU>
}

func.func @saturates(%x: !x {data.most = 2000}, %data: !a, %scales: tensor<5x1xf32>) -> !a {
  %0 = fp8gemm.quantize x(%x : !x) outs(%data : !a) scales<1x?>(%scales : tensor<5x1xf32>)
      {given_scales} -> !a
  return %0 : !a
}
