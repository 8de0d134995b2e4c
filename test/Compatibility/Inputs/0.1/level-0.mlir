!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<3x64x256xf8E4M3FN>
!sb = tensor<3x1x2xf32>
!d = tensor<?x64xbf16>

func.func @stored(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ends: tensor<3xi32>,
                  %bias: tensor<3x64xf32>, %d: !d) -> !d {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<offsets>(%ends : tensor<3xi32>) ins(column %bias : tensor<3x64xf32>) outs(%d : !d)
      {accumulate, expected_m = 20, schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 16, stages = 2>}
      epilogue {
  ^bb0(%total: f32, %term: f32):
    %sum = arith.addf %total, %term : f32
    fp8gemm.yield %sum
  } -> !d
  return %0 : !d
}
