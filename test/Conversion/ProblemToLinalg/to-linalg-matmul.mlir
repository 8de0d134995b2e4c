// The fallback under mlir-runner gives the same bits as the kernels on the emulator.

// RUN: %compare %s fp8gemm-to-linalg ""

!a = tensor<?x144xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<136x144xf8E4M3FN>
!sb = tensor<2x2xf32>
!bs = tensor<3x136x144xf8E4M3FN>
!sbs = tensor<3x2x2xf32>
!d = tensor<?x136xbf16>
#schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>

func.func @ragged(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d attributes {data.size = 9} {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {accumulate, schedule = #schedule} -> !d
  return %0 : !d
}

!e4m3 = tensor<?x?xf8E4M3FN>
!e5m2 = tensor<?x?xf8E5M2>
!f32 = tensor<?x?xf32>

func.func @dynamic(%a: !e5m2 {data.sizes = [5, 272]}, %sa: !f32 {data.sizes = [1, 1]},
                   %b: !e4m3 {data.sizes = [24, 272]}, %sb: !f32 {data.sizes = [24, 1]},
                   %d: !f32 {data.sizes = [5, 24]}) -> !f32 {
  %0 = fp8gemm.matmul a(%a : !e5m2) scales<?x?>(%sa : !f32) b(%b : !e4m3) scales<1x?>(%sb : !f32)
      outs(%d : !f32) {schedule = #schedule} -> !f32
  return %0 : !f32
}

// The second block's run is cut short by another id, and the third has no group.
func.func @contiguous(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs,
                      %ids: tensor<?xi32> {data.runs = [2, 5, -1, 123, 0, 3, 1, 2, 0, 123, 3, 4]},
                      %d: !d) -> !d attributes {data.size = 260} {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa)
      b(%b : !bs) scales<128x128>(%sb : !sbs) groups<contiguous>(%ids : tensor<?xi32>)
      outs(%d : !d) {schedule = #schedule} -> !d
  return %0 : !d
}

// Rows 5 to 7 and 11 to 15 become zero, and those from 16 on stay.
func.func @tail(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs,
                %ends: tensor<3xi32> {data.values = [5, 11, 2]}, %d: !d) -> !d
    attributes {data.size = 21} {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa)
      b(%b : !bs) scales<128x128>(%sb : !sbs) groups<offsets, alignment = 8>(%ends : tensor<3xi32>)
      outs(%d : !d) {zero_padding, keep_tail, schedule = #schedule} -> !d
  return %0 : !d
}

// An end that falls, and one past M.
func.func @offsets(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs,
                   %ends: tensor<3xi32> {data.values = [5, 2, 99]}, %d: !d) -> (!d, !d)
    attributes {data.size = 21} {
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa)
      b(%b : !bs) scales<128x128>(%sb : !sbs) groups<offsets>(%ends : tensor<3xi32>)
      outs(%d : !d) {schedule = #schedule} -> !d
  %1 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa)
      b(%b : !bs) scales<128x128>(%sb : !sbs) groups<offsets, alignment = 16>(%ends : tensor<3xi32>)
      outs(%d : !d) {zero_padding, schedule = #schedule} -> !d
  return %0, %1 : !d, !d
}

!as = tensor<3x?x144xf8E4M3FN>
!sas = tensor<3x?x2xf32>
!ds = tensor<3x?x136xf16>

func.func @masked(%a: !as, %sa: !sas, %b: !bs, %sb: !sbs,
                  %counts: tensor<3xi32> {data.values = [3, -1, 99]}, %d: !ds) -> !ds
    attributes {data.size = 8} {
  %0 = fp8gemm.grouped_matmul a(%a : !as) scales<1x128>(%sa : !sas)
      b(%b : !bs) scales<128x128>(%sb : !sbs) groups<masked>(%counts : tensor<3xi32>)
      outs(%d : !ds) {schedule = #schedule} -> !ds
  return %0 : !ds
}

func.func @batch(%a: !as, %sa: !sas, %b: !bs, %sb: !sbs, %d: !ds) -> !ds attributes {data.size = 5} {
  %0 = fp8gemm.batch_matmul a(%a : !as) scales<1x128>(%sa : !sas) b(%b : !bs) scales<128x128>(%sb : !sbs)
      outs(%d : !ds) {accumulate, schedule = #schedule} -> !ds
  return %0 : !ds
}

!x = tensor<8x?xf8E4M3FN>
!sx = tensor<8x?xf32>
!gradients = tensor<4x8x8xf32>

// A size that is rounded down, an empty group, and one that K cuts short.
func.func @k_grouped(%a: !x, %sa: !sx {data.sizes = [4]}, %b: !x, %sb: !sx {data.sizes = [4]},
                     %sizes: tensor<4xi32> {data.values = [200, -128, 256, 256]},
                     %d: !gradients) -> !gradients attributes {data.size = 512} {
  %0 = fp8gemm.grouped_matmul a(%a : !x) scales<1x128>(%sa : !sx)
      b(%b : !x) scales<1x128>(%sb : !sx) groups<k_grouped>(%sizes : tensor<4xi32>)
      outs(%d : !gradients) {schedule = #schedule} -> !gradients
  return %0 : !gradients
}

func.func @k_flat(%a: !x, %sa: !sx {data.sizes = [4]}, %b: !x, %sb: !sx {data.sizes = [4]},
                  %sizes: tensor<4xi32> {data.values = [200, -128, 256, 256]},
                  %d: !gradients) -> !gradients attributes {data.size = 512} {
  %0 = fp8gemm.grouped_matmul a(%a : !x) scales<1x128>(%sa : !sx)
      b(%b : !x) scales<1x128>(%sb : !sx) groups<k_flat>(%sizes : tensor<4xi32>)
      outs(%d : !gradients) {schedule = #schedule} -> !gradients
  return %0 : !gradients
}
