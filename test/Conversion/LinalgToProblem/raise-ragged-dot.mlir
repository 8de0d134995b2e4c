// RUN: fp8-opt %s --fp8gemm-raise=explain --verify-diagnostics | FileCheck %s
// RUN: %compare %s "" 'func.func(fp8gemm-raise),fp8gemm-to-linalg'

// The starts may also be the ends, shifted.
// RUN: sed 's/ins(%%starts,/ins(%%shifted,/' %s | fp8-opt --fp8gemm-raise | FileCheck %s

// Each of these gives other rows to the groups.
// RUN: sed 's/cmpi slt/cmpi sle/' %s | fp8-opt --fp8gemm-raise | FileCheck %s --check-prefix=OTHER
// RUN: sed 's/low\[2\] high\[0\]/low[1] high[1]/' %s | fp8-opt --fp8gemm-raise | FileCheck %s --check-prefix=OTHER
// RUN: sed 's/linalg.index 1/linalg.index 2/' %s | fp8-opt --fp8gemm-raise | FileCheck %s --check-prefix=OTHER
// RUN: sed 's/linalg.sub/linalg.add/' %s | fp8-opt --fp8gemm-raise | FileCheck %s --check-prefix=OTHER
// RUN: sed 's/ins(%%starts,/ins(%%shifted,/; s/%%ends\[0\]/%%ends[1]/' %s | fp8-opt --fp8gemm-raise \
// RUN:   | FileCheck %s --check-prefix=OTHER
// OTHER: func.func
// OTHER-NOT: fp8gemm.grouped_matmul

!a = tensor<10x16xf8E4M3FN>
!b = tensor<3x8x16xf8E4M3FN>
!masked = tensor<3x10x16xf8E4M3FN>
!d = tensor<10x8xf32>
!each = tensor<3xi32>
#group = affine_map<(g, m, k) -> (g)>

//      CHECK: %[[ENDS:.*]] = linalg.generic {{.*}} ins(%arg2 : tensor<3xi32>)
//      CHECK: fp8gemm.grouped_matmul a(%arg0 {{.*}} b(%arg1 {{.*}} groups<offsets>(%[[ENDS]]
// CHECK-SAME: zero_padding
func.func @ragged_dot(%a: !a, %b: !b, %sizes: !each {data.values = [3, 0, 5]}) -> !d {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %nothing = arith.constant 0.0 : f8E4M3FN
  %padded = tensor.pad %sizes low[2] high[0] {
  ^bb0(%_: index):
    tensor.yield %c0 : i32
  } : !each to tensor<5xi32>
  %no_sums = tensor.empty() : !each
  %no_rows = linalg.fill ins(%c0 : i32) outs(%no_sums : !each) -> !each
  %window = tensor.empty() : tensor<3xf32>
  %ends = linalg.generic {indexing_maps = [affine_map<(g, w) -> (g + w)>, affine_map<(g, w) -> (w)>,
      affine_map<(g, w) -> (g)>], iterator_types = ["parallel", "reduction"]}
      ins(%padded, %window : tensor<5xi32>, tensor<3xf32>) outs(%no_rows : !each) {
  ^bb0(%size: i32, %_: f32, %sum: i32):
    %next = arith.addi %sum, %size : i32
    linalg.yield %next : i32
  } -> !each
  %starts = linalg.sub ins(%ends, %sizes : !each, !each) outs(%no_sums : !each) -> !each
  %first = arith.constant dense<0> : tensor<1xi32>
  %others = tensor.extract_slice %ends[0] [2] [1] : !each to tensor<2xi32>
  %shifted = tensor.concat dim(0) %first, %others : (tensor<1xi32>, tensor<2xi32>) -> !each

  %no_masked = tensor.empty() : !masked
  %masked = linalg.generic {indexing_maps = [#group, #group, affine_map<(g, m, k) -> (m, k)>,
      affine_map<(g, m, k) -> (g, m, k)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%starts, %ends, %a : !each, !each, !a) outs(%no_masked : !masked) {
  ^bb0(%start: i32, %end: i32, %x: f8E4M3FN, %_: f8E4M3FN):
    %m = linalg.index 1 : index
    %row = arith.index_cast %m : index to i32
    %has_started = arith.cmpi sle, %start, %row : i32
    %goes_on = arith.cmpi slt, %row, %end : i32
    %is_within = arith.andi %has_started, %goes_on : i1
    %kept = arith.select %is_within, %x, %nothing : f8E4M3FN
    linalg.yield %kept : f8E4M3FN
  } -> !masked
  %no_d = tensor.empty() : !d
  %zeros = linalg.fill ins(%zero : f32) outs(%no_d : !d) -> !d
  %0 = linalg.contract indexing_maps = [affine_map<(m, n, k, g) -> (g, m, k)>,
      affine_map<(m, n, k, g) -> (g, n, k)>, affine_map<(m, n, k, g) -> (m, n)>]
      ins(%masked, %b : !masked, !b) outs(%zeros : !d) -> !d
  return %0 : !d
}
