// RUN: fp8-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a scale block has two sizes, as in <1x128>}}
#bad = #fp8gemm.scaling<128>

// -----

// expected-error @+1 {{the scale block must have 1, 32, 64 or 128 rows and 32, 64 or 128 columns, or be <1x?> (per row)}}
#bad = #fp8gemm.scaling<1x16>

// -----

// expected-error @+1 {{the scale block must have}}
#bad = #fp8gemm.scaling<128x?>

// -----

// expected-error @+1 {{the scale block must have}}
#bad = #fp8gemm.scaling<?x128>

// -----

// expected-error @+1 {{only the offsets grouping takes an alignment}}
#bad = #fp8gemm.grouping<masked, alignment = 128>

// -----

// expected-error @+1 {{the alignment must be from 1 to 65536}}
#bad = #fp8gemm.grouping<offsets, alignment = 0>

// -----

// expected-error @+1 {{the alignment must be from 1 to 65536}}
#bad = #fp8gemm.grouping<offsets, alignment = 65537>

// -----

// expected-error @+1 {{tile_m must be from 64 to 256, not 320}}
#bad = #fp8gemm.schedule<tile_m = 320, tile_n = 64, stages = 2>

// -----

// expected-error @+1 {{tile_m must be a multiple of 64, not 96}}
#bad = #fp8gemm.schedule<tile_m = 96, tile_n = 64, stages = 2>

// -----

// expected-error @+1 {{tile_n must be from 8 to 256, not 0}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 0, stages = 2>

// -----

// expected-error @+1 {{tile_n must be a multiple of 8, not 100}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 100, stages = 2>

// -----

// expected-error @+1 {{stages must be from 2 to 32, not 1}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 1>

// -----

// expected-error @+1 {{consumers must be from 1 to 2, not 3}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, consumers = 3>

// -----

// expected-error @+1 {{cluster_m must be from 1 to 2, not 4}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, cluster_m = 4>

// -----

// expected-error @+1 {{cluster_n must be from 1 to 2, not 0}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, cluster_n = 0>

// -----

// expected-error @+1 {{band must be from 1 to 1024, not -1}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, band = -1>

// -----

// expected-error @+1 {{unroll must be from 1 to 16, not 17}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 17>

// -----

// expected-error @+1 {{store_stages must be from 0 to 8, not 9}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, store_stages = 9>

// -----

// expected-error @+1 {{a cluster extends along M or along N, not both}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2, cluster_n = 2>

// -----

// expected-error @+1 {{with cluster_m = 2 each CTA loads a part of B's tile, so tile_n must be a multiple of 16}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 24, stages = 2, cluster_m = 2>

// -----

// expected-error @+1 {{tile_m must be a multiple of 8, not 12}}
#bad = #fp8gemm.schedule<tile_m = 12, tile_n = 64, stages = 2, swap = true>

// -----

// expected-error @+1 {{tile_n must be a multiple of 64, not 96}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 96, stages = 2, swap = true>

// -----

// expected-error @+1 {{split_k must be from 1 to 8, not 9}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, split_k = 9>

// -----

// expected-error @+1 {{ctas_per_sm must be from 1 to 4, not 5}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, ctas_per_sm = 5>

// -----

// expected-error @+1 {{a cluster either splits K or shares an operand, not both}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, split_k = 2, cluster_n = 2>

// -----

// expected-error @+1 {{with cluster_n = 2 each CTA loads a part of A's tile, so tile_m must be a multiple of 16}}
#bad = #fp8gemm.schedule<tile_m = 8, tile_n = 64, stages = 2, swap = true, cluster_n = 2>

// -----

// expected-error @+1 {{missing required parameter: stages}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64>

// -----

// expected-error @+1 {{unknown struct parameter name: tile_k}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, tile_k = 64>

// -----

// expected-error @+1 {{dynamic needs clusters of one CTA}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, split_k = 2, dynamic = true>

// -----

// expected-error @+1 {{halve_tail needs skip_empty, no swap, and a tile_m that is a multiple of 128}}
#bad = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, halve_tail = true>
