// The fallback under mlir-runner gives the same bits as the kernels on the emulator.

// RUN: %compare %s fp8gemm-to-linalg ""

!ids = tensor<?x2xi32>
!choices = tensor<?x2xf32>
!a = tensor<?x144xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<3x16x144xf8E4M3FN>
!sb = tensor<3x1x2xf32>
!by_choice = tensor<?x2x16xf32>

func.func @dispatch(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %ids: !ids {data.values = [3, 1, 0, 2, 4, -1]},
                    %gain: !choices, %bias: tensor<3x16xf32>, %d: !by_choice) -> !by_choice
    attributes {data.size = 3} {
  %0 = fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) ins(row %gain : !choices, column %bias : tensor<3x16xf32>) outs(%d : !by_choice)
      {first_expert = 1} epilogue {
  ^bb0(%total: f32, %factor: f32, %term: f32):
    %result = math.fma %total, %factor, %term : f32
    fp8gemm.yield %result
  } -> !by_choice
  return %0 : !by_choice
}

!h = tensor<?x2x144xf8E4M3FN>
!sh = tensor<?x2x2xf32>
!d = tensor<?x16xf32>

func.func @combine(%a: !h, %sa: !sh, %b: !b, %sb: !sb, %ids: !ids {data.values = [2, 0, 3, 1, -1, 3]},
                   %weights: !choices, %addend: !d, %d: !d) -> !d attributes {data.size = 3} {
  %0 = fp8gemm.combine_matmul a(%a : !h) scales<1x128>(%sa : !sh) b(%b : !b) scales<128x128>(%sb : !sb)
      ids(%ids : !ids) weights(%weights : !choices) addend(%addend : !d) outs(%d : !d) {round_terms} -> !d
  return %0 : !d
}

!wide_b = tensor<2x256x144xf8E4M3FN>
!wide_sb = tensor<2x2x2xf32>
!q = tensor<?x2x128xf8E4M3FN>
!sq = tensor<?x2x1xf32>

func.func @gated_to_fp8(%a: !a, %sa: !sa, %b: !wide_b, %sb: !wide_sb, %ids: !ids {data.values = [1, 0, 2, 1]},
                        %q: !q, %sq: !sq) -> (!q, !sq) attributes {data.size = 2} {
  %0:2 = fp8gemm.dispatch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !wide_b) scales<128x128>(%sb : !wide_sb)
      ids(%ids : !ids) outs(%q : !q) scales(%sq : !sq) {gated} epilogue {
  ^bb0(%gate: f32, %up: f32):
    %result = arith.subf %gate, %up : f32
    fp8gemm.yield %result
  } -> !q, !sq
  return %0#0, %0#1 : !q, !sq
}

func.func @map_ids(%ids: tensor<?x2xi64> {data.values = [2, -1, 0, 3, 4294967297, 1]},
                   %map: tensor<3xi32> {data.values = [7, -1, 5]}, %d: !ids {data.runs = [9, 6]}) -> !ids
    attributes {data.size = 3} {
  %0 = fp8gemm.map_ids ids(%ids : tensor<?x2xi64>) map(%map : tensor<3xi32>) outs(%d : !ids) -> !ids
  return %0 : !ids
}

!list = tensor<?xi32>

func.func @order(%ids: !ids {data.values = [2, 0, 3, 1, 0, 2]}, %rows: !ids {data.runs = [9, 6]},
                 %ends: !list {data.runs = [9, 3]}, %order: !list {data.sizes = [6], data.runs = [9, 6]})
    -> (!ids, !list, !list) attributes {data.size = 3} {
  %0:3 = fp8gemm.route ids(%ids : !ids) outs(%rows : !ids) ends(%ends : !list) order(%order : !list)
      -> !ids, !list, !list
  return %0#0, %0#1, %0#2 : !ids, !list, !list
}

func.func @addend_without_weights(%x: !d, %rows: !ids {data.values = [2, 0, -1, 1, 3, -1]}, %addend: !d, %d: !d)
    -> !d attributes {data.size = 3} {
  %0 = fp8gemm.combine x(%x : !d) rows(%rows : !ids) addend(%addend : !d) outs(%d : !d) -> !d
  return %0 : !d
}
