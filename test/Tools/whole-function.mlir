// RUN: split-file %s %t
// RUN: fp8-compile %t/views.mlir --emit=plan --m 8 | tr -d ' \n' | FileCheck %s
// RUN: fp8-compile %t/views.mlir --m 8 | FileCheck %s --check-prefix=DATA
// RUN: fp8-compile %t/views.mlir --emit=signature | tr -d ' \n' | FileCheck %s --check-prefix=SIGNATURE
// RUN: fp8-run %t/views.mlir --no-check --m 5 --device=emulator -o %t/d.npy | FileCheck %s --check-prefix=RUNS
// RUN: fp8-run %t/cast.mlir --no-check --device=emulator -o %t/d.npy | FileCheck %s --check-prefix=UNSCALED
// RUN: not fp8-run %t/views.mlir --no-check --n 5 2>&1 | FileCheck %s --check-prefix=SIZES
// RUN: fp8-compile %t/views.mlir --m 8 --emit=c -o %t/views.c
// RUN: %cc %t/main.c %t/views.c -I%t %link_runtime -o %t/main && %t/main | FileCheck %s --check-prefix=OUTPUT
// RUN: fp8-compile %t/views.mlir --m 8 | sed 's/AAAAQA==/AAAA/' | not fp8-run - --no-check --device=emulator 2>&1 | FileCheck %s --check-prefix=SHORT
// RUN: fp8-compile %t/views.mlir --m 8 | sed 's/AAAAQA==/A A/' | not fp8-run - --no-check 2>&1 | FileCheck %s --check-prefix=BASE64
// RUN: not fp8-compile %t/elided.mlir 2>&1 | FileCheck %s --check-prefix=ELIDED
// RUN: not fp8-compile %t/uninitialised.mlir 2>&1 | FileCheck %s --check-prefix=ELIDED
// RUN: not fp8-compile %t/four.mlir 2>&1 | FileCheck %s --check-prefix=FOUR
// RUN: seq -s, -f '%%%%x%%g: tensor<f32>' 65 | sed 's/.*/func.func @many(&) { return }/' | not fp8-compile - --emit=signature 2>&1 | FileCheck %s --check-prefix=MANY

// CHECK: "contiguous":true,"name":"argument0"
// CHECK: "contiguous":true,"name":"output0","shape":[2,null,64],"sizes":[2,["size",0,1],64]
// CHECK: "intermediates":[{"data":"","name":"constant0"
// CHECK: "kind":"tensor_map","offset":["stride",1,0]
// CHECK: "results":[{"argument":3,"sizes":[2,["size",0,1],64]}]
// CHECK: "version":2

// DATA: "data":"AAAAQA=="
// SIGNATURE: "choices":[{"ends":[{{.*}}],"m":["mul",2,["size",0,1]]}]
// RUNS: views: [2, 5, 128] [2, 64, 128] [1, 1] [2, 5, 64]
// UNSCALED: warning the FP8 values of 'output 0' are saved without their scales
// SIZES: give --m for all that are dynamic, or --input
// OUTPUT: rank 3: 2 7 64, strides 448 64 1
// OUTPUT-NEXT: takes 4 arguments with its outputs, but was given 3
// SHORT: the 3 bytes of 'constant 0' do not match its sizes and strides
// BASE64: is not in Base64
// ELIDED: a constant must come with its data
// FOUR: with more than 3 dimensions it must be dense, and have at most one dynamic size before its last two
// MANY: has 65 arguments and outputs, but the runtime takes at most 64; split the function

//--- cast.mlir
func.func @cast(%x: tensor<4x16xf32>) -> tensor<4x16xf8E4M3FN> {
  %empty = tensor.empty() : tensor<4x16xf8E4M3FN>
  %cast = linalg.copy ins(%x : tensor<4x16xf32>) outs(%empty : tensor<4x16xf8E4M3FN>) -> tensor<4x16xf8E4M3FN>
  return %cast : tensor<4x16xf8E4M3FN>
}

//--- views.mlir
!s = tensor<1x1xf32>
func.func @views(%x: tensor<2x?x128xf8E4M3FN>, %w: tensor<2x64x128xf8E4M3FN>, %s: !s) -> tensor<2x?x64xbf16> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %two = arith.constant dense<2.0> : !s
  %a = tensor.collapse_shape %x [[0, 1], [2]] : tensor<2x?x128xf8E4M3FN> into tensor<?x128xf8E4M3FN>
  %b = tensor.extract_slice %w[1, 0, 0] [1, 64, 128] [1, 1, 1] : tensor<2x64x128xf8E4M3FN> to tensor<64x128xf8E4M3FN>
  %m = tensor.dim %a, %c0 : tensor<?x128xf8E4M3FN>
  %length = tensor.dim %x, %c1 : tensor<2x?x128xf8E4M3FN>
  %empty = tensor.empty(%m) : tensor<?x64xbf16>
  %d = fp8gemm.matmul a(%a : tensor<?x128xf8E4M3FN>) scales<?x?>(%s : !s) b(%b : tensor<64x128xf8E4M3FN>) scales<?x?>(%two : !s)
      outs(%empty : tensor<?x64xbf16>) -> tensor<?x64xbf16>
  %0 = tensor.expand_shape %d [[0, 1], [2]] output_shape [2, %length, 64] : tensor<?x64xbf16> into tensor<2x?x64xbf16>
  return %0 : tensor<2x?x64xbf16>
}

//--- main.c
#include "views.h"

#include <inttypes.h>
#include <stdio.h>

int main(void) {
  Fp8gemmDevice *device;
  Fp8gemmProgram *program;
  Fp8gemmTensor tensors[4] = {{NULL, FP8GEMM_TYPE_F8E4M3FN, 3, {2, 7, 128}, {0}},
                              {NULL, FP8GEMM_TYPE_F8E4M3FN, 3, {2, 64, 128}, {0}},
                              {NULL, FP8GEMM_TYPE_F32, 2, {1, 1}, {0}}};
  if (fp8gemmDeviceOpenEmulator(0, 0, &device) || views_load(device, &program) ||
      fp8gemmProgramDescribeOutputs(program, tensors, 4))
    return 1;
  Fp8gemmTensor d = tensors[3];
  printf("rank %d: %" PRId64 " %" PRId64 " %" PRId64 ", strides %" PRId64 " %" PRId64 " %" PRId64 "\n",
         d.rank, d.sizes[0], d.sizes[1], d.sizes[2], d.strides[0], d.strides[1], d.strides[2]);
  Fp8gemmError *error = fp8gemmProgramDescribeOutputs(program, tensors, 3);
  puts(fp8gemmErrorGetMessage(error));
  fp8gemmErrorDestroy(error);
  fp8gemmProgramDestroy(program);
  fp8gemmDeviceDestroy(device);
}

//--- elided.mlir
func.func @elided() -> tensor<8xf32> {
  %0 = arith.constant dense_resource<__elided__> : tensor<8xf32>
  return %0 : tensor<8xf32>
}

//--- four.mlir
func.func @four(%x: tensor<?x?x2x2xf32>) -> tensor<?x?x2x2xf32> {
  %0 = linalg.negf ins(%x : tensor<?x?x2x2xf32>) outs(%x : tensor<?x?x2x2xf32>) -> tensor<?x?x2x2xf32>
  return %0 : tensor<?x?x2x2xf32>
}

//--- uninitialised.mlir
memref.global "private" constant @nothing : memref<4xf32> = uninitialized
func.func @copy(%x: memref<4xf32>) {
  %0 = memref.get_global @nothing : memref<4xf32>
  memref.copy %0, %x : memref<4xf32> to memref<4xf32>
  return
}
