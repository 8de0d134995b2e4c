// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu=stop-after=lower-tile-loop | FileCheck %s --check-prefix=ROLES
// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu=stop-after=lower-roles | FileCheck %s

// The tile loader takes B alone, and waits only before it touches the counter.
// ROLES: fp8gemm.role tile_loader
// ROLES-NOT: {{griddepcontrol|%arg0}}
// ROLES: fp8gemm.copy_in %arg2
// ROLES-NOT: copy_in
// ROLES: nvvm.griddepcontrol wait
// ROLES: llvm.atomicrmw add
// ROLES: fp8gemm.role scale_loader
// ROLES: fp8gemm.copy_in late %arg0

// The consumers come first, then the tile loader, and then the scale loader.
// CHECK: nvvm.barrier0
// CHECK-NOT: griddepcontrol
// CHECK: scf.if
// CHECK-NEXT: nvvm.griddepcontrol wait
// CHECK: nvvm.wgmma.mma_async
// CHECK-NOT: griddepcontrol
// CHECK: nvgpu.tma.async.load
// CHECK: llvm.store
// CHECK: nvvm.griddepcontrol wait
// CHECK: nvgpu.tma.async.load
func.func @prefetch(%a: memref<?x256xf8E4M3FN>, %sa: memref<?x2xf32>, %b: memref<128x256xf8E4M3FN>,
                    %sb: memref<1x2xf32>, %d: memref<?x128xbf16>) {
  fp8gemm.dependent prefetch {
    fp8gemm.matmul a(%a : memref<?x256xf8E4M3FN>) scales<1x128>(%sa : memref<?x2xf32>)
        b(%b : memref<128x256xf8E4M3FN>) scales<128x128>(%sb : memref<1x2xf32>) outs(%d : memref<?x128xbf16>)
        {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 4, dynamic = true>}
  }
  return
}
