// RUN: fp8-opt %s --split-input-file --fp8gemm-tile --canonicalize | FileCheck %s

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>

// A tile of 192 columns may start halfway through a block of B's scales, so it loads one
// scale for each 64 columns.
// CHECK-LABEL: @blockwise
// CHECK: fp8gemm.launch <tile_m = 128, tile_n = 192, stages = 3, consumers = 2>
// CHECK: fp8gemm.for_each_tile (%{{.*}}, %c384_i32, %c256_i32)
// CHECK: %[[TOTAL:.*]] = scf.for %[[K:.*]] = %k_begin to %k_end step %c128_i32 iter_args(%[[SUM:.*]] = %cst)
// CHECK-DAG: %[[A:.*]] = fp8gemm.load %arg0[%row, %[[K]]] {{.*}} vector<128x128xf8E4M3FN>
// CHECK-DAG: %[[B:.*]] = fp8gemm.load %arg2[%column, %[[K]]] {{.*}} vector<192x128xf8E4M3FN>
// CHECK-DAG: %[[SA:.*]] = fp8gemm.load_scales <1x128> %arg1[%row, %[[K]]] step 1 {{.*}} vector<128xf32>
// CHECK-DAG: %[[SB:.*]] = fp8gemm.load_scales <128x128> %arg3[%column, %[[K]]] step 64 {{.*}} vector<3xf32>
// CHECK: %[[NEXT:.*]] = fp8gemm.scaled_dot lhs(%[[A]] {{.*}} %[[SA]] {{.*}} rhs(%[[B]] {{.*}} %[[SB]] {{.*}} total(%[[SUM]]
// CHECK: scf.yield %[[NEXT]]
// CHECK: %[[ROUNDED:.*]] = arith.truncf %[[TOTAL]]
// CHECK: fp8gemm.store %[[ROUNDED]] to %arg4[%row, %column] :
// DOCS(tile --canonicalize): fp8gemm|scf|truncf
func.func @blockwise(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 192, stages = 3, consumers = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x1xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<1x1xf32>
!d = memref<?x384xbf16>

// Scales that are constant along K are applied once. Products are still promoted.
// CHECK-LABEL: @constant_scales
// CHECK: scf.for
// CHECK-NOT: load_scales
// CHECK: fp8gemm.scaled_dot lhs(%{{[^ ]*}} : {{[^ ]*}}) rhs(%{{[^ ]*}} : {{[^ ]*}})
// CHECK: scf.yield
// CHECK-DAG: %[[SA:.*]] = fp8gemm.load_scales <1x?> {{.*}} vector<64xf32>
// CHECK-DAG: %[[SB:.*]] = fp8gemm.load_scales <?x?> {{.*}} vector<1xf32>
// CHECK-DAG: fp8gemm.spread %[[SA]] over rows
// CHECK-DAG: fp8gemm.spread %[[SB]] over columns
func.func @constant_scales(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x?>(%sa : !sa) b(%b : !b) scales<?x?>(%sb : !sb)
      outs(%d : !d) {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x1xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<1x1xf32>
!d = memref<?x384xbf16>

// CHECK-LABEL: @fast_accum
// CHECK: iter_args(%[[SUM:.*]] = %cst)
// CHECK-NOT: scaled_dot
// CHECK: fp8gemm.dot {{.*}} plus %[[SUM]]
func.func @fast_accum(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x?>(%sa : !sa) b(%b : !b) scales<?x?>(%sb : !sb)
      outs(%d : !d)
      {fast_accum, schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xf32>

// CHECK-LABEL: @accumulate_f32
// CHECK: %[[TOTAL:.*]] = scf.for
// CHECK: fp8gemm.store %[[TOTAL]] add to %arg4
func.func @accumulate_f32(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {accumulate, schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<?x384xbf16>

// The old value is added before rounding.
// CHECK-LABEL: @accumulate_bf16
// CHECK: %[[OLD:.*]] = fp8gemm.load %arg4[%row, %column]
// CHECK: %[[WIDE:.*]] = arith.extf %[[OLD]]
// CHECK: %[[SUM:.*]] = arith.addf %{{.*}}, %[[WIDE]]
// CHECK: %[[ROUNDED:.*]] = arith.truncf %[[SUM]]
// CHECK: fp8gemm.store %[[ROUNDED]] to %arg4
func.func @accumulate_bf16(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {accumulate, schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<4x384x256xf8E4M3FN>
!sb = memref<4x3x2xf32>
!g = memref<4xi32>
!d = memref<?x384xbf16>

// A group starts on any row, so each row loads its own scale even if they come in blocks.
// CHECK-LABEL: @offsets
// CHECK: fp8gemm.for_each_tile {{.*}} padding {
// CHECK: fp8gemm.store %cst{{.*}} to %arg5[%row, %column] until %row_end
// CHECK: fp8gemm.for_each_tile {{.*}} groups<offsets>(%arg4 : {{.*}}) count %c4_i32 {
// CHECK: fp8gemm.load %arg2[%group, %column, %
// CHECK: fp8gemm.load_scales <128x128> %arg1{{.*}} step 1 :
// CHECK: fp8gemm.store {{.*}} to %arg5[%row, %column] until %row_end
func.func @offsets(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) {
  fp8gemm.grouped_matmul a(%a : !a) scales<128x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<offsets>(%g : !g) outs(%d : !d)
      {zero_padding, schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!g = memref<4xi32>
!d = memref<4x?x384xf32>

// CHECK-LABEL: @k_grouped
// CHECK: fp8gemm.load %arg2[%column, %
// CHECK: fp8gemm.store {{.*}} to %arg5[%group, %{{.*}}, %column] :
func.func @k_grouped(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %g: !g, %d: !d) {
  fp8gemm.grouped_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      groups<k_grouped>(%g : !g) outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>}
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!sa = memref<?x2xf32>
!b = memref<640x256xf8E4M3FN>
!sb = memref<5x2xf32>
!bias = memref<320xbf16>
!d = memref<?x320xf8E4M3FN>
!sd = memref<?x3xf32>

// The second half of B starts halfway through a block of its scales, and the last block of
// D is cut short.
// CHECK-LABEL: @gated
// CHECK: %[[UP:.*]] = arith.addi %column, %c320_i32
// CHECK: %[[TOTALS:.*]]:2 = scf.for %[[K:.*]] = %k_begin
// CHECK-DAG: fp8gemm.load %arg2[%column, %[[K]]]
// CHECK-DAG: fp8gemm.load %arg2[%[[UP]], %[[K]]]
// CHECK-DAG: fp8gemm.load_scales <128x128> %arg3[%[[UP]], %[[K]]] step 64
// CHECK-COUNT-2: fp8gemm.scaled_dot
// CHECK: %[[LIST:.*]] = fp8gemm.load_scales %arg4[%column] step 1
// CHECK: %[[BIAS:.*]] = fp8gemm.spread %[[LIST]] over columns
// CHECK: arith.addf %[[TOTALS]]#0, %[[BIAS]]
// CHECK: %[[VALUES:.*]] = arith.mulf %{{.*}}, %[[TOTALS]]#1
// CHECK: fp8gemm.iota %{{.*}} over columns
// CHECK: arith.select %{{.*}}, %[[VALUES]]
// CHECK: fp8gemm.block_max %{{.*}} over columns
// CHECK: fp8gemm.store %{{.*}} to %arg5[%row, %column] : vector<128x128xf8E4M3FN>
// CHECK: fp8gemm.store scales %{{.*}} to %arg6[%row, %column]
func.func @gated(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %bias: !bias, %d: !d, %sd: !sd) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ins(column %bias : !bias) outs(%d : !d) scales(%sd : !sd)
      {gated, schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 128, stages = 4, consumers = 2, unroll = 2, store_stages = 1>} epilogue {
  ^bb0(%gate: f32, %up: f32, %narrow: bf16):
    %wide = arith.extf %narrow : bf16 to f32
    %biased = arith.addf %gate, %wide : f32
    %open = math.tanh %biased fastmath<afn> : f32
    %product = arith.mulf %open, %up : f32
    fp8gemm.yield %product
  }
  return
}

// -----

!a = memref<100x256xf8E4M3FN>
!sa = memref<100x2xf32>
!b = memref<384x256xf8E4M3FN>
!sb = memref<3x2xf32>
!d = memref<100x384xf32>
#small = #fp8gemm.schedule<tile_m = 64, tile_n = 64, stages = 2>

// The second tile of rows starts at 36, so that it has none out of range.
// CHECK-LABEL: @overlapping
// CHECK: %[[ROW:.*]] = arith.minsi %row, %c36_i32
// CHECK: fp8gemm.load %arg0[%[[ROW]], %
// CHECK: fp8gemm.load_scales <1x128> %arg1[%[[ROW]], %
// CHECK: fp8gemm.store {{.*}} to %arg4[%[[ROW]], %column]
func.func @overlapping(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {schedule = #small}
  return
}

// These would add to rows 36 to 63 twice, the second if its caller passes D as the residual.
// CHECK-LABEL: @in_place
// CHECK-NOT: arith.minsi
// CHECK-COUNT-2: fp8gemm.store {{.*}} to %arg4[%row, %column]
func.func @in_place(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d, %residual: !d) {
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d) {accumulate, schedule = #small}
  fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      ins(element %residual : !d) outs(%d : !d) {schedule = #small} epilogue {
  ^bb0(%total: f32, %old: f32):
    %sum = arith.addf %total, %old : f32
    fp8gemm.yield %sum
  }
  return
}
