// What a step cannot take, or leaves behind, is an error that names the step.

// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-specialize-warps --fp8gemm-share-sums

!bytes = memref<?x128xf8E4M3FN>
!floats = memref<?x128xf32>
!operand = vector<128x128xf8E4M3FN>
!tile = vector<128x128xf32>

func.func @not_staged(%w: !bytes, %n: i32) {
  fp8gemm.launch <tile_m = 128, tile_n = 128, stages = 2, consumers = 2> {
    fp8gemm.for_each_tile (%n, %n, %n) {
    ^bb0(%group: i32, %row: i32, %column: i32, %row_end: i32, %k_begin: i32, %k_end: i32):
      // expected-error @+1 {{must go through stage-operands before specialize-warps}}
      %x = fp8gemm.load %w[%row, %k_begin] as a : !bytes -> !operand
      %y = fp8gemm.load %w[%column, %k_begin] as b : !bytes -> !operand
      %product = fp8gemm.dot %x, %y : !operand, !operand -> !tile
    }
  }
  return
}

// -----

func.func @while_loop(%c: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{is not supported in a launch that has yet to go through specialize-warps}}
    scf.while : () -> () {
      scf.condition(%c)
    } do {
      scf.yield
    }
  }
  return
}

// -----

func.func @outside_the_roles(%partial: vector<64x64xf32>) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    // expected-error @+1 {{is in a place where share-sums cannot lower it}}
    %sum = fp8gemm.sum_splits %partial : vector<64x64xf32>
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
    }
  }
  return
}
