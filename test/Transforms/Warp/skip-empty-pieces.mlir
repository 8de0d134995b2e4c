// RUN: fp8-opt %s --split-input-file --fp8gemm-skip-empty-pieces | FileCheck %s
// RUN: fp8-opt %s --split-input-file --fp8gemm-skip-empty-pieces -o /dev/null \
// RUN:   --remarks-filter-missed=skip-empty-pieces 2>&1 | FileCheck %s --check-prefix=MISSED

!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @first_piece_is_always_live
// CHECK: %[[SECOND:.*]] = arith.addi %row, %c64
// CHECK: %[[LIVE:.*]] = arith.cmpi slt, %[[SECOND]], %row_end
// CHECK: scf.if %[[LIVE]]
// CHECK-COUNT-2: fp8gemm.mma.start
// CHECK-COUNT-2: fp8gemm.store
// CHECK: } else {
// CHECK-NEXT: fp8gemm.ring.wait
// CHECK-NEXT: fp8gemm.mma.start
// CHECK-NEXT: fp8gemm.mma.wait
// CHECK-NEXT: fp8gemm.ring.release
// CHECK-NEXT: fp8gemm.store {{.*}}[%row, %column]
// CHECK-NEXT: }
// DOCS(skip-empty-pieces): scf|cmpi|mma.start|store
func.func @first_piece_is_always_live(%d: !floats, %g: memref<?xi32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%g : memref<?xi32>) count %n {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <2 x [!tile]>
        %upper_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %upper = fp8gemm.mma.wait %upper_start : <!piece>
        %lower_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %lower = fp8gemm.mma.wait %lower_start : <!piece>
        fp8gemm.ring.release %slot
        %second = arith.addi %row, %c64 : i32
        fp8gemm.store %upper to %d[%row, %column] until %row_end : !piece, !floats
        fp8gemm.store %lower to %d[%second, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// The last version only keeps the ring turning.
// CHECK-LABEL: @no_piece_may_be_live
// CHECK: } else {
// CHECK: scf.if
// CHECK: fp8gemm.store
// CHECK-NEXT: } else {
// CHECK-NEXT: fp8gemm.ring.wait
// CHECK-NEXT: fp8gemm.ring.release
// CHECK-NEXT: }
func.func @no_piece_may_be_live(%d: !floats, %g: memref<?xi32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%g : memref<?xi32>) count %n {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <2 x [!tile]>
        %upper_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %upper = fp8gemm.mma.wait %upper_start : <!piece>
        %lower_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %lower = fp8gemm.mma.wait %lower_start : <!piece>
        fp8gemm.ring.release %slot
        %first = arith.addi %row, %n : i32
        %second = arith.addi %row, %c64 : i32
        fp8gemm.store %upper to %d[%first, %column] until %row_end : !piece, !floats
        fp8gemm.store %lower to %d[%second, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// These stores are meant to pass the end of the group.
// CHECK-LABEL: @unclipped
// CHECK-NOT: scf.if
// CHECK: return
func.func @unclipped(%d: !floats, %g: memref<?xi32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%g : memref<?xi32>) count %n {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <2 x [!tile]>
        %upper_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %upper = fp8gemm.mma.wait %upper_start : <!piece>
        %lower_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %lower = fp8gemm.mma.wait %lower_start : <!piece>
        fp8gemm.ring.release %slot
        %second = arith.addi %row, %c64 : i32
        fp8gemm.store %upper to %d[%row, %column] : !piece, !floats
        fp8gemm.store %lower to %d[%second, %column] : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @turned_off
// CHECK-NOT: scf.if
// CHECK: return
func.func @turned_off(%d: !floats, %g: memref<?xi32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, skip_empty = false> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%g : memref<?xi32>) count %n {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <2 x [!tile]>
        %upper_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %upper = fp8gemm.mma.wait %upper_start : <!piece>
        %lower_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %lower = fp8gemm.mma.wait %lower_start : <!piece>
        fp8gemm.ring.release %slot
        %second = arith.addi %row, %c64 : i32
        fp8gemm.store %upper to %d[%row, %column] until %row_end : !piece, !floats
        fp8gemm.store %lower to %d[%second, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!tall = !fp8gemm.buffer<128x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// Rows of A that no piece reads are not loaded.
// CHECK-LABEL: @loader
// CHECK: fp8gemm.copy_in %arg3[%row, %k_begin] until %row_end to
// CHECK: fp8gemm.copy_in %arg3[%column, %k_begin] to
func.func @loader(%d: !floats, %g: memref<?xi32>, %n: i32, %a: !a) {
  %c64 = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    %tall = fp8gemm.ring : <2 x [!tall, !tall]>
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%g : memref<?xi32>) count %n {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %to:2 = fp8gemm.ring.acquire %tall : <2 x [!tall, !tall]>
        fp8gemm.copy_in %a[%row, %k_begin] to %to#0 of %slot : !a, !tall
        fp8gemm.copy_in %a[%column, %k_begin] to %to#1 of %slot : !a, !tall
        fp8gemm.ring.commit %slot
      }
    }
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%g : memref<?xi32>) count %n {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <2 x [!tile]>
        %upper_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %upper = fp8gemm.mma.wait %upper_start : <!piece>
        %lower_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %lower = fp8gemm.mma.wait %lower_start : <!piece>
        fp8gemm.ring.release %slot
        %second = arith.addi %row, %c64 : i32
        fp8gemm.store %upper to %d[%row, %column] until %row_end : !piece, !floats
        fp8gemm.store %lower to %d[%second, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @dense
// CHECK-NOT: scf.if
// CHECK: return
func.func @dense(%d: !floats, %g: memref<?xi32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <2 x [!tile]>
        %upper_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %upper = fp8gemm.mma.wait %upper_start : <!piece>
        %lower_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %lower = fp8gemm.mma.wait %lower_start : <!piece>
        fp8gemm.ring.release %slot
        %second = arith.addi %row, %c64 : i32
        fp8gemm.store %upper to %d[%row, %column] until %row_end : !piece, !floats
        fp8gemm.store %lower to %d[%second, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// The order of the sum's terms makes no difference.
// CHECK-LABEL: @commuted_add
// CHECK: %[[LIVE:.*]] = arith.cmpi slt, %{{.*}}, %row_end
// CHECK: scf.if %[[LIVE]]
// CHECK-COUNT-2: fp8gemm.mma.start
// CHECK: } else {
// CHECK: fp8gemm.mma.start
// CHECK-NOT: fp8gemm.mma.start
func.func @commuted_add(%d: !floats, %g: memref<?xi32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%g : memref<?xi32>) count %n {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <2 x [!tile]>
        %upper_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %upper = fp8gemm.mma.wait %upper_start : <!piece>
        %lower_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %lower = fp8gemm.mma.wait %lower_start : <!piece>
        fp8gemm.ring.release %slot
        %second = arith.addi %c64, %row : i32
        fp8gemm.store %upper to %d[%row, %column] until %row_end : !piece, !floats
        fp8gemm.store %lower to %d[%second, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @unknown_row
// CHECK-NOT: scf.if
// MISSED: its row is not the tile's plus values from outside the loop
func.func @unknown_row(%d: !floats, %g: memref<?xi32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      fp8gemm.for_each_tile (%n, %n, %n) groups<offsets>(%g : memref<?xi32>) count %n {
      ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
        %slot, %tile = fp8gemm.ring.wait %ring : <2 x [!tile]>
        %upper_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %upper = fp8gemm.mma.wait %upper_start : <!piece>
        %lower_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %lower = fp8gemm.mma.wait %lower_start : <!piece>
        fp8gemm.ring.release %slot
        %second = arith.addi %row, %column : i32
        fp8gemm.store %upper to %d[%row, %column] until %row_end : !piece, !floats
        fp8gemm.store %lower to %d[%second, %column] until %row_end : !piece, !floats
      }
    }
  }
  return
}
