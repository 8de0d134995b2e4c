// The expansion agrees with LLVM's APFloat on every FP8 value, and on each f32 that has no bits
// below those that rounding looks at, and both its neighbours. So on every tie.

// DEFINE: %{lower} = convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts
// RUN: %mlir-opt %s --pass-pipeline='builtin.module(fp8gemm-expand-fp8-casts,%{lower})' \
// RUN:   | %mlir-runner > %t.expanded
// RUN: %mlir-opt %s --pass-pipeline='builtin.module(convert-arith-to-apfloat,%{lower})' \
// RUN:   | %mlir-runner > %t.apfloat
// RUN: diff %t.expanded %t.apfloat
// RUN: count 49152 < %t.expanded

func.func private @printI64(i64)
func.func private @printNewline()

func.func @print(%value: f32) {
  %bits = arith.bitcast %value : f32 to i32
  %magnitude_mask = arith.constant 0x7fffffff : i32
  %infinity = arith.constant 0x7f800000 : i32
  %magnitude = arith.andi %bits, %magnitude_mask : i32
  %is_nan = arith.cmpi ugt, %magnitude, %infinity : i32
  %plain = arith.select %is_nan, %magnitude_mask, %bits : i32
  %long = arith.extui %plain : i32 to i64
  call @printI64(%long) : (i64) -> ()
  call @printNewline() : () -> ()
  return
}

func.func @main() {
  %minus_one = arith.constant -1 : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %shift = arith.constant 19 : i32
  %count = arith.constant 8192 : i32
  scf.for %high = %zero to %count step %one : i32 {
    scf.for %step = %minus_one to %two step %one : i32 {
      %shifted = arith.shli %high, %shift : i32
      %bits = arith.addi %shifted, %step : i32
      %value = arith.bitcast %bits : i32 to f32
      %e4m3 = arith.truncf %value : f32 to f8E4M3FN
      %e5m2 = arith.truncf %value : f32 to f8E5M2
      %from_e4m3 = arith.extf %e4m3 : f8E4M3FN to f32
      %from_e5m2 = arith.extf %e5m2 : f8E5M2 to f32
      func.call @print(%from_e4m3) : (f32) -> ()
      func.call @print(%from_e5m2) : (f32) -> ()
    }
  }
  return
}

// RUN: fp8-opt %s --fp8gemm-expand-fp8-casts | FileCheck %s --check-prefix=IR
// IR-LABEL: @extend
// IR: arith.bitcast %{{.*}} : f8E4M3FN to i8
// IR-NOT: arith.extf
// IR: %[[WIDE:.*]] = arith.bitcast %{{.*}} : i32 to f32
// IR-NEXT: return %[[WIDE]]
// DOCS(expand-fp8-casts): = arith.(ext|bitcast|andi|shli|addi|cmpi|select|ori|mulf|sitofp)
func.func @extend(%x: f8E4M3FN) -> f32 {
  %wide = arith.extf %x : f8E4M3FN to f32
  return %wide : f32
}
