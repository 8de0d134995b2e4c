// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-share-maxima | FileCheck %s

// Both consumers use one ring.
// CHECK-LABEL: @over_rows
// CHECK: %[[RING:.*]] = fp8gemm.ring : <2 x [<16x2x4xf32>]>
// CHECK: fp8gemm.ring.acquire %[[RING]]
// CHECK-NEXT: fp8gemm.write_max %arg2 to %{{.*}}[%replica]
// CHECK-NEXT: fp8gemm.ring.commit
// CHECK-NEXT: fp8gemm.ring.wait %[[RING]]
// CHECK-NEXT: %[[LARGEST:.*]] = fp8gemm.read_max
// CHECK-NEXT: fp8gemm.ring.release
// CHECK-NEXT: fp8gemm.store transposed scales %[[LARGEST]]
// DOCS(share-maxima): ring|max|store
func.func @over_rows(%d: memref<?x?xf32>, %n: i32, %piece: vector<64x16xf32>) {
  fp8gemm.launch <tile_m = 16, tile_n = 128, stages = 2, consumers = 2, swap = true> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %largest = fp8gemm.block_max %piece over rows : vector<64x16xf32>
      fp8gemm.store transposed scales %largest to %d[%n, %n] : vector<64x16xf32>, memref<?x?xf32>
    }
  }
  return
}

// -----

// Shuffles will do for these.
// CHECK-LABEL: @over_columns
// CHECK-NOT: fp8gemm.ring
// CHECK: fp8gemm.block_max
func.func @over_columns(%piece: vector<64x128xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 128, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %largest = fp8gemm.block_max %piece over columns : vector<64x128xf32>
    }
  }
  return
}

// -----

func.func @one_consumer(%piece: vector<64x16xf32>) {
  fp8gemm.launch <tile_m = 16, tile_n = 128, stages = 2, swap = true> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{over rows needs a tile of 128 rows, and consumers = 2}}
      %largest = fp8gemm.block_max %piece over rows : vector<64x16xf32>
    }
  }
  return
}
