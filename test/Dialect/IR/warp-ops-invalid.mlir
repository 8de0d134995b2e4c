// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @role_arguments() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a body with 1 arguments of type i32}}
    fp8gemm.role consumer x 1 {
    ^bb0:
    }
  }
  return
}

// -----

func.func @offsets() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs 2 offsets: one for each buffer, and one for the barriers}}
    %ring = fp8gemm.ring {offsets = array<i64: 0>} : <2 x [<64xf32>]>
  }
  return
}

// -----

func.func @chosen_ring(%c: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{may be used only to acquire or to wait}}
    %ring = fp8gemm.ring : <2 x [<64xf32>]>
    %0 = arith.select %c, %ring, %ring : !fp8gemm.ring<2 x [<64xf32>]>
  }
  return
}

// -----

func.func @copies() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{has 2 copies, so each role that uses it needs as many replicas}}
    %ring = fp8gemm.ring copies 2 : <2 x [<64xf32>]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot, %buffer = fp8gemm.ring.acquire %ring : <2 x [<64xf32>]>
    }
  }
  return
}

// -----

func.func @foreign_ring(%ring: !fp8gemm.ring<2 x [<64xf32>]>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs the result of a fp8gemm.ring}}
    %slot, %buffer = fp8gemm.ring.acquire %ring : <2 x [<64xf32>]>
  }
  return
}

// -----

func.func @no_release() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [<64xf32>]>
    // expected-error @+1 {{needs exactly one 'fp8gemm.ring.release' in its block}}
    %slot, %buffer = fp8gemm.ring.wait %ring : <2 x [<64xf32>]>
  }
  return
}

// -----

func.func @two_commits() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [<64xf32>]>
    // expected-error @+1 {{needs exactly one 'fp8gemm.ring.commit' in its block}}
    %slot, %buffer = fp8gemm.ring.acquire %ring : <2 x [<64xf32>]>
    fp8gemm.ring.commit %slot
    fp8gemm.ring.commit %slot
  }
  return
}

// -----

func.func @conditional_commit(%c: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [<64xf32>]>
    // expected-error @+1 {{needs exactly one 'fp8gemm.ring.commit' in its block}}
    %slot, %buffer = fp8gemm.ring.acquire %ring : <2 x [<64xf32>]>
    scf.if %c {
      fp8gemm.ring.commit %slot
    }
  }
  return
}

// -----

func.func @writer_reads(%i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [<64xf32>]>
    %slot, %buffer = fp8gemm.ring.acquire %ring : <2 x [<64xf32>]>
    // expected-error @+1 {{cannot use a slot from 'fp8gemm.ring.acquire'}}
    %0 = fp8gemm.read_scales %buffer[%i] run 1 over rows : <64xf32> -> vector<64x64xf32>
    fp8gemm.ring.commit %slot
  }
  return
}

// -----

!scales = !fp8gemm.buffer<64xf32>
func.func @reader_writes(%s: memref<?x?xf32>, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [<64xf32>]>
    %slot, %buffer = fp8gemm.ring.wait %ring : <2 x [<64xf32>]>
    // expected-error @+1 {{cannot use a slot from 'fp8gemm.ring.wait'}}
    fp8gemm.copy_scales <1x128> %s[%i, %i] step 1 to %buffer of %slot : memref<?x?xf32>, !scales
    fp8gemm.ring.release %slot
  }
  return
}

// -----

func.func @read_after_release(%i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [<64xf32>]>
    %slot, %buffer = fp8gemm.ring.wait %ring : <2 x [<64xf32>]>
    fp8gemm.ring.release %slot
    // expected-error @+1 {{must come between its slot's 'fp8gemm.ring.wait' and 'fp8gemm.ring.release', in their block}}
    %0 = fp8gemm.read_scales %buffer[%i] run 1 over rows : <64xf32> -> vector<64x64xf32>
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @release_under_a_product(%i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    %slot, %buffer = fp8gemm.ring.wait %ring : <2 x [!tile]>
    %pending = fp8gemm.mma.start %buffer[%i], %buffer[%i] : !tile, !tile -> <vector<64x64xf32>>
    fp8gemm.ring.release %slot
    // expected-error @+1 {{must come between its slot's}}
    %product = fp8gemm.mma.wait %pending : <vector<64x64xf32>>
  }
  return
}

// -----

func.func @foreign_commit(%slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a slot from 'fp8gemm.ring.acquire'}}
    fp8gemm.ring.commit %slot
  }
  return
}

// -----

func.func @foreign_release(%slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a slot from 'fp8gemm.ring.wait'}}
    fp8gemm.ring.release %slot
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 64>
func.func @narrow_swizzle(%a: !a, %i: i32, %buffer: !tile, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs an FP8 buffer of 128 columns with a swizzle of 128}}
    fp8gemm.copy_in %a[%i, %i] to %buffer of %slot : !a, !tile
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @consumer_copies_in(%a: !a, %i: i32, %buffer: !tile, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{must not be in a consumer}}
      fp8gemm.copy_in %a[%i, %i] to %buffer of %slot : !a, !tile
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @buffer_of_another_slot(%a: !a, %i: i32, %buffer: !tile) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile]>
    %slot, %own = fp8gemm.ring.acquire %ring : <2 x [!tile]>
    // expected-error @+1 {{needs a buffer of the slot that it names}}
    fp8gemm.copy_in %a[%i, %i] to %buffer of %slot : !a, !tile
    fp8gemm.ring.commit %slot
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<24x128xf8E4M3FN, swizzle = 128>
func.func @uneven_multicast(%a: !a, %i: i32, %buffer: !tile, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_n = 2> {
    // expected-error @+1 {{cannot divide 24 rows among 2 CTAs in multiples of 8}}
    fp8gemm.copy_in multicast %a[%i, %i] to %buffer of %slot : !a, !tile
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @multicast_under_a_split(%a: !a, %i: i32, %buffer: !tile, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    // expected-error @+1 {{cannot multicast in a cluster that splits K}}
    fp8gemm.copy_in multicast %a[%i, %i] to %buffer of %slot : !a, !tile
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<24x128xf8E4M3FN, swizzle = 128>
func.func @early_stop(%a: !a, %i: i32, %buffer: !tile, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{can stop early only in a buffer of a multiple of 64 rows}}
    fp8gemm.copy_in %a[%i, %i] until %i to %buffer of %slot : !a, !tile
  }
  return
}

// -----

!stack = !fp8gemm.buffer<4x64x32xf32>
func.func @layers(%piece: vector<64x64xf32>, %buffer: !stack, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    // expected-error @+1 {{needs a buffer with a layer for each of 2 CTAs, whose width cuts the piece into at most as many slices of whole 8-column blocks}}
    fp8gemm.scatter %piece to %buffer of %slot : vector<64x64xf32>, !stack
  }
  return
}

// -----

!stack = !fp8gemm.buffer<2x64x16xf32>
func.func @too_many_shares(%piece: vector<64x64xf32>, %buffer: !stack, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    // expected-error @+1 {{needs a buffer with a layer for each of 2 CTAs, whose width cuts the piece into at most as many slices of whole 8-column blocks}}
    fp8gemm.scatter %piece to %buffer of %slot : vector<64x64xf32>, !stack
  }
  return
}

// -----

!stack = !fp8gemm.buffer<2x64x32xf32>
func.func @gather_shape(%buffer: !stack, %c: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a buffer whose layers have the result's shape}}
    %0 = fp8gemm.gather %buffer if %c : !stack -> vector<64x64xf32>
  }
  return
}

// -----

!out = !fp8gemm.buffer<64x64xf32, swizzle = 128>
func.func @scales_into_a_matrix(%s: memref<?x?xf32>, %i: i32, %buffer: !out, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a 1-D buffer of scales}}
    fp8gemm.copy_scales <1x128> %s[%i, %i] step 1 to %buffer of %slot : memref<?x?xf32>, !out
  }
  return
}

// -----

!scales = !fp8gemm.buffer<64xf32>
func.func @scales_copied_out(%d: memref<?x?xf32>, %i: i32, %buffer: !scales) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a buffer that is a matrix}}
    fp8gemm.copy_out %buffer to %d[%i, %i] : !scales, memref<?x?xf32>
  }
  return
}

// -----

!out = !fp8gemm.buffer<64x64xf32, swizzle = 128>
func.func @consumer_copies_out(%d: memref<?x?xf32>, %i: i32, %buffer: !out) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{must not be in a consumer}}
      fp8gemm.copy_out %buffer to %d[%i, %i] : !out, memref<?x?xf32>
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @loader_multiplies(%buffer: !tile, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{must be in a consumer}}
      %pending = fp8gemm.mma.start %buffer[%i], %buffer[%i] : !tile, !tile -> <vector<64x64xf32>>
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @product_too_wide(%buffer: !tile, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{gives an f32 product of at most 64x64}}
    %pending = fp8gemm.mma.start %buffer[%i], %buffer[%i] : !tile, !tile -> <vector<64x128xf32>>
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @nothing_to_accumulate(%buffer: !tile, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a value to accumulate in}}
    %pending = fp8gemm.mma.start %buffer[%i], %buffer[%i] accumulate
        : !tile, !tile -> <vector<64x64xf32>>
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
func.func @two_waits(%buffer: !tile, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{must be used by one 'fp8gemm.mma.wait' alone}}
    %pending = fp8gemm.mma.start %buffer[%i], %buffer[%i] : !tile, !tile -> <vector<64x64xf32>>
    %product = fp8gemm.mma.wait %pending : <vector<64x64xf32>>
    %again = fp8gemm.mma.wait %pending : <vector<64x64xf32>>
  }
  return
}

// -----

!scales = !fp8gemm.buffer<64xf32>
func.func @too_few_scales(%buffer: !scales, %i: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{has scales for only 64 columns}}
    %0 = fp8gemm.read_scales %buffer[%i] run 1 over columns : <64xf32> -> vector<64x128xf32>
  }
  return
}

// -----

!out = !fp8gemm.buffer<64x64xf32, swizzle = 128>
func.func @converting_write(%buffer: !out, %piece: vector<64x64xf16>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a buffer of the value's shape and type}}
    fp8gemm.write %piece to %buffer : vector<64x64xf16>, !out
  }
  return
}

// -----

!scales = !fp8gemm.buffer<64xf32>
func.func @uneven_blocks(%s: memref<?x?xf32>, %i: i32, %buffer: !scales, %slot: !fp8gemm.slot) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{takes blocks only with a scaling, and a buffer that they divide}}
    fp8gemm.copy_scales <128x128> %s[%i, %i] step 128 blocks 3 to %buffer of %slot : memref<?x?xf32>, !scales
  }
  return
}

// -----

func.func @number_among_scales(%buffer: !fp8gemm.buffer<1xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a buffer of one i32}}
    %0 = fp8gemm.read_number %buffer : <1xf32>
  }
  return
}

// -----

func.func @too_few_maxima(%buffer: !fp8gemm.buffer<8x2x4xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{needs a buffer of 16x2x4}}
    %0 = fp8gemm.read_max %buffer : <8x2x4xf32> -> vector<64x16xf32>
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>

func.func @unaligned() {
  %zero = arith.constant 0 : i32
  %first = arith.constant 4 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile, !scales]>
    %slot, %tile, %scales = fp8gemm.ring.wait %ring : <2 x [!tile, !scales]>
    // expected-error @+1 {{must start at a multiple of 8 from 0 to 32, not at 4}}
    %pending = fp8gemm.mma.start %tile[%zero], %tile[%first] : !tile, !tile -> <vector<64x32xf32>>
    fp8gemm.ring.release %slot
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>

func.func @past_the_end() {
  %zero = arith.constant 0 : i32
  %first = arith.constant 40 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile, !scales]>
    %slot, %tile, %scales = fp8gemm.ring.wait %ring : <2 x [!tile, !scales]>
    // expected-error @+1 {{from 0 to 32, not at 40}}
    %pending = fp8gemm.mma.start %tile[%zero], %tile[%first] : !tile, !tile -> <vector<64x32xf32>>
    fp8gemm.ring.release %slot
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>

func.func @past_the_scales() {
  %zero = arith.constant 0 : i32
  %first = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <2 x [!tile, !scales]>
    %slot, %tile, %scales = fp8gemm.ring.wait %ring : <2 x [!tile, !scales]>
    // expected-error @+1 {{must start at a multiple of 32 from 0 to 32, not at 64}}
    %spread = fp8gemm.read_scales %scales[%first] run 1 over columns : !scales -> vector<64x32xf32>
    fp8gemm.ring.release %slot
  }
  return
}

// -----

func.func @clear_in_a_consumer(%d: memref<?x?xf32>, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      // expected-error @+1 {{must not be in a consumer}}
      fp8gemm.clear 64 x 64 of %d[%n, %n] : memref<?x?xf32>
    }
  }
  return
}

// -----

!buffer = !fp8gemm.buffer<64x64xf32, swizzle = 128>
func.func @transposed_floats(%piece: vector<64x64xf32>, %buffer: !buffer) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{transposes only elements of 16 bits}}
    fp8gemm.write transposed %piece to %buffer : vector<64x64xf32>, !buffer
  }
  return
}
