// The largest tiles of each grouping fit their registers.

// REQUIRES: ptxas
// RUN: rm -rf %t && split-file %s %t
// RUN: cat %t/contiguous | %assembles_cleanly
// RUN: cat %t/masked | %assembles_cleanly
// RUN: cat %t/offsets | %assembles_cleanly
// RUN: cat %t/k-grouped | %assembles_cleanly

//--- contiguous
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x56xf32>
!b = tensor<4x4096x7168xf8E4M3FN>
!sb = tensor<4x32x56xf32>
!g = tensor<?xi32>
!d = tensor<?x4096xbf16>
func.func @contiguous(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) -> !d {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<contiguous>(%g : !g) outs(%d : !d)
      {zero_padding, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 256, stages = 3, consumers = 2, cluster_n = 2, store_stages = 1>} -> !d
  return %0 : !d
}

//--- masked
!a = tensor<4x?x7168xf8E4M3FN>
!sa = tensor<4x?x56xf32>
!b = tensor<4x4096x7168xf8E4M3FN>
!sb = tensor<4x32x56xf32>
!g = tensor<4xi32>
!d = tensor<4x?x4096xbf16>
func.func @masked(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) -> !d {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<masked>(%g : !g) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 192, stages = 4, consumers = 2, store_stages = 1>} -> !d
  return %0 : !d
}

//--- offsets
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x56xf32>
!b = tensor<4x4096x7168xf8E4M3FN>
!sb = tensor<4x32x56xf32>
!g = tensor<4xi32>
!d = tensor<?x4096xbf16>
func.func @offsets(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) -> !d {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<offsets>(%g : !g) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 256, stages = 3, consumers = 2, store_stages = 1>} -> !d
  return %0 : !d
}

//--- k-grouped
!a = tensor<4096x?xf8E4M3FN>
!sa = tensor<4096x?xf32>
!b = tensor<7168x?xf8E4M3FN>
!sb = tensor<7168x?xf32>
!g = tensor<4xi32>
!d = tensor<4x4096x7168xf32>
func.func @k_grouped(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) -> !d {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<1x128>(%sb : !sb)
      groups<k_grouped>(%g : !g) outs(%d : !d)
      {accumulate, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 4, consumers = 2, cluster_m = 2, store_stages = 1>} -> !d
  return %0 : !d
}
