// The dialect, and the base classes of its ops, types and attributes.

#ifndef FP8GEMM_DIALECT_TD
#define FP8GEMM_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Fp8gemm_Dialect : Dialect {
  let name = "fp8gemm";
  let cppNamespace = "::mlir::fp8gemm";
  let summary = "Scaled FP8 matmuls, from the problem down to Hopper's warps";
  let description = [{
    The dialect has four levels. Each prints, parses, verifies and is accepted
    as input.

    | Level | Says | Ops |
    |---|---|---|
    | 0 | what to compute | `matmul`, `grouped_matmul`, `quantize`, `dispatch_matmul`, `combine_matmul` |
    | 1 | the work on one tile, in sequence | `for_each_tile`, `load`, `scaled_dot`, `store` |
    | 2 | which warps do what, asynchronously | `role`, `ring`, `copy_in`, `mma.start` |
    | 3 | each thread's code, in upstream dialects | only the host's side: `launch_kernel` |
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::nvgpu::NVGPUDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = [{
    /// On a function: what it computes, for the launch plan.
    static constexpr ::llvm::StringLiteral kProblemAttrName = "fp8gemm.problem";
    /// On an argument: what the runtime's messages call it.
    static constexpr ::llvm::StringLiteral kNameAttrName = "fp8gemm.name";
    /// On a function or a module: a `#fp8gemm.target`.
    static constexpr ::llvm::StringLiteral kTargetAttrName = "fp8gemm.target";
    /// On the inline PTX that an `mma.wait` becomes: its results are a product.
    static constexpr ::llvm::StringLiteral kProductAttrName = "fp8gemm.product";
    /// On a launch whose loaders gather rows: they need more registers.
    static constexpr ::llvm::StringLiteral kGathersAttrName = "fp8gemm.gathers";
    /// On a launch that has a scale for each 32 of K: so does its scale loader.
    static constexpr ::llvm::StringLiteral kNarrowScalesAttrName = "fp8gemm.narrow_scales";
    /// On a launch: how many products a consumer has the registers to start at once.
    static constexpr ::llvm::StringLiteral kOverlapAttrName = "fp8gemm.overlap";
    /// On a launch whose consumers have the registers to keep one product ahead.
    static constexpr ::llvm::StringLiteral kPipelineAttrName = "fp8gemm.pipeline";

  private:
    void registerAttributes();
    void registerTypes();
  }];
}

class Fp8gemm_Op<string mnemonic, list<Trait> traits = []>
    : Op<Fp8gemm_Dialect, mnemonic, traits> {
  // An op that has attributes must be listed in Bytecode.cpp.
  let useCustomPropertiesEncoding = 1;
}

class Fp8gemm_Attr<string name, string attrMnemonic>
    : AttrDef<Fp8gemm_Dialect, name> {
  let mnemonic = attrMnemonic;
}

class Fp8gemm_Type<string name, string typeMnemonic>
    : TypeDef<Fp8gemm_Dialect, name> {
  let mnemonic = typeMnemonic;
}

#endif // FP8GEMM_DIALECT_TD
