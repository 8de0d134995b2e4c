// Stores an op's attributes in bytecode by name. The generated encoding goes by
// position, so a new optional attribute would spoil every file stored before.

#include "fp8gemm/Dialect/IR/Ops.h"

#include "mlir/Bytecode/BytecodeImplementation.h"

using namespace mlir;
using namespace mlir::fp8gemm;

template <typename OpT>
static LogicalResult readByName(DialectBytecodeReader &reader,
                                OperationState &state) {
  DictionaryAttr attributes;
  if (failed(reader.readOptionalAttribute(attributes)))
    return failure();
  auto &properties = state.getOrAddProperties<typename OpT::Properties>();
  if (!attributes)
    return success();
  for (NamedAttribute attribute : attributes)
    if (!llvm::is_contained(OpT::getAttributeNames(), attribute.getName()))
      return reader.emitError()
             << "'" << OpT::getOperationName() << "' has no attribute "
             << attribute.getName() << "; the file may be from a later release";
  return OpT::setPropertiesFromAttr(properties, attributes,
                                    [&] { return reader.emitError(); });
}

#define STORE_BY_NAME(OpT)                                                     \
  LogicalResult OpT::readProperties(DialectBytecodeReader &reader,             \
                                    OperationState &state) {                   \
    return readByName<OpT>(reader, state);                                     \
  }                                                                            \
  void OpT::writeProperties(DialectBytecodeWriter &writer) {                   \
    writer.writeOptionalAttribute(getOperation()->getPropertiesAsAttribute()); \
  }

STORE_BY_NAME(AddressOp)
STORE_BY_NAME(BatchMatmulOp)
STORE_BY_NAME(BlockMaxOp)
STORE_BY_NAME(ClearOp)
STORE_BY_NAME(CombineMatmulOp)
STORE_BY_NAME(CombineOp)
STORE_BY_NAME(CopyInOp)
STORE_BY_NAME(CopyOutOp)
STORE_BY_NAME(CopyRowsOp)
STORE_BY_NAME(CopyScalesOp)
STORE_BY_NAME(DependentOp)
STORE_BY_NAME(DispatchMatmulOp)
STORE_BY_NAME(DotOp)
STORE_BY_NAME(ForEachTileOp)
STORE_BY_NAME(GatherRowsOp)
STORE_BY_NAME(GroupedMatmulOp)
STORE_BY_NAME(IotaOp)
STORE_BY_NAME(LaunchKernelOp)
STORE_BY_NAME(LaunchOp)
STORE_BY_NAME(LaunchThreadsOp)
STORE_BY_NAME(LoadOp)
STORE_BY_NAME(LoadScalesOp)
STORE_BY_NAME(MatmulOp)
STORE_BY_NAME(MmaStartOp)
STORE_BY_NAME(MmaStartPackedOp)
STORE_BY_NAME(PackWeightsOp)
STORE_BY_NAME(QuantizeOp)
STORE_BY_NAME(ReadScalesOp)
STORE_BY_NAME(RingOp)
STORE_BY_NAME(RoleOp)
STORE_BY_NAME(RouteOp)
STORE_BY_NAME(ScaledDotOp)
STORE_BY_NAME(SpreadOp)
STORE_BY_NAME(StoreOp)
STORE_BY_NAME(TensorMapOp)
STORE_BY_NAME(UnpackOp)
STORE_BY_NAME(WriteOp)
