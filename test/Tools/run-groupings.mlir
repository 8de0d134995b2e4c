// fp8-run generates and checks every grouping, with random and given sizes.

// RUN: split-file %s %t
// DEFINE: %{run} = fp8-run --n 72 --k 256

// RUN: %{run} %t/contiguous.mlir --m 400 | FileCheck %s --check-prefix=PASSED
// RUN: %{run} %t/masked.mlir --m 40 | FileCheck %s --check-prefix=PASSED
// RUN: %{run} %t/batched.mlir --m 70 --groups 3 | FileCheck %s --check-prefix=PASSED
// RUN: %{run} %t/aligned.mlir --m 400 --seed 1 | FileCheck %s --check-prefix=PASSED
// RUN: %{run} %t/k_grouped.mlir --m 40 --groups 3 | FileCheck %s --check-prefix=PASSED
// PASSED: problem {{.*}} G={{[34]}} M=
// PASSED: check passed: all {{[1-9][0-9]*}} rows match

// RUN: %{run} %t/contiguous.mlir --group-sizes 130,0,7 --exact | FileCheck %s -DM=263 -DKIND=contiguous
// RUN: %{run} %t/masked.mlir --group-sizes 130,0,7 --exact | FileCheck %s -DM=130 -DKIND=masked
// RUN: %{run} %t/aligned.mlir --group-sizes 130,0,7 --exact | FileCheck %s -DM=263 -DKIND=offsets
// CHECK: problem {{.*}} G=3 M=[[M]] N=72 K=256
// CHECK: groups [[KIND]], rows [130, 0, 7]
// CHECK: check passed: all 137 rows exactly equal

// RUN: fp8-run %t/k_grouped.mlir --m 9 --n 72 --group-sizes 256,0,128 --exact \
// RUN:   | FileCheck %s --check-prefix=K
// K: problem k_grouped: G=3 M=9 N=72 K=384, f8E4M3FN x f8E4M3FN -> f32, accumulate
// K: groups k_grouped, K [256, 0, 128]
// K: check passed: all 27 rows exactly equal

// RUN: sed 's/<k_grouped>/<k_flat>/' %t/k_grouped.mlir > %t/k_flat.mlir
// RUN: fp8-run %t/k_flat.mlir --m 9 --n 72 --group-sizes 256,0,128 --exact \
// RUN:   | FileCheck %s --check-prefix=FLAT
// FLAT: groups k_flat, K [256, 0, 128]
// FLAT: check passed: all 27 rows exactly equal

// RUN: not fp8-run %t/k_grouped.mlir --group-sizes 100 2>&1 | FileCheck %s --check-prefix=BAD-K
// BAD-K: fp8-run: error: argument '{{.*}}' gives group 0 a K of 100

// RUN: not fp8-run %t/masked.mlir --groups 2 --group-sizes 1 2>&1 | FileCheck %s --check-prefix=COUNT
// COUNT: fp8-run: error: the command line has G = 2, but --group-sizes has 1

// RUN: not fp8-run %t/batched.mlir --group-sizes 1,2 2>&1 | FileCheck %s --check-prefix=BATCH
// BATCH: fp8-run: error: 'batched' has no groups to give sizes to

//--- batched.mlir
!a = tensor<?x?x?xf8E4M3FN>
!s = tensor<?x?x?xf32>
!d = tensor<?x?x?xbf16>
func.func @batched(%a: !a, %a_scales: !s, %b: !a, %b_scales: !s, %d: !d) -> !d {
  %result = fp8gemm.batch_matmul
      a(%a : !a) scales<1x128>(%a_scales : !s) b(%b : !a) scales<128x128>(%b_scales : !s) outs(%d : !d) -> !d
  return %result : !d
}

//--- contiguous.mlir
!a = tensor<?x?xf8E4M3FN>
!b = tensor<?x?x?xf8E4M3FN>
!d = tensor<?x?xbf16>
func.func @contiguous(%a: !a, %a_scales: tensor<?x?xf32>, %b: !b, %b_scales: tensor<?x?x?xf32>,
    %groups: tensor<?xi32>, %d: !d) -> !d {
  %result = fp8gemm.grouped_matmul
      a(%a : !a) scales<1x128>(%a_scales : tensor<?x?xf32>)
      b(%b : !b) scales<128x128>(%b_scales : tensor<?x?x?xf32>)
      groups<contiguous>(%groups : tensor<?xi32>) outs(%d : !d) {zero_padding} -> !d
  return %result : !d
}

//--- masked.mlir
!a = tensor<?x?x?xf8E4M3FN>
!b = tensor<?x?x?xf8E4M3FN>
!d = tensor<?x?x?xbf16>
func.func @masked(%a: !a, %a_scales: tensor<?x?x?xf32>, %b: !b, %b_scales: tensor<?x?x?xf32>,
    %groups: tensor<?xi32>, %d: !d) -> !d {
  %result = fp8gemm.grouped_matmul
      a(%a : !a) scales<1x128>(%a_scales : tensor<?x?x?xf32>)
      b(%b : !b) scales<128x128>(%b_scales : tensor<?x?x?xf32>)
      groups<masked>(%groups : tensor<?xi32>) outs(%d : !d) -> !d
  return %result : !d
}

//--- aligned.mlir
!a = tensor<?x?xf8E4M3FN>
!b = tensor<?x?x?xf8E4M3FN>
!d = tensor<?x?xbf16>
func.func @aligned(%a: !a, %a_scales: tensor<?x?xf32>, %b: !b, %b_scales: tensor<?x?x?xf32>,
    %groups: tensor<?xi32>, %d: !d) -> !d {
  %result = fp8gemm.grouped_matmul
      a(%a : !a) scales<1x128>(%a_scales : tensor<?x?xf32>)
      b(%b : !b) scales<128x128>(%b_scales : tensor<?x?x?xf32>)
      groups<offsets, alignment = 128>(%groups : tensor<?xi32>) outs(%d : !d) -> !d
  return %result : !d
}

//--- k_grouped.mlir
!a = tensor<?x?xf8E4M3FN>
!b = tensor<?x?xf8E4M3FN>
!d = tensor<?x?x?xf32>
func.func @k_grouped(%a: !a, %a_scales: tensor<?x?xf32>, %b: !b, %b_scales: tensor<?x?xf32>,
    %groups: tensor<?xi32>, %d: !d) -> !d {
  %result = fp8gemm.grouped_matmul
      a(%a : !a) scales<1x128>(%a_scales : tensor<?x?xf32>)
      b(%b : !b) scales<1x128>(%b_scales : tensor<?x?xf32>)
      groups<k_grouped>(%groups : tensor<?xi32>) outs(%d : !d) {accumulate} -> !d
  return %result : !d
}
