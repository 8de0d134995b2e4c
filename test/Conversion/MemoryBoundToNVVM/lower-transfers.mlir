// RUN: fp8-opt %s --fp8gemm-lower-transfers --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @one_read
// CHECK: scf.if
// CHECK:   ld.global.v4.b32
// CHECK: else
// CHECK:   scf.for
// CHECK:     ld.global.b16
// DOCS(lower-transfers): transfer|scf.(if|for)|inline_asm
func.func @one_read(%grid: i32, %x: memref<?xbf16>, %i: index) {
  %zero = arith.constant 0.0 : bf16
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    %0 = vector.transfer_read %x[%i], %zero : memref<?xbf16>, vector<8xbf16>
  }
  return
}

// CHECK-LABEL: @together
// CHECK: scf.if
// CHECK-COUNT-4: ld.global.v4.b32
// CHECK: } else {
// CHECK: scf.for
// CHECK-COUNT-2: ld.global.b16
// CHECK: scf.if
// CHECK-COUNT-2: st.global.v4.b32
// CHECK: } else {
// CHECK: st.global.b16
func.func @together(%grid: i32, %x: memref<?x?xbf16>, %i: index, %j: index) {
  %zero = arith.constant 0.0 : bf16
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    %0 = vector.transfer_read %x[%i, %i], %zero : memref<?x?xbf16>, vector<16xbf16>
    %1 = vector.transfer_read %x[%j, %i], %zero : memref<?x?xbf16>, vector<16xbf16>
    vector.transfer_write %1, %x[%i, %j] : vector<16xbf16>, memref<?x?xbf16>
  }
  return
}

// CHECK-LABEL: @each_element_masked
// CHECK: fp8gemm.address written %arg1
// CHECK-NOT: scf.if
// CHECK-COUNT-4: st.global.b32
func.func @each_element_masked(%grid: i32, %x: memref<?xi32>, %i: index, %value: vector<4xi32>,
                               %mask: vector<4xi1>) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    vector.transfer_write %value, %x[%i], %mask : vector<4xi32>, memref<?xi32>
  }
  return
}

// CHECK-LABEL: @maximum
// CHECK: llvm.atomicrmw max
// CHECK: } else {
// CHECK: llvm.atomicrmw umin
func.func @maximum(%grid: i32, %x: memref<?xf32>, %i: index, %value: f32) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    %0 = memref.atomic_rmw maxnumf %value, %x[%i] : (f32, memref<?xf32>) -> f32
  }
  return
}

// -----

func.func @matrix(%grid: i32, %x: memref<?x?xf32>, %i: index, %value: vector<2x2xf32>) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    // expected-error @+1 {{must move a 1-D vector of an argument's elements}}
    vector.transfer_write %value, %x[%i, %i] : vector<2x2xf32>, memref<?x?xf32>
  }
  return
}

// -----

func.func @sum(%grid: i32, %x: memref<?xf32>, %i: index, %value: f32) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    // expected-error @+1 {{must be a maxnumf on an argument of f32}}
    %0 = memref.atomic_rmw addf %value, %x[%i] : (f32, memref<?xf32>) -> f32
  }
  return
}

// -----

func.func @shared_maximum(%grid: i32, %i: index, %value: i32) {
  fp8gemm.launch_threads grid %grid threads 32 shared 64 {
    %shared = fp8gemm.shared_memory
    %counts = memref.view %shared[%i][] : memref<0xi8, 3> to memref<16xi32, 3>
    // expected-error @+1 {{must be an addi on a shared array of i32}}
    %0 = memref.atomic_rmw maxs %value, %counts[%i] : (i32, memref<16xi32, 3>) -> i32
  }
  return
}
