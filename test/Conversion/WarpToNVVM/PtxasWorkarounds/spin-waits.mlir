// RUN: fp8-opt %s --pass-pipeline='builtin.module(gpu.module(fp8gemm-spin-waits))' | FileCheck %s

!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// CHECK-LABEL: @wait
// CHECK-DAG: %[[ADDRESS:.*]] = nvgpu.mbarrier.get %arg0[%arg1]
// CHECK-DAG: %[[PARITY:.*]] = arith.extui %arg2
// CHECK: llvm.inline_asm {{.*}}mbarrier.try_wait.parity{{.*}} done, [$0], $1; {{.*}} %[[ADDRESS]], %[[PARITY]] :
// CHECK-NEXT: return
// DOCS(spin-waits): try_wait.*(%c0|again)
gpu.module @kernels {
  func.func @wait(%full: !barriers, %stage: index, %parity: i1) {
    %never = arith.constant 0 : index
    nvgpu.mbarrier.try_wait.parity %full[%stage], %parity, %never : !barriers
    return
  }

  // CHECK-LABEL: @sleep
  // CHECK: nvgpu.mbarrier.try_wait.parity
  func.func @sleep(%full: !barriers, %stage: index, %parity: i1) {
    %nanoseconds = arith.constant 1000 : index
    nvgpu.mbarrier.try_wait.parity %full[%stage], %parity, %nanoseconds : !barriers
    return
  }
}
