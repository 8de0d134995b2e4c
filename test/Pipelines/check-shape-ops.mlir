// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-check-shape-ops
// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-lower-to-nvgpu

func.func @negative(%a: memref<?x4xf32>) -> index {
  %index = arith.constant -100000 : index
  // expected-error @+1 {{needs a constant index within the rank}}
  %size = memref.dim %a, %index : memref<?x4xf32>
  return %size : index
}

// -----

// DOCS(check-shape-ops types): constant|\.dim
func.func @past_the_rank(%a: tensor<?x4xf32>) -> index {
  %index = arith.constant 2 : index
  // expected-error @+1 {{needs a constant index within the rank}}
  %size = tensor.dim %a, %index : tensor<?x4xf32>
  return %size : index
}

// -----

// Without an op of the dialect, `import-function` would assert the size.
func.func @size(%a: tensor<?x4xf32>) {
  %sms = fp8gemm.sm_count
  // expected-error @+1 {{makes a dynamic size or stride static}}
  %cast = tensor.cast %a : tensor<?x4xf32> to tensor<64x4xf32>
  return
}

// -----

func.func @stride(%a: memref<4x4xf32, strided<[?, 1]>>) {
  // expected-error @+1 {{makes a dynamic size or stride static}}
  %cast = memref.cast %a : memref<4x4xf32, strided<[?, 1]>> to memref<4x4xf32>
  return
}

// -----

// These hold whatever the arguments are.
func.func @forgets(%a: tensor<64x4xf32>, %b: memref<4x4xf32>) {
  %last = arith.constant 1 : index
  %size = tensor.dim %a, %last : tensor<64x4xf32>
  %any_size = tensor.cast %a : tensor<64x4xf32> to tensor<?x4xf32>
  %any_stride = memref.cast %b : memref<4x4xf32> to memref<4x4xf32, strided<[?, 1]>>
  return
}

// -----

func.func @huge_for_a_thread(%grid: i32, %x: i32) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    // expected-error @+1 {{gives a 'vector<64x64xi32>', which no registers can hold}}
    %0 = vector.broadcast %x : i32 to vector<64x64xi32>
  }
  return
}

// -----

func.func @huge_for_a_cta(%x: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    %tile = vector.broadcast %x : i32 to vector<256x256xi32>
    // expected-error @+1 {{which no registers can hold}}
    %0 = vector.broadcast %x : i32 to vector<4294967296x4294967296xi32>
  }
  return
}
