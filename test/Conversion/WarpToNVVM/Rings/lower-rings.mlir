// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-rings | FileCheck %s

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>

// A slot is full after one arrival for TMA and 32 for the lanes that copy scales. It is free
// after one from each of 8 consumer warps.
// CHECK-LABEL: @operands
// CHECK: %[[FULL:.*]] = builtin.unrealized_conversion_cast {{.*}} num_barriers = 2>
// CHECK: %[[FREE:.*]] = builtin.unrealized_conversion_cast {{.*}} num_barriers = 2>
// CHECK-DAG: nvgpu.mbarrier.init %[[FULL]][%c1{{.*}}], %c33
// CHECK-DAG: nvgpu.mbarrier.init %[[FREE]][%c1{{.*}}], %c8
// CHECK: nvvm.fence.mbarrier.init
// CHECK-NEXT: nvvm.barrier0
// CHECK: fp8gemm.role tile_loader
// CHECK: %[[PREVIOUS:.*]] = arith.xori %arg3, %true
// CHECK: nvgpu.mbarrier.try_wait.parity %[[FREE]][%{{.*}}], %[[PREVIOUS]]
// CHECK: fp8gemm.copy_in
// CHECK: nvgpu.mbarrier.arrive.expect_tx %[[FULL]][%{{.*}}], %c8192
// CHECK: fp8gemm.role scale_loader
// CHECK: %[[OFFSET:.*]] = arith.addi %{{.*}}, %c16384
// CHECK: fp8gemm.buffer_at %[[OFFSET]] : <64xf32>
// CHECK: nvvm.cp.async.mbarrier.arrive {{.*}}noinc = true
// CHECK: fp8gemm.role consumer
// CHECK: nvgpu.mbarrier.try_wait.parity %[[FULL]][%{{.*}}], %arg3
// CHECK: nvgpu.mbarrier.get %[[FREE]]
// CHECK: llvm.inline_asm {{.*}}mbarrier.arrive.shared::cta
// DOCS(lower-rings): role |\.ring|copy_|mbarrier\.(t|a)
func.func @operands(%a: !a, %s: !floats, %n: i32, %phase: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, consumers = 2> {
    %ring = fp8gemm.ring {offsets = array<i64: 0, 16384, 16896>} : <2 x [!tile, !scales]>
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer, %scales = fp8gemm.ring.acquire %ring at %n, %phase : <2 x [!tile, !scales]>
      fp8gemm.copy_in %a[%n, %n] to %buffer of %slot : !a, !tile
      fp8gemm.ring.commit %slot
    }
    fp8gemm.role scale_loader x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer, %scales = fp8gemm.ring.acquire %ring at %n, %phase : <2 x [!tile, !scales]>
      fp8gemm.copy_scales <1x128> %s[%n, %n] step 1 to %scales of %slot : !floats, !scales
      fp8gemm.ring.commit %slot
    }
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %slot, %buffer, %scales = fp8gemm.ring.wait %ring at %n, %phase : <2 x [!tile, !scales]>
      fp8gemm.ring.release %slot
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>

// The consumers of both CTAs release each slot.
// CHECK-LABEL: @multicast
// CHECK: nvgpu.mbarrier.init {{.*}}], %c8
// CHECK: nvvm.cluster.arrive.relaxed
// CHECK-NEXT: nvvm.cluster.wait
// CHECK: nvgpu.mbarrier.arrive.expect_tx {{.*}}], %c8192
// CHECK: llvm.inline_asm {{.*}}mbarrier.arrive.shared::cluster
func.func @multicast(%a: !a, %n: i32, %phase: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_n = 2> {
    %ring = fp8gemm.ring {offsets = array<i64: 0, 65536>} : <2 x [!tile]>
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer = fp8gemm.ring.acquire %ring at %n, %phase : <2 x [!tile]>
      fp8gemm.copy_in multicast %a[%n, %n] to %buffer of %slot : !a, !tile
      fp8gemm.ring.commit %slot
    }
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer = fp8gemm.ring.wait %ring at %n, %phase : <2 x [!tile]>
      fp8gemm.ring.release %slot
    }
  }
  return
}

// -----

!out = !fp8gemm.buffer<64x64xf32, swizzle = 128>
!piece = vector<64x64xf32>

// Each replica has its own slots, filled by 4 warps and freed by 1.
// CHECK-LABEL: @copies
// CHECK: %[[FULL:.*]] = builtin.unrealized_conversion_cast {{.*}} num_barriers = 4>
// CHECK: %[[FREE:.*]] = builtin.unrealized_conversion_cast
// CHECK-DAG: nvgpu.mbarrier.init %[[FULL]][%c3{{.*}}], %c4
// CHECK-DAG: nvgpu.mbarrier.init %[[FREE]][%c3{{.*}}], %c1
// CHECK: arith.muli %replica, %c2
func.func @copies(%piece: !piece, %n: i32, %phase: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, consumers = 2> {
    %ring = fp8gemm.ring copies 2 {offsets = array<i64: 0, 65536>} : <2 x [!out]>
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %slot, %buffer = fp8gemm.ring.acquire %ring at %n, %phase : <2 x [!out]>
      fp8gemm.write %piece to %buffer : !piece, !out
      fp8gemm.ring.commit %slot
    }
    fp8gemm.role storer x 2 {
    ^bb0(%replica: i32):
      %slot, %buffer = fp8gemm.ring.wait %ring at %n, %phase : <2 x [!out]>
      fp8gemm.ring.release %slot
    }
  }
  return
}

// -----

!stack = !fp8gemm.buffer<2x64x32xf32>
!piece = vector<64x64xf32>

// Only consumers wait for the other CTAs' barriers to exist. A fence keeps the reads of a
// slot ahead of its release.
// CHECK-LABEL: @partial_sums
// CHECK: nvvm.cluster.arrive.relaxed
// CHECK-NEXT: nvvm.barrier0
// CHECK: fp8gemm.role consumer
// CHECK: nvvm.cluster.wait
// CHECK: fp8gemm.scatter
// CHECK: nvgpu.mbarrier.arrive.expect_tx
// CHECK: fp8gemm.gather
// CHECK-NEXT: nvvm.fence.sync_restrict
// CHECK: mbarrier.arrive.shared::cluster
func.func @partial_sums(%piece: !piece, %n: i32, %phase: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    %ring = fp8gemm.ring {offsets = array<i64: 0, 65536>} : <1 x [!stack]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer = fp8gemm.ring.acquire %ring at %n, %phase : <1 x [!stack]>
      fp8gemm.scatter %piece to %buffer of %slot : !piece, !stack
      fp8gemm.ring.commit %slot
      %full, %sums = fp8gemm.ring.wait %ring at %n, %phase : <1 x [!stack]>
      %0 = fp8gemm.gather %sums if %phase : !stack -> vector<64x32xf32>
      fp8gemm.ring.release %full
    }
  }
  return
}
