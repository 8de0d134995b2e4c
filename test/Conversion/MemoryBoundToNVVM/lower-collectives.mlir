// RUN: fp8-opt %s --fp8gemm-lower-collectives --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @lanes
// CHECK: shared 0
// CHECK: %[[FOUR:.*]] = arith.constant 4 : i32
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %arg1, %[[FOUR]]
// CHECK-NEXT: arith.maxnumf
// CHECK-NOT: nvvm.shfl.sync
// DOCS(lower-collectives): reduce|shfl|maxnumf
func.func @lanes(%grid: i32, %value: f32) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    %0 = gpu.subgroup_reduce maxnumf %value cluster(size = 2, stride = 4) : (f32) -> f32
  }
  return
}

// Each has a slot for each warp. Only one in a loop needs a second barrier.
// CHECK-LABEL: @cta
// CHECK: threads 128 shared 32
// CHECK-COUNT-5: nvvm.shfl.sync bfly
// CHECK: memref.store
// CHECK: nvvm.barrier0
// CHECK-NOT: nvvm.barrier0
// CHECK: scf.for
// CHECK-COUNT-5: nvvm.shfl.sync up
// CHECK: nvvm.barrier0
// CHECK: memref.load
// CHECK-NEXT: nvvm.barrier0
func.func @cta(%n: i32) {
  fp8gemm.launch_threads grid %n threads 128 shared 0 {
    %sum = gpu.all_reduce add %n {} : (i32) -> i32
    scf.for %i = %n to %sum step %n : i32 {
      %before, %total = fp8gemm.prefix_sum %i
    }
  }
  return
}

// -----

func.func @too_wide(%grid: i32, %value: i64) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    // expected-error @+1 {{must combine an f32 or an i32 by a named operation}}
    %0 = gpu.subgroup_reduce add %value : (i64) -> i64
  }
  return
}
