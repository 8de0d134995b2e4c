// RUN: fp8-opt %s --split-input-file --fp8gemm-distribute-fragments | FileCheck %s

!d = memref<?x?xf32>
!piece = vector<64x16xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>

// Four instructions cover 128 of K, and only the first overwrites.
// CHECK-LABEL: @product
// CHECK: nvvm.wgmma.fence.aligned
// CHECK: nvvm.wgmma.mma_async {{.*}}<m = 64, n = 16, k = 32>, D[<f32>, <zero>], A[<e4m3>
// CHECK-COUNT-3: nvvm.wgmma.mma_async {{.*}} D[<f32>, <one>]
// CHECK-NEXT: nvvm.wgmma.commit.group.sync.aligned
// CHECK: llvm.inline_asm {{.*}}"wgmma.wait_group.sync.aligned 0;", "=f,=f,=f,=f,=f,=f,=f,=f,0,1,2,3,4,5,6,7,
// DOCS(distribute-fragments): mma
func.func @product(%d: !d, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %tile = fp8gemm.buffer_at %n : !tile
      %product_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
      %product = fp8gemm.mma.wait %product_start : <!piece>
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!piece = vector<64x128xf32>
!scales = !fp8gemm.buffer<64xf32>

// A thread holds two rows. With one scale for all columns, that makes three reads and two
// products.
// CHECK-LABEL: @scales
// CHECK-COUNT-3: memref.load
// CHECK-NOT: memref.load
// CHECK-COUNT-2: arith.mulf {{.*}} : f32
// CHECK-NOT: arith.mulf
func.func @scales(%d: !d, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %buffer = fp8gemm.buffer_at %n : !scales
      %rows = fp8gemm.read_scales %buffer[%n] run 1 over rows : !scales -> !piece
      %columns = fp8gemm.read_scales %buffer[%n] run 128 over columns : !scales -> !piece
      %both = arith.mulf %rows, %columns : !piece
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!piece = vector<64x8xf32>

// CHECK-LABEL: @loop
// CHECK: %{{.*}}:4 = scf.for {{.*}} -> (f32, f32, f32, f32)
// CHECK-COUNT-4: arith.addf {{.*}} : f32
// CHECK-NEXT: scf.yield
func.func @loop(%d: !d, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %one = arith.constant dense<1.0> : !piece
      %total = scf.for %k = %n to %n step %n iter_args(%sum = %one) -> !piece : i32 {
        %next = arith.addf %sum, %one : !piece
        scf.yield %next : !piece
      }
    }
  }
  return
}

// -----

!d = memref<?x?xbf16>
!piece = vector<64x32xbf16>
!out = !fp8gemm.buffer<64x32xbf16, swizzle = 64>

// CHECK-LABEL: @write_halves
// CHECK-COUNT-2: nvvm.stmatrix
// CHECK-NOT: nvvm.stmatrix
func.func @write_halves(%d: !d, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %one = arith.constant dense<1.0> : !piece
      %buffer = fp8gemm.buffer_at %n : !out
      fp8gemm.write %one to %buffer : !piece, !out
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!piece = vector<64x16xf32>
!out = !fp8gemm.buffer<64x16xf32, swizzle = 64>

// CHECK-LABEL: @write_floats
// CHECK-COUNT-4: llvm.store {{.*}} vector<2xf32>, !llvm.ptr<3>
// CHECK-NOT: llvm.store
func.func @write_floats(%d: !d, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %one = arith.constant dense<1.0> : !piece
      %buffer = fp8gemm.buffer_at %n : !out
      fp8gemm.write %one to %buffer : !piece, !out
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!piece = vector<64x8xf32>

// The loads go first, so that they overlap. Nothing branches.
// CHECK-LABEL: @add_to_global
// CHECK: fp8gemm.address written %arg0
// CHECK-COUNT-4: "@$1 ld.global.b32
// CHECK-COUNT-4: "@$0 st.global.b32
// CHECK-NOT: global
func.func @add_to_global(%d: !d, %n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %one = arith.constant dense<1.0> : !piece
      fp8gemm.store %one add to %d[%n, %n] : !piece, !d
    }
  }
  return
}

// -----

!d = memref<?x?xf32>
!piece = vector<64x16xf32>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
!stack = !fp8gemm.buffer<2x64x8xf32>

// Four floats go to each of two CTAs, and two layers are added.
// CHECK-LABEL: @partial_sums
// CHECK-COUNT-2: st.async
// CHECK-NOT: st.async
// CHECK: scf.if %arg4
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<4xf32>
// CHECK-COUNT-4: arith.addf
// CHECK-NEXT: scf.yield
func.func @partial_sums(%d: !d, %n: i32, %full: !barriers, %stage: index, %owns: i1) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, split_k = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %one = arith.constant dense<1.0> : !piece
      %buffer = fp8gemm.buffer_at %n : !stack
      %slot = fp8gemm.slot_at %full[%stage] : !barriers
      fp8gemm.scatter %one to %buffer of %slot : !piece, !stack
      %share = fp8gemm.gather %buffer if %owns : !stack -> vector<64x8xf32>
    }
  }
  return
}

// -----

!piece = vector<64x128xf32>

// A thread has 32 values of each of two rows, and three other lanes have the rest.
// CHECK-LABEL: @largest_of_each_row
// CHECK-COUNT-31: arith.maxnumf
// CHECK-NOT: arith.maxnumf
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c1_i32
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c2_i32
// CHECK-COUNT-2: nvvm.shfl.sync bfly
// CHECK-NOT: nvvm.shfl.sync
func.func @largest_of_each_row(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 128, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %one = arith.constant dense<1.0> : !piece
      %largest = fp8gemm.block_max %one over columns : !piece
    }
  }
  return
}

// -----

!piece = vector<64x8xf32>
!stack = !fp8gemm.buffer<8x2x4xf32>

// A thread has two columns. Eight lanes of a warp share each, and then eight warps.
// CHECK-LABEL: @largest_of_each_column
// CHECK-COUNT-6: nvvm.shfl.sync bfly
// CHECK-NOT: nvvm.shfl.sync
// CHECK: %[[WRITES:.*]] = arith.cmpi slt, %{{.*}}, %c4_i32
// CHECK-NEXT: scf.if %[[WRITES]]
// CHECK-COUNT-2: llvm.store {{.*}} : f32, !llvm.ptr<3>
// CHECK-NEXT: }
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<8xf32>
// CHECK-NOT: llvm.load
func.func @largest_of_each_column(%n: i32) {
  fp8gemm.launch <tile_m = 8, tile_n = 128, stages = 2, consumers = 2, swap = true> {
    fp8gemm.role consumer x 2 {
    ^bb0(%replica: i32):
      %one = arith.constant dense<1.0> : !piece
      %buffer = fp8gemm.buffer_at %n : !stack
      fp8gemm.write_max %one to %buffer[%replica] : !piece, !stack
      %largest = fp8gemm.read_max %buffer : !stack -> !piece
    }
  }
  return
}

// -----

!piece = vector<64x16xf32>

// The first operand of a conversion is the high half.
// CHECK-LABEL: @to_fp8
// CHECK: %[[SECOND:.*]] = arith.addi %[[FIRST:.*]], %c1_i32
// CHECK: %[[LOW:.*]] = arith.sitofp %[[FIRST]]
// CHECK: %[[HIGH:.*]] = arith.sitofp %[[SECOND]]
// CHECK: nvvm.convert.f32x2.to.f8x2 %[[HIGH]], %[[LOW]] {{.*}}satfinite{{.*}}f8E4M3FN
// CHECK-COUNT-3: nvvm.convert.f32x2.to.f8x2
// CHECK-NOT: nvvm.convert
func.func @to_fp8(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 16, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %columns = fp8gemm.iota %n over columns : vector<64x16xi32>
      %floats = arith.sitofp %columns : vector<64x16xi32> to !piece
      %narrow = arith.truncf %floats : !piece to vector<64x16xf8E4M3FN>
    }
  }
  return
}

// -----

!piece = vector<64x16xf32>
!tile = !fp8gemm.buffer<64x128xf8E4M3FN, swizzle = 128>

// A wait leaves the later products in flight. The body goes once round the ring, so the
// descriptors' addresses are pinned.
// CHECK-LABEL: @one_ahead
// CHECK-COUNT-2: "mov.b32 $0, $1;"
// CHECK: "wgmma.wait_group.sync.aligned 1;"
// CHECK: "wgmma.wait_group.sync.aligned 0;"
func.func @one_ahead(%n: i32) {
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2, unroll = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %tile = fp8gemm.buffer_at %n : !tile
      %first_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
      %second_start = fp8gemm.mma.start %tile[%n], %tile[%n] : !tile, !tile -> <!piece>
      %first = fp8gemm.mma.wait %first_start : <!piece>
      %square = arith.mulf %first, %first : !piece
      %second = fp8gemm.mma.wait %second_start : <!piece>
    }
  }
  return
}
