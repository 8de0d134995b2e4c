// Level 0 as a user might write it.

// RUN: rm -rf %t && split-file %s %t
// RUN: fp8-run %t/no-rows --exact | FileCheck %s -DROWS=0
// RUN: fp8-run %t/no-columns --exact | FileCheck %s -DROWS=5
// RUN: fp8-run %t/no-depth --exact | FileCheck %s -DROWS=5
// RUN: fp8-run %t/one-output --exact | FileCheck %s -DROWS=1
// RUN: fp8-run %t/odd-sizes --exact | FileCheck %s -DROWS=7
// RUN: fp8-run %t/all-dynamic --exact | FileCheck %s -DROWS=256
// RUN: fp8-run %t/unused-result --exact | FileCheck %s -DROWS=70
// RUN: fp8-run %t/memrefs --exact | FileCheck %s -DROWS=70

// CHECK: check passed: all [[ROWS]] rows exactly equal

//--- no-rows
!a = tensor<0x256xf8E4M3FN>
!sa = tensor<0x2xf32>
!b = tensor<64x256xf8E4M3FN>
!sb = tensor<1x2xf32>
!d = tensor<0x64xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 4>} -> !d
  return %0 : !d
}

//--- no-columns
!a = tensor<5x256xf8E4M3FN>
!sa = tensor<5x2xf32>
!b = tensor<0x256xf8E4M3FN>
!sb = tensor<0x2xf32>
!d = tensor<5x0xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 4>} -> !d
  return %0 : !d
}

//--- no-depth
!a = tensor<5x0xf8E4M3FN>
!sa = tensor<5x0xf32>
!b = tensor<64x0xf8E4M3FN>
!sb = tensor<1x0xf32>
!d = tensor<5x64xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 4>} -> !d
  return %0 : !d
}

//--- one-output
!a = tensor<1x16xf8E4M3FN>
!sa = tensor<1x1xf32>
!b = tensor<1x16xf8E4M3FN>
!sb = tensor<1x1xf32>
!d = tensor<1x1xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 4>} -> !d
  return %0 : !d
}

//--- odd-sizes
!a = tensor<7x144xf8E4M3FN>
!sa = tensor<7x2xf32>
!b = tensor<130x144xf8E4M3FN>
!sb = tensor<2x2xf32>
!d = tensor<7x130xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 4>} -> !d
  return %0 : !d
}

//--- all-dynamic
!a = tensor<?x?xf8E4M3FN>
!sa = tensor<?x?xf32>
!b = tensor<?x?xf8E4M3FN>
!sb = tensor<?x?xf32>
!d = tensor<?x?xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 4>} -> !d
  return %0 : !d
}

//--- unused-result
!a = tensor<70x256xf8E4M3FN>
!sa = tensor<70x2xf32>
!b = tensor<64x256xf8E4M3FN>
!sb = tensor<1x2xf32>
!d = tensor<70x64xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 4>} -> !d
  return
}

//--- memrefs
!a = memref<70x256xf8E4M3FN>
!sa = memref<70x2xf32, strided<[1, ?]>>
!b = memref<64x256xf8E4M3FN>
!sb = memref<1x2xf32, strided<[?, ?], offset: ?>>
!d = memref<70x64xbf16>
func.func @f(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2, unroll = 4>}
  return
}
