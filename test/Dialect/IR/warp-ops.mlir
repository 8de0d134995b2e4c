// RUN: fp8-opt %s | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | FileCheck %s

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!scales = !fp8gemm.buffer<64xf32>
!out = !fp8gemm.buffer<64x64xf32, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @roles
func.func @roles(%i: i32, %phase: i1, %a: memref<?x?xf8E4M3FN>, %d: memref<?x?xf32>) {
  fp8gemm.launch <tile_m = 128, tile_n = 64, stages = 2, consumers = 2, cluster_n = 2> {
    // CHECK: %[[IN:.*]] = fp8gemm.ring : <2 x [<64x128xf8E4M3FN, swizzle = 128>, <64xf32>]>
    %in = fp8gemm.ring : <2 x [!tile, !scales]>
    // CHECK: %[[OUT:.*]] = fp8gemm.ring copies 2 offsets [0, 32768] : <1 x [<64x64xf32, swizzle = 128>]>
    %out = fp8gemm.ring copies 2 offsets [0, 32768] : <1 x [!out]>

    // CHECK: fp8gemm.role tile_loader x 1 {
    // CHECK-NEXT: ^bb0(%replica: i32):
    fp8gemm.role tile_loader x 1 {
    ^bb0(%0: i32):
      // CHECK: %slot, %buffers:2 = fp8gemm.ring.acquire %[[IN]] :
      %slot, %tile, %scales = fp8gemm.ring.acquire %in : <2 x [!tile, !scales]>
      // CHECK: fp8gemm.copy_in multicast streaming %arg2[%arg0, %arg0] until %arg0 to %buffers#0 of %slot :
      fp8gemm.copy_in multicast streaming %a[%i, %i] until %i to %tile of %slot : memref<?x?xf8E4M3FN>, !tile
      // CHECK: fp8gemm.copy_scales <1x128> %arg3[%arg0, %arg0] step 1 to %buffers#1 of %slot :
      fp8gemm.copy_scales <1x128> %d[%i, %i] step 1 to %scales of %slot : memref<?x?xf32>, !scales
      // CHECK: fp8gemm.ring.commit %slot
      fp8gemm.ring.commit %slot
    }

    // CHECK: fp8gemm.role consumer x 2 {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      // CHECK: %slot, %buffers:2 = fp8gemm.ring.wait %[[IN]] at %arg0, %arg1 :
      %slot, %tile, %scales = fp8gemm.ring.wait %in at %i, %phase : <2 x [!tile, !scales]>
      // CHECK: %[[SCALES:.*]] = fp8gemm.read_scales %buffers#1[%arg0] run 1 over rows : <64xf32> -> vector<64x64xf32>
      %0 = fp8gemm.read_scales %scales[%i] run 1 over rows : !scales -> !piece
      // CHECK: %[[PENDING:.*]] = fp8gemm.mma.start %buffers#0[%arg0], %buffers#0[%arg0] accumulate in %[[SCALES]] :
      %1 = fp8gemm.mma.start %tile[%i], %tile[%i] accumulate in %0 : !tile, !tile -> <!piece>
      // CHECK: %[[PRODUCT:.*]] = fp8gemm.mma.wait %[[PENDING]] : <vector<64x64xf32>>
      %2 = fp8gemm.mma.wait %1 : <!piece>
      // CHECK: fp8gemm.ring.release %slot
      fp8gemm.ring.release %slot
      %free, %buffer = fp8gemm.ring.acquire %out : <1 x [!out]>
      // CHECK: fp8gemm.write %[[PRODUCT]] to %{{.*}} : vector<64x64xf32>, <64x64xf32, swizzle = 128>
      fp8gemm.write %2 to %buffer : !piece, !out
      fp8gemm.ring.commit %free
    }

    // CHECK: fp8gemm.role storer x 2 {
    fp8gemm.role storer x 2 {
    ^bb0(%replica: i32):
      // CHECK: %slot, %buffers = fp8gemm.ring.wait %[[OUT]] :
      %slot, %buffer = fp8gemm.ring.wait %out : <1 x [!out]>
      // CHECK: fp8gemm.copy_out %buffers add to %arg3[%arg0, %arg0] until %arg0 :
      fp8gemm.copy_out %buffer add to %d[%i, %i] until %i : !out, memref<?x?xf32>
      fp8gemm.ring.release %slot
    }
  }
  return
}

// CHECK-LABEL: @partial_sums
func.func @partial_sums(%piece: !piece, %stack: !fp8gemm.buffer<2x64x32xf32>, %slot: !fp8gemm.slot,
                        %owns: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    // CHECK: fp8gemm.scatter %arg0 to %arg1 of %arg2 : vector<64x64xf32>, <2x64x32xf32>
    fp8gemm.scatter %piece to %stack of %slot : !piece, <2x64x32xf32>
    // CHECK: fp8gemm.gather %arg1 if %arg3 : <2x64x32xf32> -> vector<64x32xf32>
    %0 = fp8gemm.gather %stack if %owns : <2x64x32xf32> -> vector<64x32xf32>
  }
  return
}

// CHECK-LABEL: @messages
func.func @messages(%i: i32, %number: !fp8gemm.buffer<1xi32>, %piece: vector<64x16xf32>,
                    %stack: !fp8gemm.buffer<16x2x4xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // CHECK: fp8gemm.write_number %arg0 to %arg1 : <1xi32>
    fp8gemm.write_number %i to %number : <1xi32>
    // CHECK: fp8gemm.read_number %arg1 : <1xi32>
    %0 = fp8gemm.read_number %number : <1xi32>
    // CHECK: fp8gemm.write_max %arg2 to %arg3[%arg0] : vector<64x16xf32>, <16x2x4xf32>
    fp8gemm.write_max %piece to %stack[%i] : vector<64x16xf32>, <16x2x4xf32>
    // CHECK: fp8gemm.read_max %arg3 : <16x2x4xf32> -> vector<64x16xf32>
    %1 = fp8gemm.read_max %stack : <16x2x4xf32> -> vector<64x16xf32>
  }
  return
}
