// RUN: fp8-opt %s --fp8gemm-normalize | FileCheck %s
// RUN: %compare %s "" 'func.func(fp8gemm-normalize)'

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!rows = tensor<?x4xf32>

// DOCS(normalize): reshape|expand_shape|arith\.(mul|div|select)
// CHECK-LABEL: @view_with_an_inferred_size
//   CHECK-NOT: arith.divsi
//   CHECK-NOT: cf.assert
//       CHECK: %[[M:.*]] = tensor.dim %arg0
//       CHECK: tensor.expand_shape %arg0 {{\[}}[0], [1, 2]] output_shape [%[[M]], 2, 4]
func.func private @view_with_an_inferred_size(%x: tensor<?x8xf32>) -> tensor<?x?x4xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i64
  %four = arith.constant 4 : i64
  %eight = arith.constant 8 : i64
  %size = tensor.dim %x, %c0 : tensor<?x8xf32>
  %m = arith.index_cast %size : index to i64
  %is_valid = arith.cmpi sge, %m, %zero : i64
  cf.assert %is_valid, "negative"
  %count = arith.muli %m, %eight : i64
  %known = arith.muli %m, %four : i64
  %inferred = arith.divsi %count, %known : i64
  %shape = tensor.from_elements %m, %inferred, %four : tensor<3xi64>
  %view = tensor.reshape %x(%shape) : (tensor<?x8xf32>, tensor<3xi64>) -> tensor<?x?x4xf32>
  return %view : tensor<?x?x4xf32>
}

// CHECK-LABEL: @quotient_with_a_remainder
//       CHECK: arith.divsi
func.func private @quotient_with_a_remainder(%x: !rows) -> index {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %m = tensor.dim %x, %c0 : !rows
  %thrice = arith.muli %m, %c3 : index
  %half = arith.divsi %thrice, %c2 : index
  return %half : index
}

// CHECK-LABEL: @sizes_are_checked
//       CHECK: cf.assert %{{.*}}, "mismatch"
//       CHECK: linalg.generic {{.*}} ins(%arg0, %arg1 :
//   CHECK-NOT: tensor.extract
func.func @sizes_are_checked(%x: !rows, %s: tensor<?xf32>) -> !rows attributes {data.size = 5} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : !rows
  %count = tensor.dim %s, %c0 : tensor<?xf32>
  %empty = tensor.empty(%m) : !rows
  %0 = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : !rows) outs(%empty : !rows) {
  ^bb0(%value: f32, %_: f32):
    %i = linalg.index 0 : index
    %is_one = arith.cmpi eq, %count, %c1 : index
    %row = arith.select %is_one, %c0, %i : index
    %scale = tensor.extract %s[%row] : tensor<?xf32>
    %product = arith.mulf %value, %scale : f32
    linalg.yield %product : f32
  } -> !rows
  %agree = arith.cmpi eq, %m, %count : index
  cf.assert %agree, "mismatch"
  return %0 : !rows
}

// Without the check, one scale may serve every row.
// CHECK-LABEL: @sizes_may_differ
//       CHECK: arith.select
//       CHECK: tensor.extract
func.func @sizes_may_differ(%x: !rows, %s: tensor<?xf32> {data.sizes = [1]}) -> !rows attributes {data.size = 5} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : !rows
  %count = tensor.dim %s, %c0 : tensor<?xf32>
  %empty = tensor.empty(%m) : !rows
  %0 = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x : !rows) outs(%empty : !rows) {
  ^bb0(%value: f32, %_: f32):
    %i = linalg.index 0 : index
    %is_one = arith.cmpi eq, %count, %c1 : index
    %row = arith.select %is_one, %c0, %i : index
    %scale = tensor.extract %s[%row] : tensor<?xf32>
    %product = arith.mulf %value, %scale : f32
    linalg.yield %product : f32
  } -> !rows
  return %0 : !rows
}

// CHECK-LABEL: @check_that_may_not_run
//       CHECK: %[[N:.*]] = tensor.dim %arg1
//       CHECK: scf.if
//       CHECK: cf.assert
//       CHECK: return %[[N]]
func.func private @check_that_may_not_run(%x: !rows, %y: !rows, %checks: i1) -> index {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %y, %c0 : !rows
  scf.if %checks {
    %m = tensor.dim %x, %c0 : !rows
    %agree = arith.cmpi eq, %m, %n : index
    cf.assert %agree, "mismatch"
  }
  return %n : index
}

// CHECK-LABEL: @bounds
//   CHECK-NOT: f64
//       CHECK: arith.maxnumf
//  CHECK-NEXT: arith.minimumf
//  CHECK-NEXT: arith.divf
func.func @bounds(%x: tensor<64xf32>, %d: tensor<64xf32>) -> tensor<64xf32> {
  %zero = arith.constant 0.0 : f32
  %two = arith.constant 2.0 : f32
  %tenth = arith.constant 0.1 : f64
  %0 = linalg.map ins(%x : tensor<64xf32>) outs(%d : tensor<64xf32>) (%value: f32, %_: f32) {
    %low = arith.truncf %tenth : f64 to f32
    %is_below = arith.cmpf ult, %value, %low : f32
    %above = arith.select %is_below, %low, %value : f32
    %is_above = arith.cmpf olt, %two, %above : f32
    %within = arith.select %is_above, %two, %above : f32
    %is_divisor = arith.cmpf one, %within, %zero : f32
    cf.assert %is_divisor, "unimplemented: tensor with zero element"
    %quotient = arith.divf %two, %within : f32
    linalg.yield %quotient : f32
  }
  return %0 : tensor<64xf32>
}

// CHECK-LABEL: @no_bounds
//       CHECK: cf.assert
//       CHECK: arith.select
func.func private @no_bounds(%x: tensor<64xf32>, %d: tensor<64xf32>) -> tensor<64xf32> {
  %zero = arith.constant 0.0 : f32
  %two = arith.constant 2.0 : f32
  %0 = linalg.map ins(%x : tensor<64xf32>) outs(%d : tensor<64xf32>) (%value: f32, %_: f32) {
    %is_other = arith.cmpf one, %value, %zero : f32
    cf.assert %is_other, "zero"
    %is_two = arith.cmpf ueq, %value, %two : f32
    %picked = arith.select %is_two, %two, %value : f32
    linalg.yield %picked : f32
  }
  return %0 : tensor<64xf32>
}

// CHECK-LABEL: @fp8_within_a_body
//       CHECK: %[[Q:.*]] = linalg.generic {{.*}} ins(%arg0 : tensor<4xf32>) outs(%{{.*}} : tensor<4xf8E4M3FN>)
//       CHECK: linalg.generic {{.*}} ins(%arg1, %[[Q]] :
func.func @fp8_within_a_body(%x: tensor<4xf32> {data.most = 200}, %y: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %empty = tensor.empty() : tensor<4x8xf32>
  %0 = linalg.generic {indexing_maps = [#row, #all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<4xf32>, tensor<4x8xf32>) outs(%empty : tensor<4x8xf32>) {
  ^bb0(%value: f32, %factor: f32, %_: f32):
    %narrow = arith.truncf %value : f32 to f8E4M3FN
    %wide = arith.extf %narrow : f8E4M3FN to f32
    %product = arith.mulf %wide, %factor : f32
    linalg.yield %product : f32
  } -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// CHECK-LABEL: @scale_within_a_body
//       CHECK: linalg.reduce
//       CHECK: outs(%{{.*}} : tensor<4xf32>)
//       CHECK: arith.divf
//       CHECK: outs(%{{.*}} : tensor<4x8xf32>)
//   CHECK-NOT: arith.divf
func.func @scale_within_a_body(%x: tensor<4x8xf32>, %start: tensor<4xf32>) -> tensor<4x8xf32> {
  %largest = arith.constant 448.0 : f32
  %maxima = linalg.reduce { arith.maximumf } ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) dimensions = [1]
  %empty = tensor.empty() : tensor<4x8xf32>
  %0 = linalg.generic {indexing_maps = [#row, #all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%maxima, %x : tensor<4xf32>, tensor<4x8xf32>) outs(%empty : tensor<4x8xf32>) {
  ^bb0(%maximum: f32, %value: f32, %_: f32):
    %scale = arith.divf %maximum, %largest : f32
    %product = arith.mulf %value, %scale : f32
    linalg.yield %product : f32
  } -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// CHECK-LABEL: @comparison_of_its_own
//   CHECK-NOT: arith.cmpf
//       CHECK: arith.maximumf
func.func @comparison_of_its_own(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %ones = arith.constant dense<1.0> : tensor<4x8xf32>
  %no_mask = tensor.empty() : tensor<4x8xi1>
  %mask = linalg.generic {indexing_maps = [#all, #all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %ones : tensor<4x8xf32>, tensor<4x8xf32>) outs(%no_mask : tensor<4x8xi1>) {
  ^bb0(%value: f32, %bound: f32, %_: i1):
    %is_below = arith.cmpf olt, %value, %bound : f32
    linalg.yield %is_below : i1
  } -> tensor<4x8xi1>
  %empty = tensor.empty() : tensor<4x8xf32>
  %0 = linalg.generic {indexing_maps = [#all, #all, #all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%mask, %ones, %x : tensor<4x8xi1>, tensor<4x8xf32>, tensor<4x8xf32>) outs(%empty : tensor<4x8xf32>) {
  ^bb0(%is_below: i1, %bound: f32, %value: f32, %_: f32):
    %picked = arith.select %is_below, %bound, %value : f32
    linalg.yield %picked : f32
  } -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// CHECK-LABEL: @transpose_of_ones
//   CHECK-NOT: linalg.transpose
//       CHECK: return
func.func @transpose_of_ones(%x: tensor<3x1x4xf32>) -> tensor<3x4x1xf32> {
  %empty = tensor.empty() : tensor<3x4x1xf32>
  %0 = linalg.transpose ins(%x : tensor<3x1x4xf32>) outs(%empty : tensor<3x4x1xf32>) permutation = [0, 2, 1]
  return %0 : tensor<3x4x1xf32>
}
