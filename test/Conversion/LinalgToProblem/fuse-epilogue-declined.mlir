// RUN: fp8-opt %s --fp8gemm-fuse-epilogue=explain --verify-diagnostics | FileCheck %s

// CHECK-NOT: epilogue
// CHECK-NOT: scales(

!a = tensor<?x128xf8E4M3FN>
!sa = tensor<?x1xf32>
!b = tensor<256x128xf8E4M3FN>
!sb = tensor<2x1xf32>
!bs = tensor<2x256x128xf8E4M3FN>
!sbs = tensor<2x2x1xf32>
!f32 = tensor<?x256xf32>
!bf16 = tensor<?x256xbf16>
!half = tensor<?x128xf32>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#column = affine_map<(m, n) -> (n)>

func.func @another_use(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32) -> (!f32, !f32) {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  // expected-remark @+1 {{a value between it and the matmul has another use}}
  %1 = linalg.abs ins(%0 : !f32) outs(%d : !f32) -> !f32
  return %0, %1 : !f32, !f32
}

func.func @position(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32) -> !f32 {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  // expected-remark @+1 {{a kernel cannot compute 'linalg.index'}}
  %1 = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%0 : !f32) {
  ^bb0(%x: f32):
    %index = linalg.index 1 : index
    %integer = arith.index_cast %index : index to i32
    %column = arith.sitofp %integer : i32 to f32
    %sum = arith.addf %x, %column : f32
    linalg.yield %sum : f32
  } -> !f32
  return %1 : !f32
}

func.func @mask(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %mask: tensor<?x256xi1>) -> !f32 {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  // expected-remark @+1 {{an input would have elements of i1}}
  %1 = linalg.select ins(%mask, %0, %d : tensor<?x256xi1>, !f32, !f32) outs(%d : !f32) -> !f32
  return %1 : !f32
}

func.func @blockwise_input(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %s: tensor<2xf32>) -> !f32 {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  // expected-remark @+1 {{an input is not one value for each row, column or element}}
  %1 = linalg.generic {indexing_maps = [affine_map<(m, n) -> (n floordiv 128)>, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%s : tensor<2xf32>) outs(%0 : !f32) {
  ^bb0(%scale: f32, %x: f32):
    %product = arith.mulf %x, %scale : f32
    linalg.yield %product : f32
  } -> !f32
  return %1 : !f32
}

func.func @wide(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %out: tensor<?x256xf64>) -> tensor<?x256xf64> {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  // expected-remark @+1 {{its result is not bf16, f16 or f32}}
  %1 = linalg.copy ins(%0 : !f32) outs(%out : tensor<?x256xf64>) -> tensor<?x256xf64>
  return %1 : tensor<?x256xf64>
}

func.func @transposed(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %out: tensor<256x?xf32>) -> tensor<256x?xf32> {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  // expected-remark @+1 {{its shape is neither the matmul's}}
  %1 = linalg.transpose ins(%0 : !f32) outs(%out : tensor<256x?xf32>) permutation = [1, 0]
  return %1 : tensor<256x?xf32>
}

func.func @interleaved(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %out: !half) -> !half {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  // expected-remark @+1 {{it reads the matmul's result at other positions}}
  %1 = linalg.generic {indexing_maps = [affine_map<(m, n) -> (m, 2 * n)>, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%0 : !f32) outs(%out : !half) {
  ^bb0(%x: f32, %_: f32):
    linalg.yield %x : f32
  } -> !half
  return %1 : !half
}

func.func @some_rows(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %rows: index, %out: !half) -> !half {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  %gate = tensor.extract_slice %0[0, 0] [%rows, 128] [1, 1] : !f32 to !half
  // expected-remark @+1 {{a slice or a reshape on the way depends on dynamic values}}
  %1 = linalg.abs ins(%gate : !half) outs(%out : !half) -> !half
  return %1 : !half
}

func.func @per_row(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %q: tensor<?x256xf8E5M2>, %s: !sa) -> !sa {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  // expected-remark @+1 {{a matmul quantises only in 1x128 blocks}}
  %1:2 = fp8gemm.quantize x(%0 : !f32) outs(%q : tensor<?x256xf8E5M2>) scales<1x?>(%s : !sa)
      -> tensor<?x256xf8E5M2>, !sa
  return %1#1 : !sa
}

func.func @padding(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs, %ends: tensor<2xi32>, %d: !f32)
    -> (!f32, !f32) {
  %kept = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<offsets>(%ends : tensor<2xi32>) outs(%d : !f32) -> !f32
  // expected-remark @+1 {{it would change the rows that belong to no group}}
  %0 = linalg.abs ins(%kept : !f32) outs(%d : !f32) -> !f32
  %zeroed = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<offsets>(%ends : tensor<2xi32>) outs(%d : !f32) {zero_padding} -> !f32
  // expected-remark @+1 {{it would change the rows that belong to no group}}
  %1 = linalg.exp ins(%zeroed : !f32) outs(%d : !f32) -> !f32
  return %0, %1 : !f32, !f32
}

// The matmul leaves those rows undefined, but the consumer gives them a value.
func.func @masks_padding(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs, %ends: tensor<2xi32>,
                         %live: tensor<?xf32>, %rows: index, %d: !f32) -> !f32 {
  %empty = tensor.empty(%rows) : !f32
  %0 = fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !bs) scales<128x128>(%sb : !sbs)
      groups<offsets>(%ends : tensor<2xi32>) outs(%empty : !f32) -> !f32
  // expected-remark @+1 {{it would change the rows that belong to no group}}
  %1 = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%0, %live : !f32, tensor<?xf32>) outs(%d : !f32) {
  ^bb0(%x: f32, %flag: f32, %_: f32):
    %zero = arith.constant 0.0 : f32
    %is_live = arith.cmpf ogt, %flag, %zero : f32
    %masked = arith.select %is_live, %x, %zero : f32
    linalg.yield %masked : f32
  } -> !f32
  return %1 : !f32
}

func.func @only_overwrites(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %rows: index, %x: !f32) -> !f32 {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  %some = tensor.extract_slice %0[0, 0] [%rows, 256] [1, 1] : !f32 to !f32
  // expected-remark @+1 {{it does not read the matmul's result}}
  %1 = linalg.abs ins(%x : !f32) outs(%some : !f32) -> !f32
  return %1 : !f32
}

func.func @scales_into_the_result(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: tensor<4x256xf32>,
                                  %q: tensor<4x256xf8E5M2>) -> tensor<4x2xf32> {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : tensor<4x256xf32>) -> tensor<4x256xf32>
  %s = tensor.extract_slice %0[0, 0] [4, 2] [1, 1] : tensor<4x256xf32> to tensor<4x2xf32>
  // expected-remark @+1 {{it writes into a part of the matmul's result}}
  %1:2 = fp8gemm.quantize x(%0 : tensor<4x256xf32>) outs(%q : tensor<4x256xf8E5M2>)
      scales<1x128>(%s : tensor<4x2xf32>) -> tensor<4x256xf8E5M2>, tensor<4x2xf32>
  return %1#1 : tensor<4x2xf32>
}

!batch = tensor<?x?x256xf32>

func.func @swaps_batch_and_sequence(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %side: index,
                                    %out: !batch) -> !batch {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [%side, %side, 256] : !f32 into !batch
  // expected-remark @+1 {{a slice or a reshape on the way depends on dynamic values}}
  %2 = linalg.transpose ins(%1 : !batch) outs(%out : !batch) permutation = [1, 0, 2]
  return %2 : !batch
}

func.func @input_of_a_sequence(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %side: index,
                               %s: tensor<?xf32>) -> !batch {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [%side, %side, 256] : !f32 into !batch
  // expected-remark @+1 {{an input is not one value for each row, column or element}}
  %2 = linalg.generic {indexing_maps = [affine_map<(b, s, n) -> (b)>, affine_map<(b, s, n) -> (b, s, n)>],
                       iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%s : tensor<?xf32>) outs(%1 : !batch) {
  ^bb0(%scale: f32, %x: f32):
    %product = arith.mulf %x, %scale : f32
    linalg.yield %product : f32
  } -> !batch
  return %2 : !batch
}

func.func @some_sequences(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %tokens: index)
    -> tensor<2x?x256xf32> {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [4, %tokens, 256] : !f32 into tensor<4x?x256xf32>
  %2 = tensor.extract_slice %1[0, 0, 0] [2, %tokens, 256] [1, 1, 1] : tensor<4x?x256xf32> to tensor<2x?x256xf32>
  // expected-remark @+1 {{a slice or a reshape on the way depends on dynamic values}}
  %3 = linalg.abs ins(%2 : tensor<2x?x256xf32>) outs(%2 : tensor<2x?x256xf32>) -> tensor<2x?x256xf32>
  return %3 : tensor<2x?x256xf32>
}

// The result has `%rows` rows, which may be fewer than the matmul's.
func.func @some_rows_by_a_map(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !f32, %pairs: index,
                              %rows: index) -> !f32 {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !f32) -> !f32
  %1 = tensor.expand_shape %0 [[0, 1], [2]] output_shape [%pairs, 2, 256] : !f32 into tensor<?x2x256xf32>
  %empty = tensor.empty(%rows) : !f32
  // expected-remark @+1 {{it may read only a part of a dynamic size}}
  %2 = linalg.generic {indexing_maps = [affine_map<(m, n) -> (m floordiv 2, m mod 2, n)>, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%1 : tensor<?x2x256xf32>) outs(%empty : !f32) {
  ^bb0(%x: f32, %_: f32):
    %magnitude = math.absf %x : f32
    linalg.yield %magnitude : f32
  } -> !f32
  return %2 : !f32
}

!by_choice = tensor<?x2x256xf32>

func.func @expert(%a: !a, %sa: !sa, %b: !bs, %sb: !sbs, %ids: tensor<?x2xi32>, %d: !by_choice) -> !by_choice {
  %0 = fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !bs) scales<128x128>(%sb : !sbs)
      ids(%ids : tensor<?x2xi32>) outs(%d : !by_choice) -> !by_choice
  // expected-remark @+1 {{the matmul of an expert layer takes only the epilogue that is written in it}}
  %1 = linalg.abs ins(%0 : !by_choice) outs(%d : !by_choice) -> !by_choice
  return %1 : !by_choice
}
