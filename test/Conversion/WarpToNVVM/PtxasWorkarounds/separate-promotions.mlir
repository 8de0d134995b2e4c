// RUN: fp8-opt %s --split-input-file --fp8gemm-separate-promotions | FileCheck %s

// The text of the assembly makes no difference.
// RUN: sed 's/wgmma.wait_group.sync.aligned 0/wgmma.wait_group.sync.aligned 1/' %s \
// RUN:   | fp8-opt --split-input-file --fp8gemm-separate-promotions | FileCheck %s
// RUN: sed 's/wgmma.wait_group.sync.aligned 0;//' %s \
// RUN:   | fp8-opt --split-input-file --fp8gemm-separate-promotions | FileCheck %s

// A second run changes nothing.
// RUN: fp8-opt %s --split-input-file --fp8gemm-separate-promotions --fp8gemm-separate-promotions | FileCheck %s

// The second total starts from a zero that ptxas cannot tell from any other value.
// CHECK-LABEL: @two_pieces
// CHECK: %[[Y:.*]] = nvvm.read.ptx.sreg.ctaid.y
// CHECK-NOT: ctaid.y
// CHECK: %[[ZERO:.*]] = arith.bitcast %[[Y]]
// CHECK: scf.for {{.*}} iter_args(%{{[^ ]*}} = %cst, %{{[^ ]*}} = %[[ZERO]])
// DOCS(separate-promotions): scf|fma|sreg|bitcast
func.func @two_pieces(%x: f32, %scale: f32, %n: i32) {
  %zero = arith.constant 0.0 : f32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %totals:2 = scf.for %k = %n to %n step %n
          iter_args(%upper = %zero, %lower = %zero) -> (f32, f32) : i32 {
        %first_all = llvm.inline_asm has_side_effects "wgmma.wait_group.sync.aligned 0;", "=f,=f,0,1"
            %x, %x : (f32, f32) -> !llvm.struct<(f32, f32)>
        %first = llvm.extractvalue %first_all[0] : !llvm.struct<(f32, f32)>
        %0 = math.fma %first, %scale, %upper : f32
        %second_all = llvm.inline_asm has_side_effects "wgmma.wait_group.sync.aligned 0;", "=f,=f,0,1"
            %x, %x : (f32, f32) -> !llvm.struct<(f32, f32)>
        %second = llvm.extractvalue %second_all[0] : !llvm.struct<(f32, f32)>
        %1 = math.fma %second, %scale, %lower : f32
        scf.yield %0, %1 : f32, f32
      }
    }
  }
  return
}

// -----

// CHECK-LABEL: @one_piece
// CHECK-NOT: ctaid.y
// CHECK: math.fma %{{.*}}, %arg1, %cst
func.func @one_piece(%x: f32, %scale: f32, %n: i32) {
  %zero = arith.constant 0.0 : f32
  fp8gemm.launch <tile_m = 64, tile_n = 64, stages = 2> {
    fp8gemm.role consumer x 1 {
    ^bb0(%replica: i32):
      %product_all = llvm.inline_asm has_side_effects "wgmma.wait_group.sync.aligned 0;", "=f,=f,0,1"
          %x, %x : (f32, f32) -> !llvm.struct<(f32, f32)>
      %product = llvm.extractvalue %product_all[0] : !llvm.struct<(f32, f32)>
      %0 = math.fma %product, %scale, %zero : f32
    }
  }
  return
}
