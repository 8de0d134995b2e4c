// RUN: fp8-opt %s --fp8gemm-convert-pairs | FileCheck %s

// CHECK: vector.bitcast %arg1 : vector<2xbf16> to vector<1xi32>
// CHECK: arith.shli
// CHECK: arith.andi
// CHECK: %[[FLOATS:.*]]:2 = vector.to_elements
// CHECK: nvvm.convert.f32x2.to.f8x2 %[[FLOATS]]#1, %[[FLOATS]]#0 {{.*}}satfinite{{.*}}f8E5M2
// DOCS(convert-pairs): extf|truncf|bitcast|shli|andi|convert
func.func @pairs(%grid: i32, %x: vector<2xbf16>) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    %wide = arith.extf %x : vector<2xbf16> to vector<2xf32>
    %narrow = arith.truncf %wide : vector<2xf32> to vector<2xf8E5M2>
  }
  return
}
