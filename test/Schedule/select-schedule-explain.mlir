// RUN: fp8-opt %s --fp8gemm-select-schedule=explain --mlir-disable-threading -o /dev/null 2>&1 \
// RUN:   | FileCheck %s

!a = memref<?x1024xf8E4M3FN>
!s = memref<?x8xf32>
!b = memref<4096x1024xf8E5M2>
!t = memref<1x1xf32>
!d = memref<?x4096xf32>

//         CHECK: remark: dense n=4096 k=1024 a=f8E4M3FN/1x128 b=f8E5M2/tensor d=f32 batch_invariant
//    CHECK-NEXT: for M from {{[0-9]+}} to {{[0-9]+}}, chosen by the cost model:
//    CHECK-NEXT:   #fp8gemm.schedule<
//    CHECK-NEXT:     at M = 48: {{[0-9.]+}} us in {{[0-9.]+}} waves, limited by {{.+}}
//    CHECK-NEXT: runners-up, of {{[0-9]+}} candidates
// CHECK-COUNT-5:     at M = 48: {{[0-9.]+}} us
func.func @model(%a: !a, %s: !s, %b: !b, %t: !t, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<?x?>(%t : !t) outs(%d : !d)
      {batch_invariant, expected_m = 48}
  return
}

//      CHECK: for every M, given in the IR:
// CHECK-NEXT:   #fp8gemm.schedule<tile_m = 64, tile_n = 24, stages = 2>
func.func @given(%a: !a, %s: !s, %b: !b, %t: !t, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<?x?>(%t : !t) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 24, stages = 2>}
  return
}

// CHECK: for M from 0 to {{[0-9]+}}, chosen by the cost model:
// CHECK: for M from {{[0-9]+}} up, chosen by the cost model:
// CHECK: give an expected M to see its runners-up
func.func @every_m(%a: !a, %s: !s, %b: !b, %t: !t, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%s : !s) b(%b : !b) scales<?x?>(%t : !t) outs(%d : !d)
  return
}
