// The largest tiles of each scaling and each way of storing fit their registers.

// REQUIRES: ptxas
// RUN: rm -rf %t && split-file %s %t
// RUN: cat %t/blockwise | %assembles_cleanly
// RUN: cat %t/scales-across-blocks | %assembles_cleanly
// RUN: cat %t/per-row | %assembles_cleanly
// RUN: cat %t/fast-accum | %assembles_cleanly
// RUN: cat %t/from-registers | %assembles_cleanly
// RUN: cat %t/accumulate-bf16 | %assembles_cleanly
// RUN: cat %t/split | %assembles_cleanly
// RUN: cat %t/swapped | %assembles_cleanly

//--- blockwise
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x56xf32>
!b = tensor<4096x7168xf8E4M3FN>
!sb = tensor<32x56xf32>
!d = tensor<?x4096xbf16>
func.func @blockwise(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 256, stages = 3, consumers = 2, cluster_m = 2, unroll = 2, store_stages = 2>} -> !d
  return %0 : !d
}

//--- scales-across-blocks
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x56xf32>
!b = tensor<4096x7168xf8E4M3FN>
!sb = tensor<32x56xf32>
!d = tensor<?x4096xbf16>
func.func @scales_across_blocks(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 192, stages = 4, consumers = 2, store_stages = 1>} -> !d
  return %0 : !d
}

//--- per-row
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x1xf32>
!b = tensor<4096x7168xf8E4M3FN>
!sb = tensor<4096x1xf32>
!d = tensor<?x4096xf16>
func.func @per_row(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x?>(%sa : !sa) b(%b : !b) scales<1x?>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 256, stages = 3, consumers = 2, store_stages = 1>} -> !d
  return %0 : !d
}

//--- fast-accum
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<1x1xf32>
!b = tensor<4096x7168xf8E4M3FN>
!sb = tensor<1x1xf32>
!d = tensor<?x4096xbf16>
func.func @fast_accum(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<?x?>(%sa : !sa) b(%b : !b) scales<?x?>(%sb : !sb)
      outs(%d : !d)
      {fast_accum, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 256, stages = 3, consumers = 2, store_stages = 1>} -> !d
  return %0 : !d
}

//--- from-registers
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x56xf32>
!b = tensor<4096x7168xf8E4M3FN>
!sb = tensor<32x56xf32>
!d = tensor<?x4096xbf16>
func.func @from_registers(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {unaligned_output, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 4, consumers = 2>} -> !d
  return %0 : !d
}

//--- accumulate-bf16
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x56xf32>
!b = tensor<4096x7168xf8E4M3FN>
!sb = tensor<32x56xf32>
!d = tensor<?x4096xbf16>
func.func @accumulate_bf16(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {accumulate, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 4, consumers = 2, store_stages = 1>} -> !d
  return %0 : !d
}

//--- split
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x56xf32>
!b = tensor<4096x7168xf8E4M3FN>
!sb = tensor<32x56xf32>
!d = tensor<?x4096xbf16>
func.func @split(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 4, consumers = 2, split_k = 2, store_stages = 1>} -> !d
  return %0 : !d
}

//--- swapped
!a = tensor<?x7168xf8E4M3FN>
!sa = tensor<?x56xf32>
!b = tensor<4096x7168xf8E4M3FN>
!sb = tensor<32x56xf32>
!d = tensor<?x4096xbf16>
func.func @swapped(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 16, tile_n = 64, stages = 4, swap = true, split_k = 4, ctas_per_sm = 3>} -> !d
  return %0 : !d
}
