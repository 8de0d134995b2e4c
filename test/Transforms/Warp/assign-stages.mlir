// RUN: fp8-opt %s --split-input-file --fp8gemm-assign-stages | FileCheck %s

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>

// The position runs on from one tile to the next.
// CHECK-LABEL: @across_loops
// CHECK: scf.for {{.*}} iter_args(%[[S:[^ ]*]] = %c0_i32{{[_0-9]*}}, %[[P:[^ ]*]] = %false)
// CHECK: %[[AFTER:.*]]:2 = scf.for {{.*}} iter_args(%[[STAGE:[^ ]*]] = %[[S]], %[[PHASE:[^ ]*]] = %[[P]])
// CHECK: %[[WRAPS:.*]] = arith.cmpi eq, %[[STAGE]], %c2
// CHECK-DAG: %[[PLUS:.*]] = arith.addi %[[STAGE]], %c1
// CHECK-DAG: %[[NEXT:.*]] = arith.select %[[WRAPS]], %c0{{.*}}, %[[PLUS]]
// CHECK-DAG: %[[FLIPPED:.*]] = arith.xori %[[PHASE]], %[[WRAPS]]
// CHECK-DAG: fp8gemm.ring.wait %{{.*}} at %[[STAGE]], %[[PHASE]]
// CHECK: scf.yield %[[NEXT]], %[[FLIPPED]]
// CHECK: scf.yield %[[AFTER]]#0, %[[AFTER]]#1
// DOCS(assign-stages): scf|ring|= arith.[^c]|cmpi
func.func @across_loops(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <3 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      scf.for %t = %n to %n step %n : i32 {
        scf.for %k = %n to %n step %n : i32 {
          %slot, %tile = fp8gemm.ring.wait %ring : <3 x [!tile]>
          fp8gemm.ring.release %slot
        }
      }
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>

// A branch that takes no slot leaves the position as it was.
// CHECK-LABEL: @branch
// CHECK: %[[AFTER:.*]]:2 = scf.if
// CHECK: fp8gemm.ring.wait
// CHECK: } else {
// CHECK-NEXT: scf.yield %c0_i32, %false
// CHECK: fp8gemm.ring.wait %{{.*}} at %[[AFTER]]#0, %[[AFTER]]#1
func.func @branch(%c: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <3 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      scf.if %c {
        %slot, %tile = fp8gemm.ring.wait %ring : <3 x [!tile]>
        fp8gemm.ring.release %slot
      }
      %slot, %tile = fp8gemm.ring.wait %ring : <3 x [!tile]>
      fp8gemm.ring.release %slot
    }
  }
  return
}

// -----

!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>

// CHECK-LABEL: @one_slot
// CHECK: at %[[STAGE:.*]], %false
// CHECK: at %[[STAGE]], %true
func.func @one_slot() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %ring = fp8gemm.ring : <1 x [!tile]>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot, %tile = fp8gemm.ring.wait %ring : <1 x [!tile]>
      fp8gemm.ring.release %slot
      %again, %same = fp8gemm.ring.wait %ring : <1 x [!tile]>
      fp8gemm.ring.release %again
    }
  }
  return
}

// -----

!a = memref<?x?xf8E4M3FN>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>

// The other CTA releases this one's slots, so a loader that multicasts acquires each once
// more before it exits.
// CHECK-LABEL: @drain
// CHECK: fp8gemm.ring.commit
// CHECK: scf.for %{{.*}} = %c0{{.*}} to %c3{{.*}} step %c1
// CHECK: fp8gemm.ring.acquire %{{.*}} at
// CHECK-NOT: fp8gemm.ring.commit
// CHECK: fp8gemm.role consumer
// CHECK-NOT: scf.for
func.func @drain(%a: !a, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, cluster_n = 2> {
    %ring = fp8gemm.ring : <3 x [!tile]>
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
      %slot, %tile = fp8gemm.ring.acquire %ring : <3 x [!tile]>
      fp8gemm.copy_in multicast %a[%n, %n] to %tile of %slot : !a, !tile
      fp8gemm.ring.commit %slot
    }
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %slot, %tile = fp8gemm.ring.wait %ring : <3 x [!tile]>
      fp8gemm.ring.release %slot
    }
  }
  return
}
