"builtin.module"() ({
  "func.func"() <{function_type = (memref<?x2xi64>, memref<?x2xi32>, memref<4xi32>, memref<?x64xbf16>, memref<?x2xf32>, memref<?x64xbf16>) -> (), sym_name = "f"}> ({
  ^bb0(%arg0: memref<?x2xi64>, %arg1: memref<?x2xi32>, %arg2: memref<4xi32>, %arg3: memref<?x64xbf16>, %arg4: memref<?x2xf32>, %arg5: memref<?x64xbf16>):
    "fp8gemm.route"(%arg0, %arg1, %arg2) <{first_expert = 8 : i64}> : (memref<?x2xi64>, memref<?x2xi32>, memref<4xi32>) -> ()
    "fp8gemm.combine"(%arg3, %arg1, %arg4, %arg5) : (memref<?x64xbf16>, memref<?x2xi32>, memref<?x2xf32>, memref<?x64xbf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

