// RUN: fp8-opt %s --fp8gemm-place-results | FileCheck %s

// DOCS(place-results): alloc|subview|copy|return
// CHECK-LABEL: @slice
//       CHECK: %[[OUTPUT:.*]] = memref.alloc() : memref<4xf32>
//  CHECK-NEXT: linalg.copy ins(%subview : {{.*}}) outs(%[[OUTPUT]]
//  CHECK-NEXT: return %[[OUTPUT]]
func.func @slice(%x: memref<8xf32>) -> memref<4xf32, strided<[2]>> {
  %0 = memref.subview %x[0] [4] [2] : memref<8xf32> to memref<4xf32, strided<[2]>>
  return %0 : memref<4xf32, strided<[2]>>
}

// CHECK-LABEL: @twice
//  CHECK-NEXT: %[[FIRST:.*]] = memref.alloc
//  CHECK-NEXT: %[[SECOND:.*]] = memref.alloc
//  CHECK-NEXT: linalg.copy
//  CHECK-NEXT: return %arg0, %[[FIRST]], %[[SECOND]]
func.func @twice(%x: memref<8xf32>) -> (memref<8xf32>, memref<8xf32>, memref<8xf32>) {
  %0 = memref.alloc() : memref<8xf32>
  return %x, %0, %0 : memref<8xf32>, memref<8xf32>, memref<8xf32>
}

// CHECK-LABEL: @in_place
//   CHECK-NOT: copy
//   CHECK-NOT: affine
//       CHECK: return
func.func @in_place(%x: memref<?xf32>, %n: index) {
  %size = affine.apply affine_map<(n) -> (2 * n)>(%n)
  %0 = memref.subview %x[0] [%size] [1] : memref<?xf32> to memref<?xf32, strided<[1]>>
  %1 = memref.subview %x[0] [%size] [1] : memref<?xf32> to memref<?xf32, strided<[1]>>
  memref.copy %0, %1 : memref<?xf32, strided<[1]>> to memref<?xf32, strided<[1]>>
  return
}

memref.global "private" constant @halves : memref<8xf32> = dense<0.5>

// CHECK-LABEL: @splat
//       CHECK: %[[HALF:.*]] = arith.constant 5.0
//  CHECK-NEXT: linalg.fill ins(%[[HALF]]
func.func @splat() -> memref<4xf32, strided<[2]>> {
  %0 = memref.get_global @halves : memref<8xf32>
  %1 = memref.subview %0[0] [4] [2] : memref<8xf32> to memref<4xf32, strided<[2]>>
  return %1 : memref<4xf32, strided<[2]>>
}
