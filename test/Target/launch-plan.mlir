// The host's function becomes the launch plan.

// RUN: fp8-compile %s --emit=plan | tr -d ' \n' | FileCheck %s

// RUN: sed 's/l2promo = none/l2promo = l2promo_128b/' %s | fp8-compile - --emit=plan | FileCheck %s --check-prefix=LINES
// LINES: "fetches_ahead": false

// CHECK: "arguments":[{"name":"out","shape":[null,64],"strides":[null,1],"type":"f16","written":true},
// CHECK-SAME: {"name":"argument1","shape":[null],"type":"i32","written":false}]

// CHECK-SAME: "launches":[{"block":384,"cluster":2,"grid":["min",["ceildiv",["size",0,0],64],["sms"]],
// CHECK-SAME: "kernel":"first","parameters":[{"kind":"i64","value":["stride",0,0]},
// CHECK-SAME: {"argument":1,"kind":"pointer"},
// CHECK-SAME: {"argument":0,"box":[8,32],"kind":"tensor_map","offset":64,
// CHECK-SAME: "sizes":{{\[\[}}"size",0,0],64],"strides":{{\[\[}}"stride",0,0],1],"swizzle":64}]
// CHECK-SAME: "shared_bytes":1024,"when":["select",["le",["size",0,0],64],1,0]}
// CHECK-SAME: "kernel":"second","parameters":[]
// CHECK-SAME: "when":["select",["le",["size",0,0],64],0,1]}

// An assertion holds only where it is reached, and a static stride is one too.
// CHECK-SAME: "requirements":[{"check":["select",["select",["le",["size",0,0],64],0,1],["eq",["rem",["size",0,0],64],0],1],"message":"ragged"}
// CHECK-SAME: {"check":["or",["le",["size",0,1],1],["eq",["stride",0,1],1]],"message":"dimension1ofoutmusthavestride1"}]

!d = memref<?x64xf16, strided<[?, 1]>>
!groups = memref<?xi32, strided<[?]>>
!map = !nvgpu.tensormap.descriptor<tensor = memref<8x32xf16, 3>,
    swizzle = swizzle_64b, l2promo = none, oob = zero, interleave = none>

func.func @plan(%d: !d {fp8gemm.name = "out"}, %groups: !groups) {
  %first = arith.constant 0 : index
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c64 = arith.constant 64 : i64
  %rows = memref.dim %d, %first : !d
  %m = arith.index_cast %rows : index to i64
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %d
      : !d -> memref<f16>, index, index, index, index, index
  %stride = arith.index_cast %strides#0 : index to i64
  %wide = arith.ceildivsi %m, %c64 : i64
  %tiles = arith.trunci %wide : i64 to i32
  %sms = fp8gemm.sm_count
  %grid = arith.minsi %tiles, %sms : i32
  %small = arith.cmpi sle, %m, %c64 : i64
  scf.if %small {
    %address = fp8gemm.address %groups : !groups
    %map = fp8gemm.tensor_map written %d offset %c64 sizes [%m, %c64] strides [%stride, %c1]
        : !d -> !map
    fp8gemm.launch_kernel @kernels::@first <tile_m = 64, tile_n = 64, stages = 2, cluster_n = 2>
        grid %grid threads 384 shared 1024 (%stride, %address, %map) : i64, !llvm.ptr<1>, !map
  } else {
    %rest = arith.remsi %m, %c64 : i64
    %whole = arith.cmpi eq, %rest, %c0 : i64
    cf.assert %whole, "ragged"
    fp8gemm.launch_kernel @kernels::@second <tile_m = 64, tile_n = 64, stages = 2>
        grid %sms threads 256 shared 0 ()
  }
  return
}

gpu.module @kernels {
  llvm.func @first(%stride: i64, %address: !llvm.ptr<1>, %map: !llvm.ptr) attributes {nvvm.kernel} {
    llvm.return
  }
  llvm.func @second() attributes {nvvm.kernel} {
    llvm.return
  }
}
