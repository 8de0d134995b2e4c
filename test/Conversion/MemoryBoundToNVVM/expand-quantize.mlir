// RUN: fp8-opt %s --fp8gemm-expand-quantize --cse | FileCheck %s

!x = memref<?x?xbf16>
!data = memref<?x?xf8E4M3FN>
!scales = memref<?x?xf32>

// Eight lanes share a scale, and x is read once.
// CHECK-LABEL: @blocks
// CHECK: scf.forall
// CHECK-NEXT: scf.forall
// CHECK: vector.transfer_read %arg0{{.*}} vector<16xbf16>
// CHECK: math.fma {{.*}} vector<16xbf16>
// CHECK: gpu.subgroup_reduce maxnumf {{.*}} cluster(size = 8)
// CHECK-NOT: vector.transfer_read
// CHECK: vector.transfer_write {{.*}} vector<16xf8E4M3FN>
// CHECK: vector.transfer_write {{.*}} %arg2
// CHECK: mapping = [#gpu.thread<x>]
// CHECK-NEXT: mapping = [#gpu.block<x>]
// DOCS(expand-quantize --cse): quantize|forall|transfer|reduc|divf|mulf|truncf
func.func @blocks(%x: !x, %data: !data, %scales: !scales) {
  fp8gemm.quantize x(%x : !x) outs(%data : !data) scales<1x128>(%scales : !scales)
  return
}

// CHECK-LABEL: @squares
// CHECK: gpu.all_reduce maxnumf
// CHECK: vector.transfer_write {{.*}} vector<1xf32>
func.func @squares(%x: !x, %data: !data, %scales: !scales) {
  fp8gemm.quantize x(%x : !x) outs(%data : !data) scales<128x128>(%scales : !scales)
  return
}

// A thread loads 16 rows of 8, and stores 8 rows of 16.
// CHECK-LABEL: @transposed_gather
// CHECK: vector.transfer_read %arg1{{.*}} vector<16xi32>
// CHECK-COUNT-16: vector.transfer_read %arg0{{.*}} vector<8xbf16>
// CHECK: gpu.subgroup_reduce maxnumf {{.*}} cluster(size = 8, stride = 4)
// CHECK-COUNT-8: vector.transfer_write {{.*}} vector<16xf8E4M3FN>
// CHECK: vector.transfer_write {{.*}} vector<8xf32>
func.func @transposed_gather(%x: !x, %rows: memref<?xi32>, %data: !data, %scales: !scales) {
  fp8gemm.quantize x(%x : !x) gather(%rows : memref<?xi32>)
      outs(%data : !data) scales<1x128>(%scales : !scales) {transpose}
  return
}

// CHECK-LABEL: @scatter
// CHECK: %[[ROUNDED:.*]] = arith.truncf
// CHECK-COUNT-3: vector.transfer_write %[[ROUNDED]], %arg2
// CHECK-COUNT-3: vector.transfer_write {{.*}}, %arg3
func.func @scatter(%x: !x, %rows: memref<?x3xi32>, %data: !data, %scales: !scales) {
  fp8gemm.quantize x(%x : !x) scatter(%rows : memref<?x3xi32>)
      outs(%data : !data) scales<1x128>(%scales : !scales)
  return
}

// CHECK-LABEL: @rows
// CHECK: scf.for %
// CHECK: vector.transfer_read %arg0
// CHECK: gpu.all_reduce maxnumf
// CHECK: scf.for %
// CHECK: vector.transfer_read %arg0
func.func @rows(%x: !x, %data: !data, %scales: !scales) {
  fp8gemm.quantize x(%x : !x) outs(%data : !data) scales<1x?>(%scales : !scales)
  return
}

// CHECK-LABEL: @tensor
// CHECK: vector.transfer_write {{.*}} %arg2
// CHECK: #gpu.block<x>
// CHECK: memref.atomic_rmw maxnumf {{.*}} %arg2
// CHECK: #gpu.block<x>
// CHECK: vector.transfer_read %arg2
// CHECK: #gpu.block<x>
func.func @tensor(%x: !x, %data: !data, %scales: !scales) {
  fp8gemm.quantize x(%x : !x) outs(%data : !data) scales<?x?>(%scales : !scales)
  return
}

// One loop does both, to the same square of x.
// CHECK-LABEL: @both_orientations
// CHECK: scf.forall
// CHECK-NEXT: scf.forall
// CHECK-NOT: scf.forall
// CHECK: vector.transfer_write {{.*}} %arg3
// CHECK-NOT: scf.forall
// CHECK: vector.transfer_write {{.*}} %arg1
// CHECK-NOT: scf.forall
// CHECK: return
func.func @both_orientations(%x: !x, %data: !data, %scales: !scales, %other: !data, %its: !scales) {
  fp8gemm.quantize x(%x : !x) outs(%data : !data) scales<1x128>(%scales : !scales)
  fp8gemm.quantize x(%x : !x) outs(%other : !data) scales<128x128>(%its : !scales) {transpose}
  return
}

// The second overwrites the first's data, so they keep their order.
// CHECK-LABEL: @same_destination
// CHECK-COUNT-2: mapping = [#gpu.block<x>]
func.func @same_destination(%x: !x, %data: !data, %scales: !scales, %its: !scales) {
  fp8gemm.quantize x(%x : !x) outs(%data : !data) scales<1x128>(%scales : !scales)
  fp8gemm.quantize x(%x : !x) outs(%data : !data) scales<1x128>(%its : !scales) {transpose}
  return
}
