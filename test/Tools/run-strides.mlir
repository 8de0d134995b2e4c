// fp8-run lays arguments out as the function's types demand.

// RUN: rm -rf %t && split-file %s %t
// RUN: fp8-run %t/plain.mlir --m 70 --exact | FileCheck %s
// RUN: fp8-run %t/strided.mlir --exact --row-major-scales | FileCheck %s
// CHECK: check passed: all 70 rows exactly equal

// RUN: fp8-compile %t/strided.mlir --emit=plan | tr -d ' \n' | FileCheck %s --check-prefix=PLAN
// PLAN: "name":"a_scales","shape":[70,2],"strides":[1,null]

// RUN: sed 's/strided<\[5, 2\]>/strided<[-5, 2]>/' %t/strided.mlir | not fp8-run - 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: a tensor cannot have the negative stride -5

// RUN: fp8-run %t/square.mlir --m 70 --n 70 --exact | FileCheck %s
// RUN: not fp8-run %t/square.mlir --m 70 --n 8 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: argument 'a' would need both the shapes [70, 128] and [8, 128]

//--- plain.mlir
!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<136x256xf8E4M3FN>
!sb = memref<2x2xf32>
!d = memref<?x136xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb) outs(%d : !d)
  return
}

//--- strided.mlir
!a = memref<70x256xf8E4M3FN, strided<[512, 1]>>
!sa = memref<70x2xf32, strided<[1, ?]>>
!b = memref<136x256xf8E4M3FN>
!sb = memref<2x2xf32, strided<[5, 2]>>
!d = memref<70x136xf32, strided<[1, 71]>>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb) outs(%d : !d)
      {unaligned_output}
  return
}

//--- square.mlir
!a = memref<?x128xf8E4M3FN>
!s = memref<?x1xf32>
!d = memref<?x?xf32, strided<[?, 1]>>
func.func @f(%a: !a, %s: !s, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%a : !a) scales<1x128>(%s : !s) outs(%d : !d)
  return
}
