// Activations and results that lie as [tokens, heads, columns] are multiplied head by head.

// RUN: fp8-run %s --m 70 | FileCheck %s
// RUN: fp8-run %s --m 3 --exact | FileCheck %s
// CHECK: problem heads: G=3 M=
// CHECK: check passed

// The loop over tiles reads no metadata, and its text can be compiled.
// RUN: fp8-opt %s --fp8gemm-lower-to-nvgpu="expected-m=70 stop-after=tile" -o %t
// RUN: FileCheck %s --check-prefix=TILE < %t
// RUN: fp8-run %t --m 70 | FileCheck %s
// TILE: fp8gemm.for_each_tile ({{.*}}) groups<batched> count %

// Unlike the sizes of groups, M is known to the host, which picks a kernel by it.
// RUN: fp8-opt %s --fp8gemm-select-schedule | FileCheck %s --check-prefix=EVERY-M
// EVERY-M-COUNT-2: fp8gemm.batch_matmul {{.*}}schedule =

// G counts towards filling the GPU: 128 heads need no split of K, as 3 do.
// RUN: sed 's/256/4096/g; s/x2xf32/x32xf32/; s/768/12288/' %s > %t.deep
// RUN: fp8-compile %t.deep --m 8 --emit=schedule | grep split_k
// RUN: sed 's/<3x/<128x/' %t.deep | fp8-compile - --m 8 --emit=schedule | not grep split_k

!a = memref<3x?x256xf8E4M3FN, strided<[256, 768, 1]>>
!sa = memref<3x?x2xf32, strided<[?, ?, ?]>>
!b = memref<3x128x256xf8E4M3FN>
!sb = memref<3x1x2xf32>
!d = memref<3x?x128xbf16, strided<[128, 384, 1]>>

func.func @heads(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) {
  fp8gemm.batch_matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb) outs(%d : !d)
  return
}
