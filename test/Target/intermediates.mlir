// RUN: split-file %s %t
// RUN: fp8-compile %t/chain.mlir --emit=plan | tr -d ' \n' | FileCheck %s
// RUN: not fp8-compile %t/offset.mlir 2>&1 | FileCheck %s --check-prefix=OFFSET
// RUN: not fp8-compile %t/view.mlir 2>&1 | FileCheck %s --check-prefix=VIEW

// The function has three arguments, so its intermediate is number 3.
// CHECK: "intermediates":[{"name":"intermediate0","sizes":{{\[\[}}"size",0,0],2],"strides":[2,1],"type":"i32"}]
// CHECK-NOT: "dependent"
// CHECK: {"argument":3,"kind":"pointer"}
// CHECK: "dependent":true
// CHECK: {"argument":3,"kind":"pointer"}
// CHECK: "version":2

// OFFSET: error: 'memref.alloc' op must have a type that an argument could have, and no offset
// VIEW: error: gathered rows have no strides

//--- chain.mlir
!ids = memref<?x2xi32>
func.func @chain(%ids: !ids, %map: memref<8xi32>, %d: !ids) {
  %first = arith.constant 0 : index
  %tokens = memref.dim %ids, %first : !ids
  %between = memref.alloc(%tokens) : !ids
  fp8gemm.map_ids ids(%ids : !ids) map(%map : memref<8xi32>) outs(%between : !ids)
  fp8gemm.dependent {
    fp8gemm.map_ids ids(%between : !ids) map(%map : memref<8xi32>) outs(%d : !ids)
  }
  return
}

//--- offset.mlir
!shifted = memref<4x2xi32, strided<[2, 1], offset: 8>>
func.func @offset(%ids: memref<4x2xi32>, %map: memref<8xi32>) {
  %d = memref.alloc() : !shifted
  fp8gemm.map_ids ids(%ids : memref<4x2xi32>) map(%map : memref<8xi32>) outs(%d : !shifted)
  return
}

//--- view.mlir
!matrix = memref<64x128xbf16>
func.func @view(%source: !matrix, %order: memref<64xi32>) {
  %view = fp8gemm.gather_rows %source[%order] choices 1 : !matrix, memref<64xi32> -> !matrix
  %zeros = arith.constant dense<0.0> : vector<64x128xbf16>
  %n = arith.constant 64 : i32
  fp8gemm.launch <tile_m = 64, tile_n = 128, stages = 2, store_stages = 1> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      fp8gemm.store %zeros to %view[%row, %column] : vector<64x128xbf16>, !matrix
    }
  }
  return
}
