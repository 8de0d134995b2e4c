// RUN: fp8-opt %s --split-input-file --fp8gemm-assert-shapes | FileCheck %s

!a = memref<5x256xf8E4M3FN>
!sa = memref<5x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<5x384xbf16>

// The verifier has checked all there is to check.
// CHECK-LABEL: @static
// CHECK-NOT: cf.assert
// CHECK: fp8gemm.matmul
func.func @static(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
  return
}

// -----

!a = memref<5x?xf8E4M3FN>
!sa = memref<5x?xf32>
!b = memref<384x?xf8E4M3FN>
!sb = memref<384x?xf32>
!d = memref<5x384xbf16>

// CHECK-LABEL: @dynamic_k
// CHECK: %[[DIM:.*]] = memref.dim %arg2
// CHECK-NEXT: %[[K:.*]] = arith.index_cast %[[DIM]]
// CHECK: %[[FITS:.*]] = arith.cmpi sle, %[[K]], %c1073741824
// CHECK-NEXT: cf.assert %[[FITS]], "dimension 1 of b must be from 0 to 1073741824"
// CHECK: cf.assert {{.*}} "dimension 1 of a must equal dimension 1 of b"
// CHECK: %[[PADDED:.*]] = arith.addi %{{.*}}, %c127
// CHECK: %[[BLOCKS:.*]] = arith.divui %[[PADDED]], %c128
// CHECK: %[[MATCHES:.*]] = arith.cmpi eq, %{{.*}}, %[[BLOCKS]]
// CHECK-NEXT: cf.assert %[[MATCHES]], "dimension 1 of a_scales must equal dimension 1 of a divided by 128 and rounded up"
// CHECK: cf.assert {{.*}} "dimension 1 of b_scales must be 1, as one scale spans dimension 1 of b"
// CHECK-NOT: cf.assert
// CHECK: fp8gemm.matmul
// DOCS(assert-shapes): cf.assert|fp8gemm
func.func @dynamic_k(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<1x?>(%sb : !sb)
      outs(%d : !d)
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<?x384x256xf8E4M3FN>
!sb = memref<4x3x2xf32>
!g = memref<4xi32>
!d = memref<?x384xbf16>

// CHECK-LABEL: @dynamic_groups
// CHECK: arith.cmpi sle, %{{.*}}, %c1024
// CHECK: arith.cmpi sge, %{{.*}}, %c1
// CHECK: cf.assert {{.*}} "dimension 0 of b must be from 1 to 1024"
// CHECK: cf.assert {{.*}} "dimension 0 of groups must equal dimension 0 of b"
func.func @dynamic_groups(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) {
  fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<offsets>(%g : !g) outs(%d : !d)
  return
}

// -----

!a = memref<?x?xf8E4M3FN, strided<[?, 1]>>
!s = memref<?x?xf32>
!g = memref<4xi32>
!d = memref<4x?x?xf32>

// CHECK-LABEL: @flat
// CHECK: cf.assert {{.*}} "dimension 1 of b must be a multiple of 128"
// CHECK-COUNT-2: cf.assert {{.*}} "under k_flat, a and b must be contiguous"
func.func @flat(%a: !a, %sa: !s, %b: !a, %sb: !s, %g: !g, %d: !d) {
  fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !s) b(%b : !a) scales<1x128>(%sb : !s)
      groups<k_flat>(%g : !g) outs(%d : !d)
  return
}
