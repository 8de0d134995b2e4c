// RUN: fp8-opt %s --fp8gemm-lay-out-intermediates --canonicalize --split-input-file | FileCheck %s

// CHECK-LABEL: func @padded
// CHECK: memref.alloc() : memref<6x200xf8E4M3FN, strided<[208, 1]>>
// CHECK: memref.alloc() : memref<6x2xf32, strided<[1, 8]>>
// DOCS(lay-out-intermediates --canonicalize types): alloc
func.func @padded(%x: memref<6x200xbf16>, %b: memref<64x200xf8E4M3FN, strided<[208, 1]>>,
                  %b_scales: memref<1x2xf32>, %d: memref<6x64xbf16>) {
  %a = memref.alloc() : memref<6x200xf8E4M3FN>
  %a_scales = memref.alloc() : memref<6x2xf32>
  fp8gemm.quantize x(%x : memref<6x200xbf16>)
      outs(%a : memref<6x200xf8E4M3FN>) scales<1x128>(%a_scales : memref<6x2xf32>)
  fp8gemm.matmul a(%a : memref<6x200xf8E4M3FN>) scales<1x128>(%a_scales : memref<6x2xf32>)
      b(%b : memref<64x200xf8E4M3FN, strided<[208, 1]>>) scales<128x128>(%b_scales : memref<1x2xf32>)
      outs(%d : memref<6x64xbf16>)
  return
}

// -----

// CHECK-LABEL: func @dynamic
// CHECK: %[[STRIDE:.*]] = arith.muli %{{.*}}, %c16
// CHECK: memref.alloc(%arg2)[%[[STRIDE]]] : memref<6x?xf8E4M3FN, strided<[?, 1]>>
func.func @dynamic(%x: memref<6x?xbf16>, %scales: memref<6x?xf32>, %k: index) {
  %a = memref.alloc(%k) : memref<6x?xf8E4M3FN>
  fp8gemm.quantize x(%x : memref<6x?xbf16>)
      outs(%a : memref<6x?xf8E4M3FN>) scales<1x128>(%scales : memref<6x?xf32>)
  return
}

// -----

// Another op may depend on the layout.
// CHECK-LABEL: func @returned
// CHECK: memref.alloc() : memref<6x200xf8E4M3FN>
func.func @returned() -> memref<6x200xf8E4M3FN> {
  %a = memref.alloc() : memref<6x200xf8E4M3FN>
  return %a : memref<6x200xf8E4M3FN>
}
