// Tokens are WGMMA's columns, and the CTAs of a cluster add their totals without atomics.

// RUN: fp8-compile %s --emit=ptx -o %t
// RUN: FileCheck %s < %t
// RUN: not grep -Ew 'atom|red' %t

// CHECK-DAG: .minnctapersm 2
// CHECK-DAG: .reqnctapercluster 4
// CHECK-DAG: cp.async.bulk.tensor{{.*}}L2::cache_hint
// CHECK-DAG: wgmma.mma_async.sync.aligned.m64n8k32
// CHECK-DAG: st.async

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<384x256xf8E4M3FN>
!sb = tensor<3x2xf32>
!d = tensor<?x384xbf16>

func.func @decode(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 8, tile_n = 64, stages = 4, swap = true, split_k = 4, ctas_per_sm = 2, stream_b = true>} -> !d
  return %0 : !d
}
