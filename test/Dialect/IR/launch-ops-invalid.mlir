// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @body_arguments() {
  // expected-error @+1 {{needs a body without arguments}}
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
  ^bb0(%thread: i32):
  }
  return
}

// -----

func.func @other_control_flow() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{is not supported inside a fp8gemm.launch}}
    scf.execute_region {
      scf.yield
    }
  }
  return
}

// -----

func.func @nested_launch() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{is not supported inside a fp8gemm.launch}}
    fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    ^bb0:
    }
  }
  return
}

// -----

func.func @replicas() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    // expected-error @+1 {{must have as many replicas as the schedule has consumers}}
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
    }
  }
  return
}

// -----

func.func @no_consumer() {
  // expected-error @+1 {{needs one consumer role, and at most 4 warps in the others}}
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role storer x 1 {
    ^bb0(%replica: i32):
    }
  }
  return
}

// -----

func.func @five_other_warps() {
  // expected-error @+1 {{needs one consumer role, and at most 4 warps in the others}}
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
    }
    fp8gemm.role tile_loader x 1 {
    ^bb0(%replica: i32):
    }
    fp8gemm.role storer x 4 {
    ^bb0(%replica: i32):
    }
  }
  return
}

// -----

func.func @work_after_the_roles() {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
    }
    // expected-error @+1 {{must come before the launch's roles}}
    %0 = arith.constant 0 : i32
  }
  return
}

// -----

func.func @no_kernel(%n: i32) {
  // expected-error @+1 {{names no kernel: @kernel}}
  fp8gemm.launch_kernel @kernel <tile_m = 64, tile_n = 64, stages = 2>
      grid %n threads 256 shared 0 (%n) : i32
  return
}

// -----

llvm.func @kernel(%n: i64) {
  llvm.return
}
func.func @parameters(%n: i32) {
  // expected-error @+1 {{passes parameters that its kernel does not take}}
  fp8gemm.launch_kernel @kernel <tile_m = 64, tile_n = 64, stages = 2>
      grid %n threads 256 shared 0 (%n) : i32
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<64x64xf16, 3>,
    swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
func.func @map_rank(%d: memref<?x?xf16>, %n: i64) {
  // expected-error @+1 {{needs a static box, and a size and a stride for each of its dimensions}}
  %0 = fp8gemm.tensor_map %d offset %n sizes [%n] strides [%n] : memref<?x?xf16> -> !map
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<64x64xf16, 3>,
    swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
func.func @map_type(%d: memref<?x?xf32>, %n: i64) {
  // expected-error @+1 {{needs a box with the memref's element type}}
  %0 = fp8gemm.tensor_map %d offset %n sizes [%n, %n] strides [%n, %n] : memref<?x?xf32> -> !map
  return
}

// -----

func.func @shared_memory_on_the_host() {
  // expected-error @+1 {{must be inside a fp8gemm.launch}}
  %0 = fp8gemm.shared_memory
  return
}

// -----

func.func @three_warps(%grid: i32) {
  // expected-error @+1 {{needs a constant power of two of threads, from 32 to 1024}}
  fp8gemm.launch_threads grid %grid threads 96 shared 0 {
  }
  return
}

// -----

func.func @launch_from_a_thread(%grid: i32) {
  fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    // expected-error @+1 {{is not supported inside a fp8gemm.launch_threads}}
    fp8gemm.launch_threads grid %grid threads 32 shared 0 {
    }
  }
  return
}
