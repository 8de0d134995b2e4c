func.func @quantize(%x: tensor<?x512xbf16>, %data: tensor<?x512xf8E4M3FN>, %scales: tensor<?x4xf32>) -> tensor<?x512xf8E4M3FN> {
  %r = fp8gemm.quantize x(%x : tensor<?x512xbf16>) outs(%data : tensor<?x512xf8E4M3FN>)
      scales<1x128>(%scales : tensor<?x4xf32>) {given_scales} -> tensor<?x512xf8E4M3FN>
  return %r : tensor<?x512xf8E4M3FN>
}
