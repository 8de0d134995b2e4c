// What a launch plan, or PTX, cannot express.

// RUN: rm -rf %t && split-file --leading-lines %s %t
// RUN: not fp8-compile %t/no-function 2>&1 | FileCheck %t/no-function --implicit-check-not=error:
// RUN: not fp8-compile %t/two-functions 2>&1 | FileCheck %t/two-functions --implicit-check-not=error:
// RUN: not fp8-compile %t/no-kernel 2>&1 | FileCheck %t/no-kernel --implicit-check-not=error:
// RUN: not fp8-compile %t/no-body 2>&1 | FileCheck %t/no-body --implicit-check-not=error:
// RUN: not fp8-compile %t/scalar-argument 2>&1 | FileCheck %t/scalar-argument --implicit-check-not=error:
// RUN: not fp8-compile %t/host-loop 2>&1 | FileCheck %t/host-loop --implicit-check-not=error:
// RUN: not fp8-compile %t/unknown-operator 2>&1 | FileCheck %t/unknown-operator --implicit-check-not=error:
// RUN: not fp8-compile %t/unsigned 2>&1 | FileCheck %t/unsigned --implicit-check-not=error:
// RUN: not fp8-compile %t/narrow 2>&1 | FileCheck %t/narrow --implicit-check-not=error:
// RUN: not fp8-compile %t/long-expression 2>&1 | FileCheck %t/long-expression --implicit-check-not=error:
// RUN: not fp8-compile %t/library-call 2>&1 | FileCheck %t/library-call --implicit-check-not=error:

//--- no-function
// CHECK: error: expected one function to compile, but found 0
module {}

//--- two-functions
// CHECK: error: expected one function to compile, but found 2
func.func @f() {
  return
}
func.func @g() {
  return
}

//--- no-kernel
// CHECK: error: expected a matmul or a launch, with all kernels in one gpu.module
func.func @f() {
  return
}

//--- no-body
// CHECK: error: 'func.func' op must consist of one block
func.func private @f()
gpu.module @kernels {
  llvm.func @kernel() attributes {nvvm.kernel} {
    llvm.return
  }
}

//--- scalar-argument
// CHECK: error: 'func.func' op must take only tensors, or strided memrefs
func.func @f(%alpha: f32) {
  %grid = fp8gemm.sm_count
  fp8gemm.launch_kernel @kernels::@kernel <tile_m = 64, tile_n = 64, stages = 2>
      grid %grid threads 256 shared 0 ()
  return
}
gpu.module @kernels {
  llvm.func @kernel() attributes {nvvm.kernel} {
    llvm.return
  }
}

//--- host-loop
// CHECK: error: 'scf.for' op cannot be part of a launch plan
func.func @f() {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %grid = fp8gemm.sm_count
  scf.for %k = %c0 to %grid step %c1 : i32 {
    fp8gemm.launch_kernel @kernels::@kernel <tile_m = 64, tile_n = 64, stages = 2>
        grid %grid threads 256 shared 0 ()
  }
  return
}
gpu.module @kernels {
  llvm.func @kernel() attributes {nvvm.kernel} {
    llvm.return
  }
}

//--- unknown-operator
// CHECK: error: a launch plan can only do integer arithmetic on the arguments' sizes and strides
func.func @f() {
  %sms = fp8gemm.sm_count
  %grid = math.ctpop %sms : i32
  fp8gemm.launch_kernel @kernels::@kernel <tile_m = 64, tile_n = 64, stages = 2>
      grid %grid threads 256 shared 0 ()
  return
}
gpu.module @kernels {
  llvm.func @kernel() attributes {nvvm.kernel} {
    llvm.return
  }
}

//--- unsigned
// CHECK: error: a launch plan can only {{.*}} compares them as signed
func.func @f() {
  %sms = fp8gemm.sm_count
  %many = arith.constant 200 : i32
  %excess = arith.subi %sms, %many : i32
  %is_small = arith.cmpi ult, %excess, %many : i32
  %grid = arith.select %is_small, %sms, %many : i32
  fp8gemm.launch_kernel @kernels::@kernel unscheduled grid %grid threads 256 shared 0 ()
  return
}
gpu.module @kernels {
  llvm.func @kernel() attributes {nvvm.kernel} {
    llvm.return
  }
}

//--- narrow
// CHECK: error: a launch plan cannot compute on 'i4'
func.func @f() {
  %sms = fp8gemm.sm_count
  %low = arith.trunci %sms : i32 to i4
  %grid = arith.extsi %low : i4 to i32
  fp8gemm.launch_kernel @kernels::@kernel unscheduled grid %grid threads 256 shared 0 ()
  return
}
gpu.module @kernels {
  llvm.func @kernel() attributes {nvvm.kernel} {
    llvm.return
  }
}

//--- long-expression
// CHECK: error: an expression of the launch plan has at most 1000 terms
func.func @f() {
  %0 = fp8gemm.sm_count
  %1 = arith.muli %0, %0 : i32
  %2 = arith.muli %1, %1 : i32
  %3 = arith.muli %2, %2 : i32
  %4 = arith.muli %3, %3 : i32
  %5 = arith.muli %4, %4 : i32
  %6 = arith.muli %5, %5 : i32
  %7 = arith.muli %6, %6 : i32
  %8 = arith.muli %7, %7 : i32
  %9 = arith.muli %8, %8 : i32
  %10 = arith.muli %9, %9 : i32
  fp8gemm.launch_kernel @kernels::@kernel <tile_m = 64, tile_n = 64, stages = 2>
      grid %10 threads 256 shared 0 ()
  return
}
gpu.module @kernels {
  llvm.func @kernel() attributes {nvvm.kernel} {
    llvm.return
  }
}

//--- library-call
// CHECK: error: a kernel calls 'helper', but no library is linked
func.func @f() {
  %grid = fp8gemm.sm_count
  fp8gemm.launch_kernel @kernels::@kernel <tile_m = 64, tile_n = 64, stages = 2>
      grid %grid threads 256 shared 0 ()
  return
}
gpu.module @kernels {
  llvm.func @helper()
  llvm.func @kernel() attributes {nvvm.kernel} {
    llvm.call @helper() : () -> ()
    llvm.return
  }
}
