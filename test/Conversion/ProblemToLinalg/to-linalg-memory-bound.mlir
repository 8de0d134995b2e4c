// The fallback under mlir-runner gives the same bits as the kernels on the emulator.

// RUN: %compare %s fp8gemm-to-linalg ""

!x = tensor<?x144xbf16>
!q = tensor<?x144xf8E4M3FN>
!s = tensor<?x2xf32>
!choices = tensor<?x2xi32>

func.func @rows(%x: !x {data.most = 200}, %q: !q, %s: !s) -> (!q, !s) attributes {data.size = 5} {
  %0:2 = fp8gemm.quantize x(%x : !x) outs(%q : !q) scales<1x128>(%s : !s) -> !q, !s
  return %0#0, %0#1 : !q, !s
}

!stack = tensor<2x16x130xf32>
!qt = tensor<2x130x16xf8E5M2>
!st = tensor<2x2x1xf32>

func.func @transposed_blocks(%x: !stack {data.most = 9999}, %q: !qt, %s: !st) -> (!qt, !st) {
  %0:2 = fp8gemm.quantize x(%x : !stack) outs(%q : !qt) scales<128x128>(%s : !st) {transpose}
      -> !qt, !st
  return %0#0, %0#1 : !qt, !st
}

!whole = tensor<?x1xf32>

func.func @gather(%x: !x {data.most = 200, data.sizes = [3]},
                  %rows: tensor<?xi32> {data.values = [2, -1, 0, 3, 2]}, %q: !q, %s: !whole)
    -> (!q, !whole) attributes {data.size = 5} {
  %0:2 = fp8gemm.quantize x(%x : !x) gather(%rows : tensor<?xi32>)
      outs(%q : !q) scales<1x?>(%s : !whole) {power_of_two, min_amax = 0.5 : f32} -> !q, !whole
  return %0#0, %0#1 : !q, !whole
}

func.func @scatter(%x: !x {data.most = 200, data.sizes = [3]},
                   %rows: !choices {data.sizes = [3], data.values = [4, 0, -1, 2, 6, 1]},
                   %q: !q, %s: !s) -> (!q, !s) attributes {data.size = 6} {
  %0:2 = fp8gemm.quantize x(%x : !x) scatter(%rows : !choices)
      outs(%q : !q) scales<1x128>(%s : !s) -> !q, !s
  return %0#0, %0#1 : !q, !s
}

func.func @route(%ids: tensor<?x2xi64> {data.values = [5, 2, 1, 4, 2, 6, -1, 2]},
                 %rows: !choices {data.runs = [9, 8]}, %ends: tensor<4xi32> {data.runs = [9, 4]})
    -> (!choices, tensor<4xi32>) attributes {data.size = 4} {
  %0:2 = fp8gemm.route ids(%ids : tensor<?x2xi64>) outs(%rows : !choices) ends(%ends : tensor<4xi32>)
      {first_expert = 2} -> !choices, tensor<4xi32>
  return %0#0, %0#1 : !choices, tensor<4xi32>
}

func.func @combine(%x: !x {data.most = 200, data.sizes = [4]},
                   %rows: !choices {data.values = [3, 0, -1, 1, 4, -1]}, %weights: !s, %d: !x) -> !x
    attributes {data.size = 3} {
  %0 = fp8gemm.combine x(%x : !x) rows(%rows : !choices) weights(%weights : !s) outs(%d : !x) -> !x
  return %0 : !x
}
