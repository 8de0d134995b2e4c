// RUN: split-file %s %t
// RUN: not fp8-compile %t/scalar.mlir 2>&1 | FileCheck %t/scalar.mlir
// RUN: not fp8-compile %t/type.mlir 2>&1 | FileCheck %t/type.mlir
// RUN: not fp8-compile %t/rank.mlir 2>&1 | FileCheck %t/rank.mlir

//--- scalar.mlir
// CHECK: error: {{.*}}can return only tensors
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

//--- type.mlir
// CHECK: error: {{.*}}cannot have argument 4: its elements must be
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
// CHECK: error: {{.*}}cannot have argument 4: with more than 3 dimensions it must be dense
!a = memref<64x128xf8E4M3FN>
!b = memref<64x128xf8E4M3FN>
!scale = memref<1x1xf32>
!d = memref<64x64xf32>

func.func @rank(%a: !a, %b: !b, %s: !scale, %d: !d, %unused: memref<2x2x2x2xf32, strided<[?, ?, ?, ?]>>) {
  fp8gemm.matmul a(%a : !a) scales<?x?>(%s : !scale) b(%b : !b) scales<?x?>(%s : !scale)
      outs(%d : !d)
  return
}
