// What is left at the end of each pipeline.

// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu | FileCheck %s --check-prefixes=HOST,NVGPU
// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu | FileCheck %s --check-prefixes=HOST,UPSTREAM
// RUN: fp8-opt %s --fp8gemm-lower-to-nvvm | FileCheck %s --check-prefixes=HOST,NVVM

// HOST-LABEL: func.func @dense
// HOST: cf.assert
// HOST: fp8gemm.tensor_map
// HOST: fp8gemm.launch_kernel @kernels::@dense
// HOST-LABEL: gpu.module @kernels

// NVGPU-DAG: nvgpu.tma.prefetch.descriptor
// NVGPU-DAG: nvgpu.tma.async.load {{.*}} multicast_mask
// NVGPU-DAG: nvgpu.tma.async.store
// NVGPU-DAG: nvgpu.mbarrier.init
// NVGPU-DAG: nvgpu.mbarrier.arrive.expect_tx
// NVGPU-DAG: nvgpu.mbarrier.try_wait.parity
// NVGPU-DAG: nvvm.wgmma.mma_async
// NVGPU-DAG: scf.for

// UPSTREAM-NOT: {{[ !]}}fp8gemm.

// NVVM-NOT: {{ (fp8gemm|nvgpu|scf|arith|math|memref|builtin)\.}}
// NVVM: llvm.return

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<?x384xbf16>

func.func @dense(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 64, stages = 4, consumers = 2, cluster_m = 2, store_stages = 1>} -> !d
  return %0 : !d
}
