// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-copies --verify-diagnostics

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @before_lower_rings(%a: !a, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{must go through lower-rings before lower-copies}}
    %ring = fp8gemm.ring : <2 x [!tile]>
    %slot, %buffer = fp8gemm.ring.acquire %ring : <2 x [!tile]>
    fp8gemm.copy_in %a[%n, %n] to %buffer of %slot : !a, !tile
    fp8gemm.ring.commit %slot
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
func.func @group_matrix_without_a_grid(%a: !a, %n: i32, %full: !barriers, %stage: index) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %own = fp8gemm.group_matrix %a[%n of %n] from %n to %n : !a
    %buffer = fp8gemm.buffer_at %n : !tile
    %slot = fp8gemm.slot_at %full[%stage] : !barriers
    // expected-error @+1 {{a group_matrix must be in a role, of a launch that has a grid}}
    fp8gemm.copy_in %own[%n, %n] to %buffer of %slot : !a, !tile
  }
  return
}
