// fp8-run generates and checks each form of quantisation.

// RUN: rm -rf %t && split-file %s %t
// RUN: fp8-run %examples/quantize.mlir --m 20 | FileCheck %s --check-prefixes=EXAMPLE,CHECK
// RUN: fp8-run %t/stack.mlir --groups 2 --m 130 --k 70 | FileCheck %s --check-prefixes=STACK,CHECK
// RUN: fp8-run %t/gather.mlir --m 50 --n 140 --k 40 | FileCheck %s --check-prefixes=GATHER,CHECK
// RUN: fp8-run %t/scatter.mlir --m 9 --n 30 --k 200 --row-major-scales | FileCheck %s
// EXAMPLE: problem quantize: quantize bf16 [20, 1024] -> f8E4M3FN [20, 1024], scales f32 [20, 8]
// STACK: f32 [2, 130, 70] -> f8E5M2 [2, 70, 130], scales f32 [2, 1, 2], transpose
// GATHER: f16 [50, 40] -> f8E4M3FN [40, 140], scales f32 [40, 2], gather, transpose
// CHECK: check passed: data and scales exactly equal the reference

// A kernel that does not compute what its artifact says fails.
// RUN: fp8-compile %examples/quantize.mlir -o %t.json
// RUN: sed -E 's/("power_of_two": *)false/\1true/' %t.json | not fp8-run - --m 4 \
// RUN:   | FileCheck %s --check-prefix=SCALE
// SCALE: check FAILED: scales[0, 0] is {{.*}}, not
// RUN: sed 's/e4m3x2/e5m2x2/g' %t.json | not fp8-run - --m 4 | FileCheck %s --check-prefix=DATA
// DATA: check FAILED: data[0, {{[0-9]}}] is {{.*}}, not

// The result of a scatter that names a row twice is not defined.
// RUN: python3 %S/Inputs/write-npy.py %t
// RUN: not fp8-run %t/scatter.mlir --input scatter=%t/repeats.npy 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REPEAT
// REPEAT: error: the scatter names row 1 twice

// RUN: fp8-compile %t/scatter.mlir | sed -E 's/("transpose": *)false/\1true/' \
// RUN:   | not fp8-run - 2>&1 | FileCheck %s --check-prefix=EXCLUDES
// EXCLUDES: problem.scatter needs a block of one row, and excludes gather and transpose

//--- stack.mlir
!x = tensor<?x?x?xf32>
!q = tensor<?x?x?xf8E5M2>
func.func @stack(%x: !x, %q: !q, %s: !x) -> (!q, !x) {
  %result:2 = fp8gemm.quantize x(%x : !x) outs(%q : !q) scales<128x128>(%s : !x)
      {transpose, power_of_two} -> !q, !x
  return %result#0, %result#1 : !q, !x
}

//--- gather.mlir
!q = tensor<?x?xf8E4M3FN>
!s = tensor<?x?xf32>
func.func @gather(%x: tensor<?x?xf16>, %rows: tensor<?xi32>, %q: !q, %s: !s) -> (!q, !s) {
  %result:2 = fp8gemm.quantize x(%x : tensor<?x?xf16>) gather(%rows : tensor<?xi32>)
      outs(%q : !q) scales<1x128>(%s : !s) {transpose, min_amax = 1.0e-4 : f32} -> !q, !s
  return %result#0, %result#1 : !q, !s
}

//--- scatter.mlir
!q = tensor<?x?xf8E4M3FN>
!s = tensor<?x?xf32>
func.func @scatter(%x: tensor<?x?xbf16>, %rows: tensor<?x3xi32>, %q: !q, %s: !s) -> (!q, !s) {
  %result:2 = fp8gemm.quantize x(%x : tensor<?x?xbf16>) scatter(%rows : tensor<?x3xi32>)
      outs(%q : !q) scales<1x128>(%s : !s) -> !q, !s
  return %result#0, %result#1 : !q, !s
}
