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
