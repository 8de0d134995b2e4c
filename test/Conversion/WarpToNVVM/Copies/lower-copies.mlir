// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-copies --canonicalize --cse | FileCheck %s

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// Coordinates are innermost first.
// CHECK-LABEL: @load
// CHECK: %[[MAP:.*]] = fp8gemm.tensor_map %arg0 {{.*}}memref<64x128xf8E4M3FN, 3>, swizzle = swizzle_128b, l2promo = l2promo_256b
// CHECK: fp8gemm.launch
// CHECK: nvvm.elect.sync
// CHECK-DAG: %[[K:.*]] = arith.index_cast %arg2
// CHECK-DAG: %[[ROW:.*]] = arith.index_cast %arg1
// CHECK: nvgpu.tma.async.load %[[MAP]][%[[K]], %[[ROW]]], %arg4[%arg5] to
// DOCS(lower-copies --canonicalize --cse): copy_in|tensor_map|elect|scf.if|tma
func.func @load(%a: !a, %row: i32, %k: i32, %end: i32, %full: !barriers, %stage: index) {
  %c0 = arith.constant 0 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %buffer = fp8gemm.buffer_at %c0 : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in %a[%row, %k] to %buffer of %slot : !a, !tile
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// Each CTA loads half of the rows for both.
// CHECK-LABEL: @multicast
// CHECK: fp8gemm.tensor_map {{.*}}memref<32x128xf8E4M3FN, 3>
// CHECK: nvgpu.tma.async.load {{.*}} multicast_mask = %c3_i16
func.func @multicast(%a: !a, %row: i32, %k: i32, %end: i32, %full: !barriers, %stage: index) {
  %c0 = arith.constant 0 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_n = 2> {
    %buffer = fp8gemm.buffer_at %c0 : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in multicast %a[%row, %k] to %buffer of %slot : !a, !tile
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// CHECK-LABEL: @streaming
// CHECK: fp8gemm.tensor_map {{.*}}l2promo = l2promo_128b
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}} l2_cache_hint
func.func @streaming(%a: !a, %row: i32, %k: i32, %end: i32, %full: !barriers, %stage: index) {
  %c0 = arith.constant 0 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %buffer = fp8gemm.buffer_at %c0 : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in streaming %a[%row, %k] to %buffer of %slot : !a, !tile
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<128x128xf8E4M3FN, swizzle = 128>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// CHECK-LABEL: @stops_early
// CHECK: %[[WHOLE:.*]] = fp8gemm.tensor_map {{.*}}memref<128x128xf8E4M3FN, 3>
// CHECK: %[[PART:.*]] = fp8gemm.tensor_map {{.*}}memref<64x128xf8E4M3FN, 3>
// CHECK: %[[LAST:.*]] = arith.addi %arg1, %c64_i32
// CHECK: arith.cmpi slt, %[[LAST]], %arg3
// CHECK: nvgpu.tma.async.load %[[WHOLE]]
// CHECK: else
// CHECK: arith.cmpi slt, %arg1, %arg3
// CHECK: nvgpu.tma.async.load %[[PART]]
// CHECK-NOT: nvgpu.tma.async.load
func.func @stops_early(%a: !a, %row: i32, %k: i32, %end: i32, %full: !barriers, %stage: index) {
  %c0 = arith.constant 0 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %buffer = fp8gemm.buffer_at %c0 : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in %a[%row, %k] until %end to %buffer of %slot : !a, !tile
  }
  return
}

// -----

!floats = memref<?x?xf32>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
!scales = !fp8gemm.buffer<40xf32>

// 32 lanes copy 40 scales in two turns, and the warp outlives its copies.
// CHECK-LABEL: @scales
// CHECK: fp8gemm.address %arg0
// CHECK-NOT: scf.if
// CHECK: nvvm.cp.async.shared.global {{.*}}, 4
// CHECK: arith.cmpi slt, %{{.*}}, %c40_i32
// CHECK: scf.if
// CHECK: nvvm.cp.async.shared.global {{.*}}, 4
// CHECK: nvvm.cp.async.wait.group 0
func.func @scales(%s: !floats, %n: i32, %barriers: !barriers, %index: index) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role scale_loader x 1 {
    ^bb0(%replica: i32):
      %scales = fp8gemm.buffer_at %n : !scales
      %slot = fp8gemm.slot_at %barriers[%index] : !barriers
      fp8gemm.copy_scales <1x128> %s[%n, %n] step 1 to %scales of %slot : !floats, !scales
    }
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      nvvm.barrier0
    }
  }
  return
}

// -----

!floats = memref<?x?xf32>
!out = !fp8gemm.buffer<64x64xf32, swizzle = 128>

// One store for each panel of 128 bytes.
// CHECK-LABEL: @store
// CHECK: fp8gemm.tensor_map written %arg0 {{.*}}memref<64x32xf32, 3>
// CHECK: nvvm.fence.proxy
// CHECK-COUNT-2: nvgpu.tma.async.store
// CHECK-NEXT: nvvm.cp.async.bulk.commit.group
// CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0 {read}
func.func @store(%d: !floats, %row: i32, %column: i32, %end: i32) {
  %c0 = arith.constant 0 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %buffer = fp8gemm.buffer_at %c0 : !out
    fp8gemm.copy_out %buffer to %d[%row, %column] : !out, !floats
  }
  return
}

// -----

!floats = memref<?x?xf32>
!out = !fp8gemm.buffer<64x64xf32, swizzle = 128>

// CHECK-LABEL: @add
// CHECK-COUNT-2: nvvm.cp.async.bulk.tensor.reduce {{.*}}add
func.func @add(%d: !floats, %row: i32, %column: i32, %end: i32) {
  %c0 = arith.constant 0 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %buffer = fp8gemm.buffer_at %c0 : !out
    fp8gemm.copy_out %buffer add to %d[%row, %column] : !out, !floats
  }
  return
}

// -----

!floats = memref<?x?xf32>
!out = !fp8gemm.buffer<64x64xf32, swizzle = 128>

// The rows get two dimensions of one stride, so that TMA can clip at a group's end.
// CHECK-LABEL: @clipped
// CHECK: %[[OFFSET:.*]] = arith.muli %[[STRIDE:.*]], %c-64_i64
// CHECK: fp8gemm.tensor_map written %arg0 offset %[[OFFSET]] sizes[%{{.*}}, %c64_i64, %{{.*}}] strides[%[[STRIDE]], %[[STRIDE]], %c1_i64]
// CHECK-SAME: memref<1x64x32xf32, 3>
func.func @clipped(%d: !floats, %row: i32, %column: i32, %end: i32) {
  %c0 = arith.constant 0 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %buffer = fp8gemm.buffer_at %c0 : !out
    fp8gemm.copy_out %buffer to %d[%row, %column] until %end : !out, !floats
  }
  return
}

// -----

!floats = memref<?x?xf32, strided<[?, ?]>>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// A large tile's scales go in one copy where their strides and their first row allow it.
// CHECK-LABEL: @bulk_scales
// CHECK: scf.if
// CHECK: nvvm.fence.proxy
// CHECK: nvvm.mbarrier.expect_tx %{{.*}}, %c512_i32
// CHECK: nvvm.cp.async.bulk.shared.cluster.global
// CHECK: else
// CHECK-COUNT-4: nvvm.cp.async.shared.global
func.func @bulk_scales(%s: !floats, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2> {
    %scales = fp8gemm.buffer_at %n : <128xf32>
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_scales <1x128> %s[%n, %n] step 1 to %scales of %slot : !floats, !fp8gemm.buffer<128xf32>
  }
  return
}

// -----

!floats = memref<?x56xf32>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// CHECK: llvm.loop_unroll<disable = true>
// CHECK-LABEL: @table
// CHECK: scf.for %{{.*}} = %c0_i32 to %c112_i32 step %c32_i32
// CHECK: nvvm.cp.async.shared.global
// CHECK: loop_annotation
func.func @table(%s: !floats, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 128, tile_n = 256, stages = 2> {
    %scales = fp8gemm.buffer_at %n : <112xf32>
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_scales <128x128> %s[%n, %n] step 128 blocks 56 to %scales of %slot
        : !floats, !fp8gemm.buffer<112xf32>
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// The map is written only when the group differs from the last iteration's.
// CHECK-LABEL: @group_matrix
// CHECK-DAG: fp8gemm.tensor_map %arg0
// CHECK-DAG: memref.alloc
// CHECK: scf.for %[[GROUP:[^ ]*]] = {{.*}} iter_args(%[[PREVIOUS:[^ ]*]] = %c-1_i32)
// CHECK: arith.cmpi ne, %[[GROUP]], %[[PREVIOUS]]
// CHECK: tensormap.replace.tile.global_address
// CHECK-NEXT: nvvm.fence.proxy.release
// CHECK-NEXT: nvvm.fence.proxy.acquire
// CHECK: nvgpu.tma.async.load
// CHECK: scf.yield %[[GROUP]]
func.func @group_matrix(%a: !a, %n: i32, %begin: i32, %end: i32, %full: !barriers, %stage: index) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> grid %n {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      nvvm.barrier0
    }
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      scf.for %group = %c0 to %n step %c1 : i32 {
        %own = fp8gemm.group_matrix %a[%group of %n] from %begin to %end : !a
        %buffer = fp8gemm.buffer_at %c0 : !tile
        %slot = fp8gemm.slot_at %full[%stage] : !barriers
        fp8gemm.copy_in %own[%c0, %begin] to %buffer of %slot : !a, !tile
      }
    }
  }
  return
}

// -----

// CHECK-LABEL: @clear
// CHECK: scf.if
// CHECK: llvm.store {{.*}} vector<4xi32>
// CHECK: } else {
// CHECK: llvm.store {{.*}} i16
func.func @clear(%d: memref<?x?xbf16>, %row: i32, %end: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.clear 64 x 64 of %d[%row, %row] until %end : memref<?x?xbf16>
  }
  return
}

// -----

!exponents = memref<?x?xf8E8M0FNU>
!words = !fp8gemm.buffer<32xi32>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// CHECK-LABEL: @words_of_exponents
// CHECK: scf.if
// CHECK: cp.async.ca.shared.global.L2::256B
// CHECK: } else {
// CHECK-COUNT-4: llvm.load {{.*}} -> i8
// CHECK: llvm.store {{.*}} i32
func.func @words_of_exponents(%scales: !exponents, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %buffer = fp8gemm.buffer_at %n : !words
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_scales <1x32> %scales[%n, %n] step 1 to %buffer of %slot : !exponents, !words
  }
  return
}

// -----

!b = memref<?x?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<128x128xf8E4M3FN, swizzle = 128>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// CHECK-LABEL: @claimed
// CHECK: fp8gemm.tensor_map {{.*}}l2promo = l2promo_128b
func.func @claimed(%b: !b, %row: i32, %k: i32, %full: !barriers, %stage: index) {
  %c0 = arith.constant 0 : i32
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2, dynamic = true> {
    %buffer = fp8gemm.buffer_at %c0 : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in %b[%c0, %row, %k] to %buffer of %slot : !b, !tile
  }
  return
}
