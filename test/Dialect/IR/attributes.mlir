// RUN: fp8-opt %s | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | FileCheck %s

// CHECK-LABEL: @scalings
// CHECK-SAME: [#fp8gemm.scaling<1x128>, #fp8gemm.scaling<128x128>, #fp8gemm.scaling<1x?>, #fp8gemm.scaling<?x?>]
func.func private @scalings() attributes {values = [
  #fp8gemm.scaling<1x128>, #fp8gemm.scaling<128x128>, #fp8gemm.scaling<1x?>, #fp8gemm.scaling<?x?>]}

// CHECK-LABEL: @groupings
// CHECK-SAME: [#fp8gemm.grouping<contiguous>, #fp8gemm.grouping<masked>, #fp8gemm.grouping<k_grouped>,
// CHECK-SAME: #fp8gemm.grouping<offsets>, #fp8gemm.grouping<offsets, alignment = 128>]
func.func private @groupings() attributes {values = [
  #fp8gemm.grouping<contiguous>, #fp8gemm.grouping<masked>, #fp8gemm.grouping<k_grouped>,
  #fp8gemm.grouping<offsets, alignment = 1>, #fp8gemm.grouping<offsets, alignment = 128>]}

// CHECK-LABEL: @defaults_are_left_out
// CHECK-SAME: #fp8gemm.schedule<tile_m = 64, tile_n = 8, stages = 2>
func.func private @defaults_are_left_out() attributes {value = #fp8gemm.schedule<
  tile_m = 64, tile_n = 8, stages = 2, consumers = 1, cluster_m = 1, cluster_n = 1, band = 1,
  unroll = 1, store_stages = 0>}

// CHECK-LABEL: @fields_in_any_order
// CHECK-SAME: <tile_m = 256, tile_n = 256, stages = 32, consumers = 2, cluster_n = 2, band = 1024, unroll = 16, store_stages = 8>
func.func private @fields_in_any_order() attributes {value = #fp8gemm.schedule<
  store_stages = 8, unroll = 16, band = 1024, cluster_n = 2, consumers = 2, stages = 32,
  tile_n = 256, tile_m = 256>}

// CHECK-LABEL: @few_tokens
// CHECK-SAME: <tile_m = 8, tile_n = 64, stages = 2, swap = true, split_k = 8, ctas_per_sm = 4, stream_b = true, skip_empty = false>
func.func private @few_tokens() attributes {value = #fp8gemm.schedule<
  tile_m = 8, tile_n = 64, stages = 2, swap = true, split_k = 8, ctas_per_sm = 4, stream_b = true,
  skip_empty = false>}

// CHECK-LABEL: @uneven_tiles
// CHECK-SAME: <tile_m = 128, tile_n = 64, stages = 2, dynamic = true, halve_tail = true>
func.func private @uneven_tiles() attributes {value = #fp8gemm.schedule<
  tile_m = 128, tile_n = 64, stages = 2, dynamic = true, halve_tail = true>}
