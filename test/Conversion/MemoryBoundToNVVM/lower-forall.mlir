// RUN: fp8-opt %s --fp8gemm-lower-forall --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: %[[GRID:.*]] = arith.index_cast %arg0
// CHECK: fp8gemm.launch_threads grid %[[GRID]] threads 64 shared 0 {
// CHECK-NEXT: nvvm.griddepcontrol wait
// CHECK-NEXT: nvvm.griddepcontrol launch_dependents
// CHECK-NEXT: nvvm.read.ptx.sreg.ctaid.x
// CHECK-NEXT: %[[CTA:.*]] = arith.index_cast
// CHECK-NEXT: nvvm.read.ptx.sreg.tid.x
// CHECK-NEXT: %[[THREAD:.*]] = arith.index_cast
// CHECK-NEXT: arith.subi %[[CTA]], %[[THREAD]]
// DOCS(lower-forall): forall|launch_threads|sreg|index_cast|subi
func.func @grid(%count: index) {
  scf.forall (%cta) in (%count) {
    scf.forall (%thread) in (64) {
      %difference = arith.subi %cta, %thread : index
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

// -----

// CHECK-LABEL: @arrays
// CHECK: fp8gemm.launch_threads grid %{{.*}} threads 32 shared 96
// CHECK: %[[OFFSET:.*]] = arith.constant 64 : index
// CHECK: %[[SECOND:.*]] = memref.view %{{.*}}[%[[OFFSET]]][] {{.*}} to memref<8xi32, 3>
// CHECK: memref.store %arg0, %[[SECOND]]
func.func @arrays(%value: i32) {
  scf.forall (%cta) in (4) {
    %first = memref.alloc() : memref<16xi32, 3>
    %second = memref.alloc() : memref<8xi32, 3>
    scf.forall (%thread) in (32) {
      memref.store %value, %second[%thread] : memref<8xi32, 3>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

// -----

// CHECK-LABEL: @concurrent
// CHECK: nvvm.griddepcontrol launch_dependents
// CHECK: gpu.barrier
// CHECK-NEXT: nvvm.griddepcontrol wait
func.func @concurrent() {
  fp8gemm.dependent concurrent {
    scf.forall (%cta) in (4) {
      scf.forall (%thread) in (32) {
        gpu.barrier
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.block<x>]}
  }
  return
}

// -----

func.func @unmapped() {
  // expected-error @+1 {{must count CTAs from 0 in one dimension}}
  scf.forall (%cta) in (4) {
  }
  return
}

// -----

func.func @part_of_a_warp() {
  scf.forall (%cta) in (4) {
    // expected-error @+1 {{needs a constant power of two of threads, from 32 to 1024}}
    scf.forall (%thread) in (48) {
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
