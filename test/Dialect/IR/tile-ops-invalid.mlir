// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @outside_a_launch(%d: memref<?x?xbf16>, %i: i32) {
  // expected-error @+1 {{must be inside a fp8gemm.launch}}
  %0 = fp8gemm.load %d[%i, %i] : memref<?x?xbf16> -> vector<64x64xbf16>
  return
}

// -----

func.func @nested_tile_loops(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{expects parent op to be one of 'fp8gemm.launch, fp8gemm.role'}}
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%0: i32, %1: i32, %2: i32, %3: i32, %4: i32, %5: i32):
      }
    }
  }
  return
}

// -----

func.func @body_arguments(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a body with 6 arguments of type i32}}
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%row: i32, %column: i32):
    }
  }
  return
}

// -----

func.func @grouping_alone(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{takes a grouping, its metadata and a count together}}
    "fp8gemm.for_each_tile"(%n, %n, %n) <{grouping = #fp8gemm.grouping<masked>,
        operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>}> ({
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
    }) : (i32, i32, i32) -> ()
  }
  return
}

// -----

func.func @size_from_the_device(%m: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %n = arith.addi %m, %m : i32
    // expected-error @+1 {{needs its operands from the host, which sizes the grid by them}}
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
    }
  }
  return
}

// -----

func.func @dense_padding(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{has padding only when rows are grouped}}
    fp8gemm.for_each_tile (%n, %n, %n) padding {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
    }
  }
  return
}

// -----

func.func @cluster_across_groups(%n: i32, %g: memref<?xi32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> {
    // expected-error @+1 {{cluster_m must be 1 when rows are grouped, since neighbouring tiles may belong to different groups}}
    fp8gemm.for_each_tile (%n, %n, %n) groups<masked>(%g : memref<?xi32>) count %n {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
    }
  }
  return
}

// -----

func.func @tile_across_groups(%n: i32, %g: memref<?xi32>) {
  fp8gemm.launch <tile_m = 192, tile_n = 64, stages = 2> {
    // expected-error @+1 {{tile_m must divide 128, the alignment of contiguous groups}}
    fp8gemm.for_each_tile (%n, %n, %n) groups<contiguous>(%g : memref<?xi32>) count %n {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
    }
  }
  return
}

// -----

func.func @memref_from_the_device(%i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %d = memref.alloca() : memref<64x64xbf16>
    // expected-error @+1 {{must access a memref from outside the launch}}
    %0 = fp8gemm.load %d[%i, %i] : memref<64x64xbf16> -> vector<64x64xbf16>
  }
  return
}

// -----

func.func @indices(%d: memref<?x?xbf16>, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs 2 indices, not 1}}
    %0 = fp8gemm.load %d[%i] : memref<?x?xbf16> -> vector<64x64xbf16>
  }
  return
}

// -----

func.func @converting_load(%d: memref<?x?xbf16>, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{cannot convert between 'f32' and the memref's 'bf16'}}
    %0 = fp8gemm.load %d[%i, %i] : memref<?x?xbf16> -> vector<64x64xf32>
  }
  return
}

// -----

func.func @transposed_operand(%a: memref<?x?xf8E5M2>, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{cannot transpose FP8, which the tensor core takes along K only}}
    %0 = fp8gemm.load transposed %a[%i, %i] : memref<?x?xf8E5M2> -> vector<64x128xf8E5M2>
  }
  return
}

// -----

func.func @too_many_scales(%s: memref<?x?xf32>, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{reads at most 256 scales}}
    %0 = fp8gemm.load_scales <1x128> %s[%i, %i] step 1 : memref<?x?xf32> -> vector<257xf32>
  }
  return
}

// -----

!a = vector<64x64xf8E4M3FN>
func.func @depth(%a: !a) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{multiplies 128 of K at a time}}
    %0 = fp8gemm.dot %a, %a : !a, !a -> vector<64x64xf32>
  }
  return
}

// -----

!a = vector<64x128xf8E4M3FN>
func.func @product_shape(%a: !a) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{gives a product of 64x64}}
    %0 = fp8gemm.dot %a, %a : !a, !a -> vector<64x128xf32>
  }
  return
}

// -----

!a = vector<64x128xf8E4M3FN>
func.func @uneven_lhs_scales(%a: !a, %s: vector<3xf32>, %total: vector<64x64xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{cannot cover 64 rows or columns with 3 scales, each for as many}}
    %0 = fp8gemm.scaled_dot lhs(%a : !a scales %s : vector<3xf32>) rhs(%a : !a)
        total(%total : vector<64x64xf32>)
  }
  return
}

// -----

!a = vector<64x128xf8E4M3FN>
func.func @uneven_rhs_scales(%a: !a, %s: vector<3xf32>, %total: vector<64x64xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{cannot cover 64 rows or columns with 3 scales, each for as many}}
    %0 = fp8gemm.scaled_dot lhs(%a : !a) rhs(%a : !a scales %s : vector<3xf32>)
        total(%total : vector<64x64xf32>)
  }
  return
}

// -----

func.func @uneven_spread(%s: vector<3xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{cannot cover 64 rows or columns with 3 scales, each for as many}}
    %0 = fp8gemm.spread %s over rows : vector<3xf32> -> vector<64x192xf32>
  }
  return
}

// -----

func.func @narrow_sum(%d: memref<?x?xbf16>, %i: i32, %tile: vector<64x64xbf16>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{adds only f32, since a narrower sum would be rounded twice}}
    fp8gemm.store %tile add to %d[%i, %i] : vector<64x64xbf16>, memref<?x?xbf16>
  }
  return
}

// -----

func.func @converting_store(%d: memref<?x?xbf16>, %i: i32, %tile: vector<64x64xf16>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{cannot convert between 'f16' and the memref's 'bf16'}}
    fp8gemm.store %tile to %d[%i, %i] : vector<64x64xf16>, memref<?x?xbf16>
  }
  return
}

// -----

func.func @scaling_of_a_list(%s: memref<?xf32>, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{takes a scaling only for a matrix}}
    %0 = fp8gemm.load_scales <1x128> %s[%i] step 1 : memref<?xf32> -> vector<64xf32>
  }
  return
}

// -----

func.func @adds_scales(%s: memref<?x?xf32>, %i: i32, %tile: vector<64x128xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{stores scales only as f32, and cannot add them}}
    fp8gemm.store scales %tile add to %s[%i, %i] : vector<64x128xf32>, memref<?x?xf32>
  }
  return
}

// -----

func.func @batch_with_metadata(%n: i32, %g: memref<3xi32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{takes no metadata when it is batched}}
    fp8gemm.for_each_tile (%n, %n, %n) groups<batched>(%g : memref<3xi32>) count %n {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
func.func @count_from_the_device(%a: !a, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %count = arith.addi %n, %n : i32
    // expected-error @+1 {{needs its source and its count from outside the launch}}
    %own = fp8gemm.group_matrix %a[%n of %count] from %n to %n : !a
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
func.func @store_to_a_view(%a: !a, %n: i32, %tile: vector<64x64xf8E4M3FN>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{can be read only by a 'copy_in', or a 'load' as a or b}}
    %own = fp8gemm.group_matrix %a[%n of %n] from %n to %n : !a
    fp8gemm.store %tile to %own[%n, %n] : vector<64x64xf8E4M3FN>, !a
  }
  return
}
