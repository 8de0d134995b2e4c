// BF16 activations to FP8, with the 1x128 scales that dense.mlir takes.
func.func @quantize(%x: tensor<?x1024xbf16>, %data: tensor<?x1024xf8E4M3FN>,
                    %scales: tensor<?x8xf32>) -> (tensor<?x1024xf8E4M3FN>, tensor<?x8xf32>) {
  %result:2 = fp8gemm.quantize x(%x : tensor<?x1024xbf16>)
      outs(%data : tensor<?x1024xf8E4M3FN>) scales<1x128>(%scales : tensor<?x8xf32>)
      -> tensor<?x1024xf8E4M3FN>, tensor<?x8xf32>
  return %result#0, %result#1 : tensor<?x1024xf8E4M3FN>, tensor<?x8xf32>
}
