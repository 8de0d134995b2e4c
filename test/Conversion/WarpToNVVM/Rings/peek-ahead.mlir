// RUN: fp8-opt %s --split-input-file --fp8gemm-peek-ahead | FileCheck %s

// A second run changes nothing.
// RUN: fp8-opt %s --split-input-file --fp8gemm-peek-ahead --fp8gemm-peek-ahead | FileCheck %s

!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @known_in_time
// CHECK: scf.for {{.*}}, %[[MUST_WAIT:[^ ]*]] = %true
// CHECK-NEXT: scf.if %[[MUST_WAIT]]
// CHECK-NEXT: nvgpu.mbarrier.try_wait.parity
// CHECK: %[[NEXT:.*]] = arith.xori
// CHECK: fp8gemm.mma.start
// CHECK: %[[PARITY:.*]] = arith.extui %[[NEXT]]
// CHECK: %[[FULL:.*]] = nvvm.mbarrier.test.wait %{{.*}}, %[[PARITY]]
// CHECK: %[[WILL_WAIT:.*]] = arith.xori %[[FULL]], %true
// CHECK-NEXT: fp8gemm.mma.wait
// CHECK: scf.yield %[[NEXT]], %[[WILL_WAIT]]
// DOCS(peek-ahead): scf|mbarrier\.t|xori|mma
func.func @known_in_time(%full: !barriers, %stage: index, %phase: i1, %tile: !tile, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %last = scf.for %k = %n to %n step %n iter_args(%parity = %phase) -> i1 : i32 {
        nvgpu.mbarrier.try_wait.parity %full[%stage], %parity, %stage : !barriers
        %next = arith.xori %parity, %phase : i1
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
        scf.yield %next : i1
      }
    }
  }
  return
}

// -----

!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>
!piece = vector<64x64xf32>

// CHECK-LABEL: @known_too_late
// CHECK-NOT: nvvm.mbarrier.test.wait
// CHECK: return
func.func @known_too_late(%full: !barriers, %stage: index, %phase: i1, %tile: !tile, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %last = scf.for %k = %n to %n step %n iter_args(%parity = %phase) -> i1 : i32 {
        nvgpu.mbarrier.try_wait.parity %full[%stage], %parity, %stage : !barriers
        %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
        %product = fp8gemm.mma.wait %product_start : <!piece>
        %next = arith.xori %parity, %phase : i1
        scf.yield %next : i1
      }
    }
  }
  return
}
