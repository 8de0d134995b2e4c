// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-rings --verify-diagnostics

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @no_stage() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring {offsets = array<i64: 0, 65536>} : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{must go through assign-stages before lower-rings}}
      %slot, %buffer = fp8gemm.ring.acquire %ring : <2 x [!tile]>
      fp8gemm.ring.commit %slot
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @no_reader(%n: i32, %phase: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a role that commits and one that waits}}
    %ring = fp8gemm.ring {offsets = array<i64: 0, 65536>} : <2 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer = fp8gemm.ring.acquire %ring at %n, %phase : <2 x [!tile]>
      fp8gemm.ring.commit %slot
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>
func.func @two_ways_of_filling(%a: !a, %s: !floats, %n: i32, %phase: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring {offsets = array<i64: 0, 16384, 16896>} : <2 x [!tile, !scales]>
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      scf.if %phase {
        // expected-error @+1 {{must fill its slot in the same way as the role's other acquires of this ring}}
        %slot, %buffer, %scales = fp8gemm.ring.acquire %ring at %n, %phase : <2 x [!tile, !scales]>
        fp8gemm.copy_in %a[%n, %n] to %buffer of %slot : !a, !tile
        fp8gemm.ring.commit %slot
      }
      %slot, %buffer, %scales = fp8gemm.ring.acquire %ring at %n, %phase : <2 x [!tile, !scales]>
      fp8gemm.copy_scales <1x128> %s[%n, %n] step 1 to %scales of %slot : !floats, !scales
      fp8gemm.ring.commit %slot
    }
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer, %scales = fp8gemm.ring.wait %ring at %n, %phase : <2 x [!tile, !scales]>
      fp8gemm.ring.release %slot
    }
  }
  return
}
