// RUN: fp8-opt %s --split-input-file --fp8gemm-outline-kernels | FileCheck %s

!floats = memref<?x?xf32>
!map = !nvgpu.tensormap.descriptor<tensor = memref<64x32xf32, 3>,
    swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>

// Constants are copied, and a tensor map is passed by value.
// CHECK-LABEL: @parameters
// CHECK: %[[MAP:.*]] = fp8gemm.tensor_map
// CHECK: fp8gemm.launch_kernel @kernels::@parameters <{{.*}}> grid %arg1 threads 384 shared 1024(%[[MAP]], %arg1)
// CHECK: memref.global @fp8gemm_shared : memref<0xi8, 3> {alignment = 1024
// CHECK: llvm.func @parameters(%arg0: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant}, %arg1: i32)
// CHECK-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>, nvvm.kernel, nvvm.maxntid = array<i32: 384, 1, 1>, nvvm.minctasm = 2
// CHECK-DAG: memref.get_global @fp8gemm_shared
// CHECK-DAG: %[[SEVEN:.*]] = arith.constant 7
// CHECK: arith.addi %arg1, %[[SEVEN]]
// DOCS(outline-kernels): \.launch|gpu.module|llvm.func|prefetch|addi
func.func @parameters(%d: !floats, %n: i32, %size: i64) {
  %c7 = arith.constant 7 : i32
  %map = fp8gemm.tensor_map %d offset %size sizes [%size, %size] strides [%size, %size]
      : !floats -> !map
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_m = 2, ctas_per_sm = 2>
      grid %n threads 384 shared 1024 {
    nvgpu.tma.prefetch.descriptor %map : !map
    %shared = fp8gemm.shared_memory
    %sum = arith.addi %n, %c7 : i32
  }
  return
}

// -----

// Names are valid in PTX, and differ.
// CHECK-LABEL: @layer.0
// CHECK: fp8gemm.launch_kernel @kernels::@layer_0 <
// CHECK: fp8gemm.launch_kernel @kernels::@layer_0_{{[0-9]+}} <
func.func @layer.0(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> grid %n threads 256 shared 0 {
    nvvm.barrier0
  }
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> grid %n threads 256 shared 0 {
    nvvm.barrier0
  }
  return
}
