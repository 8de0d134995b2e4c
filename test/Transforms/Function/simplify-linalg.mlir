// RUN: fp8-opt %s --fp8gemm-simplify-linalg | FileCheck %s
// RUN: fp8-opt %s --fp8gemm-simplify-linalg=for-host | FileCheck %s --check-prefix=HOST

!t = tensor<4x8xf32>

// DOCS(simplify-linalg): linalg|arith|math
// CHECK-LABEL: @chain
//       CHECK: linalg.generic
//  CHECK-NEXT: ^bb0
//  CHECK-NEXT: arith.addf
//  CHECK-NEXT: math.exp
//   CHECK-NOT: linalg.generic
//  HOST-LABEL: @chain
//        HOST: linalg.add
func.func @chain(%x: !t, %y: !t) -> !t {
  %empty = tensor.empty() : !t
  %0 = linalg.add ins(%x, %y : !t, !t) outs(%empty : !t) -> !t
  %1 = linalg.exp ins(%0 : !t) outs(%empty : !t) -> !t
  return %1 : !t
}

// CHECK-LABEL: @scalar_of_a_tensor
//   CHECK-NOT: tensor.extract
//       CHECK: linalg.generic
//       CHECK: tensor.extract
func.func @scalar_of_a_tensor(%x: tensor<f32>) -> !t {
  %empty = tensor.empty() : !t
  %value = tensor.extract %x[] : tensor<f32>
  %0 = linalg.fill ins(%value : f32) outs(%empty : !t) -> !t
  return %0 : !t
}

// CHECK-LABEL: @through_a_reshape
//       CHECK: linalg.generic
//   CHECK-NOT: linalg.generic
func.func @through_a_reshape(%x: tensor<f32>, %y: tensor<1x1xf32>) -> tensor<1x1xf32> {
  %0 = linalg.exp ins(%x : tensor<f32>) outs(%x : tensor<f32>) -> tensor<f32>
  %1 = tensor.expand_shape %0 [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
  %2 = linalg.negf ins(%1 : tensor<1x1xf32>) outs(%y : tensor<1x1xf32>) -> tensor<1x1xf32>
  return %2 : tensor<1x1xf32>
}

// CHECK-LABEL: @assertion
//   CHECK-NOT: cf.assert
//  HOST-LABEL: @assertion
//        HOST: cf.assert
func.func @assertion(%x: !t) -> !t {
  %empty = tensor.empty() : !t
  %0 = linalg.map ins(%x : !t) outs(%empty : !t) (%in: f32, %out: f32) {
    %isNumber = arith.cmpf ord, %in, %in : f32
    cf.assert %isNumber, "NaN"
    %1 = arith.negf %in : f32
    linalg.yield %1 : f32
  }
  return %0 : !t
}

// CHECK-LABEL: @reshape
//       CHECK: tensor.collapse_shape
//       CHECK: tensor.expand_shape {{.*}} output_shape [%arg1, 2]
func.func @reshape(%x: tensor<?x8xf32>, %rows: index) -> tensor<?x2xf32> {
  %c2 = arith.constant 2 : index
  %shape = tensor.from_elements %rows, %c2 : tensor<2xindex>
  %0 = tensor.reshape %x(%shape) : (tensor<?x8xf32>, tensor<2xindex>) -> tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}

// CHECK-LABEL: @generate
//       CHECK: linalg.generic
//       CHECK: linalg.index 0
func.func @generate() -> tensor<4xi32> {
  %0 = tensor.generate {
  ^bb0(%i: index):
    %1 = arith.index_cast %i : index to i32
    tensor.yield %1 : i32
  } : tensor<4xi32>
  return %0 : tensor<4xi32>
}
