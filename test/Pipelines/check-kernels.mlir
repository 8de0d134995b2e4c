// RUN: fp8-opt %s --split-input-file --verify-diagnostics \
// RUN:   --pass-pipeline='builtin.module(gpu.module(fp8gemm-check-kernels))'

gpu.module @instructions {
  llvm.func @kernel(%x: f32) -> f32 {
    %y = math.exp2 %x : f32
    llvm.return %y : f32
  }
}

// -----

// DOCS(check-kernels types): func|math|return
gpu.module @library_call {
  llvm.func @kernel(%x: f32) -> f32 {
    // expected-error @+1 {{'math.sin' op is not supported in a kernel}}
    %y = math.sin %x : f32
    llvm.return %y : f32
  }
}

// -----

gpu.module @wide_type {
  llvm.func @kernel(%x: f32) {
    // expected-error @+1 {{is not supported in a kernel on values of type 'f128'}}
    %wide = arith.extf %x : f32 to f128
    llvm.return
  }
}

// -----

gpu.module @other_dialect {
  llvm.func @kernel() {
    // expected-error @+1 {{'tensor.empty' op is not supported in a kernel}}
    %empty = tensor.empty() : tensor<4xf32>
    llvm.return
  }
}

// -----

gpu.module @assertion {
  llvm.func @kernel(%holds: i1) {
    // expected-error @+1 {{'cf.assert' op is not supported in a kernel}}
    cf.assert %holds, "never"
    llvm.return
  }
}
