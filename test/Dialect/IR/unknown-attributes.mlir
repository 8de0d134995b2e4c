// RUN: fp8-opt %s --split-input-file --verify-diagnostics

!a = memref<64x128xf8E4M3FN>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<64x64xf32>

func.func @misspelt(%a: !a, %b: !b, %s: !scale, %d: !d) {
  // expected-error @+1 {{has no attribute named "acumulate"}}
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d) {acumulate}
  return
}

// -----

!d = memref<?x?xf32>
!tile = vector<64x64xf32>

func.func @on_a_store(%d: !d) {
  %n = arith.constant 256 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      %x = fp8gemm.load %d[%row, %column] : !d -> !tile
      // expected-error @+1 {{has no attribute named "ad"}}
      fp8gemm.store %x to %d[%row, %column] {ad} : !tile, !d
    }
  }
  return
}

// -----

!a = memref<64x128xf8E4M3FN>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<64x64xf32>

// Another dialect's attributes are kept.
func.func @prefixed(%a: !a, %b: !b, %s: !scale, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d) {client.layer = 3}
  return
}
