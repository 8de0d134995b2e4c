// Two counters stay two: through CSE, and in the plan.

// RUN: fp8-opt %s --cse --canonicalize | FileCheck %s --check-prefix=IR
// IR-COUNT-2: fp8gemm.counter

// RUN: fp8-compile %s --emit=plan | tr -d ' \n' | FileCheck %s
// CHECK: "parameters":[{"kind":"workspace"},{"kind":"workspace","offset":4},{"kind":"workspace"}]
// CHECK-SAME: "version":2,"workspace":{"bytes":8,"zeroed_bytes":8}

func.func @counters() {
  %grid = fp8gemm.sm_count
  %first = fp8gemm.counter
  %second = fp8gemm.counter
  fp8gemm.launch_kernel @kernels::@count unscheduled grid %grid threads 32 shared 0
      (%first, %second, %first) : !llvm.ptr<1>, !llvm.ptr<1>, !llvm.ptr<1>
  return
}

gpu.module @kernels {
  llvm.func @count(%a: !llvm.ptr<1>, %b: !llvm.ptr<1>, %c: !llvm.ptr<1>) attributes {nvvm.kernel} {
    llvm.return
  }
}
