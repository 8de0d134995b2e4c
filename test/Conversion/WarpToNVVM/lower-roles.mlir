// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-roles --allow-unregistered-dialect | FileCheck %s

// The consumers take the first 8 warps, and the registers that the other 4 give up.
// CHECK-LABEL: @two_consumers
// CHECK: fp8gemm.launch {{.*}} threads 384
// CHECK: nvvm.griddepcontrol wait
// CHECK-NOT: launch_dependents
// CHECK: %[[WARP:.*]] = nvvm.shfl.sync idx
// CHECK: arith.cmpi slt, %[[WARP]], %c8
// CHECK: nvvm.setmaxregister increase 232
// CHECK: %[[CONSUMER:.*]] = arith.divui %[[WARP]], %c4
// CHECK: "test.consumer"(%[[CONSUMER]])
// CHECK: nvvm.setmaxregister decrease 40
// CHECK: arith.cmpi slt, %[[WARP]], %c9
// CHECK: "test.tile_loader"(%c0
// CHECK: arith.cmpi slt, %[[WARP]], %c11
// CHECK: %[[STORER:.*]] = arith.subi %[[WARP]], %c9
// CHECK: "test.storer"(%[[STORER]])
// DOCS(lower-roles): role|test|scf.if %[^1]|setmax|cmpi slt
func.func @two_consumers() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, consumers = 2> {
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      "test.tile_loader"(%replica) : (i32) -> ()
    }
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      "test.consumer"(%replica) : (i32) -> ()
    }
    fp8gemm.role storer x 2 {
    ^bb0(%replica: i32):
      "test.storer"(%replica) : (i32) -> ()
    }
  }
  return
}

// -----

// Every thread already has all the registers that it can address.
// CHECK-LABEL: @one_consumer
// CHECK: fp8gemm.launch {{.*}} threads 256
// CHECK-NOT: setmaxregister
func.func @one_consumer() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      "test.consumer"(%replica) : (i32) -> ()
    }
  }
  return
}

// -----

// CHECK-LABEL: @two_ctas_per_sm
// CHECK: nvvm.setmaxregister increase 216
func.func @two_ctas_per_sm() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, ctas_per_sm = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      "test.consumer"(%replica) : (i32) -> ()
    }
  }
  return
}

// -----

// CHECK-LABEL: @rank
// CHECK: %[[CTA:.*]] = nvvm.read.ptx.sreg.ctaid.x
// CHECK: %[[RANK:.*]] = arith.remui %[[CTA]], %c3
// CHECK: "test.rank"(%[[RANK]])
func.func @rank() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 3> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %rank = fp8gemm.cluster_rank
      "test.rank"(%rank) : (i32) -> ()
    }
  }
  return
}

// -----

// Only in a chain may the next kernel start before this one has ended.
// CHECK-LABEL: @chain
// CHECK: nvvm.griddepcontrol wait
// CHECK-NEXT: nvvm.griddepcontrol launch_dependents
func.func @chain() {
  fp8gemm.dependent {
    fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
      fp8gemm.role consumer x 1 {
      ^bb0(%replica: i32):
        "test.consumer"(%replica) : (i32) -> ()
      }
    }
  }
  return
}
