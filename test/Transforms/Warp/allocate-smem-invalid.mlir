// RUN: fp8-opt %s --split-input-file --fp8gemm-allocate-smem --verify-diagnostics

func.func @too_large() {
  // expected-error @+1 {{impossible schedule: the rings need 262272 bytes of shared memory, but a CTA has 232448}}
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <8 x [<256x128xf8E4M3FN, swizzle = 128>]>
  }
  return
}
