// A large tile uses all of Hopper, and nothing of a CUDA toolkit.

// RUN: env -u CUDA_HOME -u CUDA_PATH -u CUDA_ROOT fp8-compile %s --emit=ptx -o %t
// RUN: FileCheck %s < %t
// RUN: not grep -E '__nv_|\.local|\.func' %t

// CHECK: .target sm_90a
// CHECK: .extern .shared .align 1024
// CHECK: .entry dense
// CHECK-DAG: .maxntid 384
// CHECK-DAG: .reqnctapercluster 2
// CHECK-DAG: griddepcontrol.wait
// CHECK-DAG: setmaxnreg.inc.sync.aligned.u32 232
// CHECK-DAG: setmaxnreg.dec.sync.aligned.u32 40
// CHECK-DAG: cp.async.bulk.tensor.2d.shared::cluster.global{{.*}}bytes [
// CHECK-DAG: cp.async.bulk.tensor.2d.shared::cluster.global{{.*}}.multicast::cluster
// CHECK-DAG: cp.async.ca.shared.global
// CHECK-DAG: wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e5m2
// CHECK-DAG: fma.rn.f32
// CHECK-DAG: stmatrix.sync.aligned.m8n8.x4
// CHECK-DAG: cp.async.bulk.tensor.2d.global.shared::cta

!a = tensor<?x256xf8E4M3FN>
!sa = tensor<?x2xf32>
!b = tensor<384x256xf8E5M2>
!sb = tensor<3x2xf32>
!d = tensor<?x384xbf16>

func.func @dense(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %d: !d) -> !d {
  %0 = fp8gemm.matmul a(%a : !a) scales<1x128>(%sa : !sa) b(%b : !b) scales<128x128>(%sb : !sb)
      outs(%d : !d)
      {schedule = #fp8gemm.schedule<tile_m = 128, tile_n = 256, stages = 3, consumers = 2, cluster_m = 2, store_stages = 1>} -> !d
  return %0 : !d
}
