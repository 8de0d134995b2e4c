// RUN: fp8-opt %s --fp8gemm-offload-linalg --verify-diagnostics | FileCheck %s
// RUN: fp8-opt %s --fp8gemm-lower-to-host | FileCheck %s --check-prefix=HOST
// RUN: not fp8-opt %s --fp8gemm-lower-to-host=forbid-host-work 2>&1 | FileCheck %s --check-prefix=FORBID

// FORBID: error: {{.*}} runs on the host

!a = memref<8x128xf8E4M3FN>
!s = memref<8x1xf32>
!d = memref<8x8xf32>

// DOCS(offload-linalg): linalg|copy|matmul
// CHECK-LABEL: @all_on_the_device
//       CHECK: linalg.transpose {{.*}}fp8gemm.on_device
//       CHECK: linalg.copy {fp8gemm.on_device}
//  HOST-LABEL: @all_on_the_device
//    HOST-NOT: {{linalg|fp8gemmHostWait}}
//  HOST-COUNT-3: call @fp8gemmHostLaunch
//    HOST-NOT: {{linalg|fp8gemmHostWait}}
//  HOST-LABEL: @left_for_the_host
func.func @all_on_the_device(%w: memref<128x8xf8E4M3FN>, %a: !a, %s: !s, %d: !d, %e: !d) {
  linalg.transpose ins(%w : memref<128x8xf8E4M3FN>) outs(%a : !a) permutation = [1, 0]
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  memref.copy %d, %e : !d to !d
  return
}

// CHECK-LABEL: @left_for_the_host
//   CHECK-NOT: on_device
func.func @left_for_the_host(%a: !a, %s: !s, %d: !d, %e: !d, %wide: memref<8xf64>, %value: f32, %i: index) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  // expected-remark @+1 {{'linalg.matmul' runs on the host: it is a contraction}}
  linalg.matmul ins(%d, %d : !d, !d) outs(%e : !d)
  // expected-remark @+1 {{a kernel cannot run its math.sin}}
  linalg.map {math.sin} ins(%d : !d) outs(%e : !d)
  // expected-remark @+1 {{it uses a scalar that the host computes}}
  linalg.fill ins(%value : f32) outs(%e : !d)
  // expected-remark @+1 {{a kernel takes at most 3 dimensions of}}
  linalg.negf ins(%wide : memref<8xf64>) outs(%wide : memref<8xf64>)
  %stack = memref.alloca() : !d
  // expected-remark @+1 {{it uses memory that cannot be moved to the device}}
  memref.copy %stack, %e : !d to !d
  // expected-remark @+1 {{'memref.store' runs on the host: it is not a linalg op}}
  memref.store %value, %d[%i, %i] : !d
  return
}

// expected-remark @+1 {{all of 'no_kernels' runs on the host: it has no op that was raised}}
func.func @no_kernels(%d: !d) {
  linalg.negf ins(%d : !d) outs(%d : !d)
  return
}
