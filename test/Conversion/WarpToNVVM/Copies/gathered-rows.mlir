// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu=stop-after=stage-output | FileCheck %s --check-prefix=ROLES
// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu=stop-after=lower-copies | FileCheck %s
// RUN: fp8-compile %s --emit=plan | FileCheck %s --check-prefix=PLAN

// Each loader takes half of the rows.
// ROLES: fp8gemm.role tile_loader
// ROLES: fp8gemm.copy_rows {{.*}} first 0 until %row_end
// ROLES: fp8gemm.role scale_loader
// ROLES: fp8gemm.copy_rows {{.*}} first 64 until %row_end

// The rows are looked up before the loop over K, whose last block is short.
// CHECK: fp8gemm.role tile_loader
// CHECK-COUNT-16: arith.trunci %{{.*}} : i64 to i32
// CHECK: scf.for
// CHECK-COUNT-16: cp.async.cg.shared.global [$0], [from], 16, $4;
// CHECK: nvvm.cp.async.mbarrier.arrive

// WGMMA would not see what cp.async wrote without the fence.
// CHECK: fp8gemm.role consumer
// CHECK: nvgpu.mbarrier.try_wait.parity
// CHECK: nvvm.fence.proxy
// CHECK: fp8gemm.mma.start

// PLAN: "alignment": 16,
// PLAN-NEXT: "argument": 0,
// PLAN: to be gathered, the rows of a must be dense, start on 16-byte boundaries
// PLAN: "version": 2
!tokens = memref<?x200xf8E4M3FN, strided<[?, 1]>>
!b = memref<4x128x200xf8E4M3FN, strided<[?, 208, 1]>>

func.func @gathered(%tokens: !tokens, %order: memref<?xi32>, %sa: memref<?x2xf32>, %b: !b,
                    %sb: memref<4x1x2xf32>, %ends: memref<4xi32>, %d: memref<?x128xbf16>) {
  %a = fp8gemm.gather_rows %tokens[%order] choices 2 : !tokens, memref<?xi32> -> memref<?x200xf8E4M3FN>
  fp8gemm.grouped_matmul a(%a : memref<?x200xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
      b(%b : !b) scales<128x128>(%sb : memref<4x1x2xf32>) groups<offsets>(%ends : memref<4xi32>)
      outs(%d : memref<?x128xbf16>)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 4, consumers = 2>}
  return
}
