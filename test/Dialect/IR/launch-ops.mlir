// RUN: fp8-opt %s | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | FileCheck %s

!map = !nvgpu.tensormap.descriptor<tensor = memref<64x64xf16, 3>,
    swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// CHECK-LABEL: @launch
func.func @launch(%n: i32, %barriers: !barriers, %slot: index) {
  // CHECK: fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> grid %arg0 threads 256 shared 1024 unrolled {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> unrolled shared 1024 threads 256 grid %n {
    // CHECK: fp8gemm.shared_memory
    %0 = fp8gemm.shared_memory
    // CHECK: fp8gemm.buffer_at %arg0 : <64xf32>
    %1 = fp8gemm.buffer_at %n : <64xf32>
    // CHECK: fp8gemm.slot_at %arg1[%arg2] : !nvgpu.mbarrier.group<
    %2 = fp8gemm.slot_at %barriers[%slot] : !barriers
  }
  return
}

// CHECK-LABEL: @launch_kernel
func.func @launch_kernel(%d: memref<?x?xf16>, %n: i64) {
  // CHECK: %[[SMS:.*]] = fp8gemm.sm_count
  %sms = fp8gemm.sm_count
  // CHECK: fp8gemm.counter
  %counter = fp8gemm.counter
  // CHECK: %[[ADDRESS:.*]] = fp8gemm.address written %arg0 : memref<?x?xf16>
  %address = fp8gemm.address written %d : memref<?x?xf16>
  // CHECK: %[[MAP:.*]] = fp8gemm.tensor_map %arg0 offset %arg1 sizes[%arg1, %arg1] strides[%arg1, %arg1]
  // CHECK-SAME: : memref<?x?xf16> -> !nvgpu.tensormap.descriptor<tensor = memref<64x64xf16, 3>, swizzle = swizzle_128b
  %map = fp8gemm.tensor_map %d offset %n sizes [%n, %n] strides [%n, %n] : memref<?x?xf16> -> !map
  // CHECK: fp8gemm.launch_kernel @kernel <tile_m = 64, tile_n = 64, stages = 2>
  // CHECK-SAME: grid %[[SMS]] threads 256 shared 0(%arg1, %[[ADDRESS]], %[[MAP]]) : i64, !llvm.ptr<1>, !nvgpu
  fp8gemm.launch_kernel @kernel <tile_m = 64, tile_n = 64, stages = 2>
      grid %sms threads 256 shared 0 (%n, %address, %map) : i64, !llvm.ptr<1>, !map
  return
}

llvm.func @kernel(%n: i64, %address: !llvm.ptr<1>, %map: !llvm.ptr) {
  llvm.return
}
