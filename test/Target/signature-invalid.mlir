// RUN: split-file %s %t
// RUN: not fp8-compile %t/scalar.mlir 2>&1 | FileCheck %t/scalar.mlir
// RUN: not fp8-compile %t/old.mlir 2>&1 | FileCheck %t/old.mlir
// RUN: not fp8-compile %t/type.mlir 2>&1 | FileCheck %t/type.mlir
// RUN: not fp8-compile %t/rank.mlir 2>&1 | FileCheck %t/rank.mlir

//--- scalar.mlir
// CHECK: error: {{.*}}can return only tensors that are the function's arguments
!a = tensor<64x128xf8E4M3FN>
!b = tensor<64x128xf8E4M3FN>
!scale = tensor<1x1xf32>
!d = tensor<64x64xf32>

func.func @scalar(%a: !a, %b: !b, %s: !scale, %d: !d) -> (!d, i32) {
  %one = arith.constant 1 : i32
  %result = fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d) -> !d
  return %result, %one : !d, i32
}

//--- old.mlir
// CHECK: error: {{.*}}the destination's old value is still needed
!a = tensor<64x128xf8E4M3FN>
!b = tensor<64x128xf8E4M3FN>
!scale = tensor<1x1xf32>
!d = tensor<64x64xf32>

func.func @old_value(%a: !a, %b: !b, %s: !scale, %d: !d) -> !d {
  %result = fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d) -> !d
  return %d : !d
}

//--- type.mlir
// CHECK: error: {{.*}}cannot take argument 4
!a = memref<64x128xf8E4M3FN>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<64x64xf32>

func.func @bytes(%a: !a, %b: !b, %s: !scale, %d: !d, %unused: memref<4xi8>) {
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d)
  return
}

//--- rank.mlir
// CHECK: error: {{.*}}cannot take argument 4
!a = memref<64x128xf8E4M3FN>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<64x64xf32>

func.func @rank(%a: !a, %b: !b, %s: !scale, %d: !d, %unused: memref<1x1x1x1xf32>) {
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d)
  return
}
