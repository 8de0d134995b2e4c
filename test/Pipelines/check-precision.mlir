// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-check-precision
// RUN: sed '/^.. -----/,$d' %s > %t.mlir
// RUN: fp8-compile %t.mlir 2>&1 >/dev/null | FileCheck %s
// RUN: fp8-run %t.mlir --no-check --device=emulator 2>&1 | FileCheck %s
// RUN: fp8-compile %t.mlir --emit=signature 2>/dev/null | FileCheck %s --check-prefix=SIGNATURE

// CHECK: warning: this sum is kept in 'f16'
// SIGNATURE: "warnings": [
// SIGNATURE-NEXT: this sum is kept in 'f16'

// DOCS(check-precision types): linalg.reduce
func.func @sum(%x: tensor<2x8xf16>, %start: tensor<2xf16>) -> tensor<2xf16> {
  // expected-warning @+1 {{this sum is kept in 'f16', so it may overflow or lose terms}}
  %sum = linalg.reduce {arith.addf} ins(%x : tensor<2x8xf16>) outs(%start : tensor<2xf16>) dimensions = [1]
  return %sum : tensor<2xf16>
}

// -----

func.func @dynamic_sum(%x: tensor<2x?xbf16>, %start: tensor<2xbf16>) -> tensor<2xbf16> {
  // expected-warning @+1 {{this sum is kept in 'bf16'}}
  %sum = linalg.reduce {arith.addf} ins(%x : tensor<2x?xbf16>) outs(%start : tensor<2xbf16>) dimensions = [1]
  return %sum : tensor<2xbf16>
}

// -----

func.func @harmless(%few: tensor<2x8xbf16>, %many: tensor<2x64xbf16>, %start: tensor<2xbf16>) -> tensor<2xbf16> {
  %sum = linalg.reduce {arith.addf} ins(%few : tensor<2x8xbf16>) outs(%start : tensor<2xbf16>) dimensions = [1]
  %most = linalg.reduce {arith.maximumf} ins(%many : tensor<2x64xbf16>) outs(%sum : tensor<2xbf16>) dimensions = [1]
  return %most : tensor<2xbf16>
}

// -----

func.func @factors(%x: tensor<4xf16>) -> tensor<4xf16> {
  %infinite = arith.constant 0x7C00 : f16
  %tiny = arith.constant 1.0e-9 : f64
  %half = arith.constant 0.5 : f16
  %y = linalg.map ins(%x : tensor<4xf16>) outs(%x : tensor<4xf16>) (%in: f16, %out: f16) {
    // expected-warning @+1 {{a constant factor is INF in f16, outside its normal range}}
    %0 = arith.divf %in, %infinite : f16
    %zero = arith.truncf %tiny : f64 to f16
    // expected-warning @+1 {{a constant factor is 0.0}}
    %1 = arith.mulf %0, %zero : f16
    %2 = arith.mulf %1, %half : f16
    %3 = arith.addf %2, %zero : f16
    linalg.yield %3 : f16
  }
  return %y : tensor<4xf16>
}

// -----

#id = affine_map<(i) -> (i)>
func.func @scale(%x: tensor<4xf16>, %scale: tensor<f32>) -> tensor<4xf16> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> ()>, #id], iterator_types = ["parallel"]}
      ins(%scale : tensor<f32>) outs(%x : tensor<4xf16>) {
  ^bb0(%wide: f32, %old: f16):
    %narrow = arith.truncf %wide : f32 to f16
    // expected-warning @+1 {{a scalar factor is narrowed to f16}}
    %0 = arith.mulf %old, %narrow : f16
    linalg.yield %0 : f16
  } -> tensor<4xf16>
  return %y : tensor<4xf16>
}
