// The second run finds nothing left to do.
// RUN: fp8-opt %s --fp8gemm-prefetch-weights --fp8gemm-prefetch-weights --canonicalize | FileCheck %s

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// Threads 32 to 95 take a row each, and up to four lines of it.
// CHECK-LABEL: @streamed
// CHECK: fp8gemm.launch
// CHECK-NEXT: %[[THREAD:.*]] = nvvm.read.ptx.sreg.tid.x
// CHECK-NEXT: %[[ROW:.*]] = arith.subi %[[THREAD]], %c32
// CHECK: arith.cmpi slt, %[[ROW]], %c64
// CHECK-COUNT-4: nvvm.prefetch level = L2
// CHECK-NOT: nvvm.prefetch
// CHECK: fp8gemm.copy_in
// DOCS(prefetch-weights --canonicalize): prefetch|copy_in|tid.x
func.func @streamed(%b: memref<4096x7168xf8E4M3FN>, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    %buffer = fp8gemm.buffer_at %n : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in streaming %b[%n, %n] to %buffer of %slot : memref<4096x7168xf8E4M3FN>, !tile
  }
  return
}

// With so many rows in all parts of K, one line of each is enough.
// CHECK-LABEL: @many_rows
// CHECK: arith.minsi {{.*}}%c128_i32
func.func @many_rows(%b: memref<16384x7168xf8E4M3FN>, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true, split_k = 2> {
    %buffer = fp8gemm.buffer_at %n : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in streaming %b[%n, %n] to %buffer of %slot : memref<16384x7168xf8E4M3FN>, !tile
  }
  return
}

// CHECK-LABEL: @kept_in_l2
// CHECK-NOT: nvvm.prefetch
func.func @kept_in_l2(%b: memref<4096x7168xf8E4M3FN>, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    %buffer = fp8gemm.buffer_at %n : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in %b[%n, %n] to %buffer of %slot : memref<4096x7168xf8E4M3FN>, !tile
  }
  return
}

// CHECK-LABEL: @grouped
// CHECK-NOT: nvvm.prefetch
func.func @grouped(%b: memref<8x4096x7168xf8E4M3FN>, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 8, tile_n = 64, stages = 2, swap = true> {
    %buffer = fp8gemm.buffer_at %n : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    fp8gemm.copy_in streaming %b[%n, %n, %n] to %buffer of %slot : memref<8x4096x7168xf8E4M3FN>, !tile
  }
  return
}
