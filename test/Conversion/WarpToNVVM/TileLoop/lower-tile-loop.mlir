// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-tile-loop --canonicalize \
// RUN:   --allow-unregistered-dialect | FileCheck %s

// The grid is the tiles or the SMs, whichever are fewer. Each CTA strides over the tiles.
// CHECK-LABEL: @dense
// CHECK: fp8gemm.sm_count
// CHECK: arith.minsi
// CHECK: fp8gemm.launch {{.*}} grid %
// CHECK-DAG: %[[CTA:.*]] = nvvm.read.ptx.sreg.ctaid.x
// CHECK-DAG: %[[CTAS:.*]] = nvvm.read.ptx.sreg.nctaid.x
// CHECK: scf.for %{{.*}} = %[[CTA]] to %{{.*}} step %[[CTAS]]
// CHECK-DAG: %[[ROW:.*]] = arith.muli %{{.*}}, %c128_i32
// CHECK-DAG: %[[COLUMN:.*]] = arith.muli %{{.*}}, %c48_i32
// CHECK: "test.tile"(%c0_i32, %[[ROW]], %[[COLUMN]], %arg0, %c0_i32, %arg2)
// DOCS(lower-tile-loop --canonicalize): launch|for_each|sreg|scf.for|ui %arg|test
func.func @dense(%m: i32, %n: i32, %k: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 48, stages = 2> {
    fp8gemm.for_each_tile (%m, %n, %k) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      "test.tile"(%group, %row, %column, %row_end, %k_begin, %k_end)
          : (i32, i32, i32, i32, i32, i32) -> ()
    }
  }
  return
}

// -----

// The grid is whole clusters, whose CTAs take neighbouring rows.
// CHECK-LABEL: @cluster
// CHECK: %[[GRID:.*]] = arith.muli %{{.*}}, %c2_i32
// CHECK-NEXT: fp8gemm.launch {{.*}} grid %[[GRID]]
// CHECK: %[[RANK:.*]] = arith.remui %{{.*}}, %c2_i32
// CHECK: %[[TILE_ROW:.*]] = arith.addi %{{.*}}, %[[RANK]]
// CHECK: %[[ROW:.*]] = arith.muli %[[TILE_ROW]], %c64_i32
// CHECK: "test.tile"(%c0_i32, %[[ROW]],
func.func @cluster(%m: i32, %n: i32, %k: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> {
    fp8gemm.for_each_tile (%m, %n, %k) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      "test.tile"(%group, %row, %column, %row_end, %k_begin, %k_end)
          : (i32, i32, i32, i32, i32, i32) -> ()
    }
  }
  return
}

// -----

// CHECK-LABEL: @several_ctas_per_sm
// CHECK: %[[SMS:.*]] = fp8gemm.sm_count
// CHECK: %[[WIDE:.*]] = arith.extsi %[[SMS]]
// CHECK: arith.muli %[[WIDE]], %c3_i64
func.func @several_ctas_per_sm(%m: i32, %n: i32, %k: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, ctas_per_sm = 3> {
    fp8gemm.for_each_tile (%m, %n, %k) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      "test.tile"(%group, %row, %column, %row_end, %k_begin, %k_end)
          : (i32, i32, i32, i32, i32, i32) -> ()
    }
  }
  return
}

// -----

// The last band may be shorter.
// CHECK-LABEL: @band
// CHECK: scf.for
// CHECK: %[[HEIGHT:.*]] = arith.minsi %{{.*}}, %c8_i32
// CHECK: scf.if
// CHECK: arith.shrui
// CHECK: else
// CHECK: arith.divui %{{.*}}, %[[HEIGHT]]
func.func @band(%m: i32, %n: i32, %k: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, band = 8> {
    fp8gemm.for_each_tile (%m, %n, %k) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      "test.tile"(%group, %row, %column, %row_end, %k_begin, %k_end)
          : (i32, i32, i32, i32, i32, i32) -> ()
    }
  }
  return
}

// -----

// Each tile reads its group, and is left out if it has no live row.
// CHECK-LABEL: @contiguous
// CHECK: fp8gemm.address %arg3
// CHECK: scf.for
// CHECK: %[[ID:.*]] = llvm.load
// CHECK: nvvm.redux.sync
// CHECK: scf.if
// CHECK-NEXT: "test.tile"(%[[ID]],
func.func @contiguous(%m: i32, %n: i32, %k: i32, %g: memref<?xi32>, %count: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%m, %n, %k) groups<contiguous>(%g : memref<?xi32>) count %count {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      "test.tile"(%group, %row, %column, %row_end, %k_begin, %k_end)
          : (i32, i32, i32, i32, i32, i32) -> ()
    }
  }
  return
}

// -----

// A warp reads 32 groups at a time, and one vote finds the group of a tile.
// CHECK-LABEL: @offsets
// CHECK: scf.for %[[FIRST:[^ ]*]] = %c0_i32 to %arg4 step %c32_i32
// CHECK: llvm.load
// CHECK: scf.for
// CHECK-NOT: llvm.load
// CHECK: nvvm.vote.sync ballot
// CHECK: %[[OWNER:.*]] = llvm.intr.ctpop
// CHECK: %[[GROUP:.*]] = arith.addi %[[FIRST]], %[[OWNER]]
// CHECK: "test.tile"(%[[GROUP]], {{.*}}, %c0_i32, %arg2)
func.func @offsets(%m: i32, %n: i32, %k: i32, %g: memref<?xi32>, %count: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%m, %n, %k) groups<offsets>(%g : memref<?xi32>) count %count {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      "test.tile"(%group, %row, %column, %row_end, %k_begin, %k_end)
          : (i32, i32, i32, i32, i32, i32) -> ()
    }
  }
  return
}

// -----

// Every group has all rows, and its own range of K.
// CHECK-LABEL: @k_grouped
// CHECK: llvm.intr.ctpop
// CHECK: %[[BEGIN:.*]] = nvvm.shfl.sync idx
// CHECK: %[[END:.*]] = nvvm.shfl.sync idx
// CHECK: "test.tile"({{.*}}, %arg0, %[[BEGIN]], %[[END]])
func.func @k_grouped(%m: i32, %n: i32, %k: i32, %g: memref<?xi32>, %count: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%m, %n, %k) groups<k_grouped>(%g : memref<?xi32>) count %count {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      "test.tile"(%group, %row, %column, %row_end, %k_begin, %k_end)
          : (i32, i32, i32, i32, i32, i32) -> ()
    }
  }
  return
}

// -----

// The loader claims, tells the others, and leaves the counter zero.
// CHECK-LABEL: @dynamic
// CHECK: %[[COUNTER:.*]] = fp8gemm.counter
// CHECK: %[[RING:.*]] = fp8gemm.ring : <4 x [<1xi32>]>
// CHECK: fp8gemm.role tile_loader
// CHECK: scf.while
// CHECK: "test.tile"
// CHECK: llvm.atomicrmw add %[[COUNTER]]
// CHECK: fp8gemm.ring.acquire %[[RING]]
// CHECK-NEXT: fp8gemm.write_number
// CHECK: llvm.store %c0_i32, %[[COUNTER]]
// CHECK: fp8gemm.role consumer
// CHECK: scf.while
// CHECK: "test.tile"
// CHECK: fp8gemm.ring.wait %[[RING]]
// CHECK-NEXT: %[[NEXT:.*]] = fp8gemm.read_number
// CHECK: scf.yield %[[NEXT]]
// CHECK-NOT: llvm.store
func.func @dynamic(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, dynamic = true> {
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        "test.tile"(%row, %row_end) : (i32, i32) -> ()
      }
    }
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        "test.tile"(%row, %row_end) : (i32, i32) -> ()
      }
    }
  }
  return
}

// -----

// CHECK-LABEL: @halve_tail
// CHECK: scf.for
// CHECK: %[[ROWS:.*]] = arith.select %{{.*}}, %c128_i32, %c64_i32
// CHECK: %[[CUT:.*]] = arith.addi %[[ROW:.*]], %[[ROWS]]
// CHECK: %[[END:.*]] = arith.minsi %arg0, %[[CUT]]
// CHECK: scf.if
// CHECK-NEXT: "test.tile"(%[[ROW]], %[[END]])
func.func @halve_tail(%n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, halve_tail = true> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      "test.tile"(%row, %row_end) : (i32, i32) -> ()
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

// A grid is rounded up to whole clusters.
// CHECK-LABEL: @odd_grid
// CHECK: %[[GRID:.*]] = arith.maxsi %{{.*}}, %c8_i32
// CHECK-NEXT: fp8gemm.launch {{.*}} grid %[[GRID]]
func.func @odd_grid(%d: !d) {
  %n = arith.constant 64 : i32
  %grid = arith.constant 7 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2> grid %grid {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      fp8gemm.store %x to %d[%row, %column] : !tile, !d
    }
  }
  return
}
