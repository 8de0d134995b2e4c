// Carries out a launch plan.

#include "fp8gemm/Runtime/Program.h"

#include "Arguments.h"
#include "Intermediates.h"
#include "Parameters.h"
#include "fp8gemm/Runtime/Groups.h"
#include "fp8gemm/Runtime/Messages.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace fp8gemm::runtime {

constexpr uintptr_t kWorkspaceAlignment = 16;

static bool canBeLent(WorkspaceSize size) {
  return size.bytes == size.zeroedBytes && size.bytes <= kLentWorkspaceBytes;
}

/// The number of CTAs to launch, which is 0 if the launch is skipped.
static unsigned getGridSize(const Launch &launch,
                            const BoundArguments &arguments) {
  if (arguments.evaluate(launch.when) == 0)
    return 0;
  int64_t grid = arguments.evaluate(launch.grid);
  // Rounding the SMs down to whole clusters must not silently skip the work.
  if (grid == 0 && arguments.getSmCount() < launch.cluster)
    fail(FP8GEMM_ERROR_ARGUMENT, "kernel '", launch.kernel,
         "' runs in clusters of ", launch.cluster, " SMs, but may use only ",
         arguments.getSmCount(),
         "; raise the SM limit, or compile with a smaller cluster");
  if (grid < 0 || grid > std::numeric_limits<int32_t>::max() ||
      grid % launch.cluster != 0)
    refuseArtifact("kernel '", launch.kernel, "' cannot have a grid of ", grid,
                   " CTAs in clusters of ", launch.cluster);
  return grid;
}

/// Lays the intermediates out after the first `start` bytes of the workspace.
static IntermediateLayout layOut(const Artifact &artifact,
                                 const BoundArguments &arguments,
                                 size_t start) {
  IntermediateLayout layout(start);
  if (artifact.intermediates.empty())
    return layout;
  for (const Launch &launch : artifact.launches)
    if (!launch.intermediates.empty() && getGridSize(launch, arguments) != 0)
      layout.addLaunch(artifact, launch);
  layout.place(artifact, arguments);
  return layout;
}

Program::Program(std::shared_ptr<Device> device, Artifact artifact)
    : device(std::move(device)), artifact(std::move(artifact)) {
  const std::string &ptx = this->artifact.ptx;
  std::vector<KernelSpec> specs;
  specs.reserve(this->artifact.launches.size());
  for (const Launch &launch : this->artifact.launches)
    specs.push_back({launch.kernel, launch.sharedBytes});
  kernels = this->device->loadKernels(ptx, specs);
  supportsDependentLaunch =
      ptx.find("griddepcontrol.wait") != std::string::npos;
  uploadConstants();
}

/// A constant is dense, and its sizes are numbers.
static bool describesBytes(const Intermediate &constant, int64_t bytes) {
  int64_t elements = 1;
  for (size_t dim = constant.sizes.size(); dim-- > 0;) {
    const Expression &size = constant.sizes[dim],
                     &stride = constant.strides[dim];
    if (size.op != Expression::Op::Constant || size.constant < 0 ||
        stride.op != Expression::Op::Constant ||
        (stride.constant != elements && bytes != 0) ||
        __builtin_mul_overflow(elements, size.constant, &elements))
      return false;
  }
  return elements <= bytes &&
         elements * getElementBytes(constant.type) == bytes;
}

void Program::uploadConstants() {
  for (Intermediate &tensor : artifact.intermediates) {
    auto &memory = constants.emplace_back(
        nullptr, [owner = device](void *data) { owner->deallocate(data); });
    if (!tensor.data)
      continue;
    std::string bytes = std::exchange(*tensor.data, {});
    if (!describesBytes(tensor, static_cast<int64_t>(bytes.size())))
      refuseArtifact("the ", bytes.size(), " bytes of '", tensor.name,
                     "' do not match its sizes and strides");
    if (bytes.empty())
      continue;
    memory.reset(device->allocate(bytes.size()));
    device->copy(memory.get(), bytes.data(), bytes.size(), /*stream=*/nullptr);
  }
}

void Program::describeOutputs(Fp8gemmTensor *arguments, size_t count) const {
  if (count != artifact.arguments.size())
    fail(FP8GEMM_ERROR_ARGUMENT, "'", artifact.name, "' takes ",
         artifact.arguments.size(),
         " arguments with its outputs, but was given ", count);
  for (size_t position = 0; position < count; ++position) {
    const Argument &declared = artifact.arguments[position];
    Fp8gemmTensor &tensor = arguments[position];
    if (!declared.sizes) {
      checkDeclaration(declared, tensor);
      continue;
    }
    tensor.type = declared.type;
    tensor.rank = static_cast<int32_t>(declared.shape.size());
    int64_t stride = 1;
    for (int dim = tensor.rank - 1; dim >= 0; --dim) {
      tensor.sizes[dim] =
          (*declared.sizes)[dim].evaluate({arguments, device->getSmCount()});
      tensor.strides[dim] = stride;
      if (tensor.sizes[dim] < 0 ||
          __builtin_mul_overflow(stride, tensor.sizes[dim], &stride))
        refuseArgument(declared.name, "cannot have size ", tensor.sizes[dim],
                       "; check the other arguments' sizes");
    }
  }
}

BoundArguments Program::bind(const Call &call) const {
  int64_t smCount = device->getStreamSmCount(call.options.stream);
  int64_t limit = call.options.smLimit;
  if (limit < 0)
    fail(FP8GEMM_ERROR_ARGUMENT, "the SM limit is ", limit,
         "; pass a positive number, or 0 for all SMs");
  return {artifact, call.arguments, call.count,
          limit == 0 ? smCount : std::min(limit, smCount)};
}

WorkspaceSize Program::getCounterSize(const BoundArguments &arguments) const {
  int64_t bytes = arguments.evaluate(artifact.workspaceBytes);
  int64_t zeroedBytes = arguments.evaluate(artifact.zeroedWorkspaceBytes);
  if (zeroedBytes < 0 || zeroedBytes > bytes)
    refuseArtifact("a workspace of ", bytes, " bytes cannot start with ",
                   zeroedBytes, " zeroed bytes");
  for (const Launch &launch : artifact.launches)
    if (uint32_t offset = launch.lastCounterOffset;
        offset != 0 && int64_t(offset + kCounterBytes) > bytes &&
        getGridSize(launch, arguments) != 0)
      refuseArtifact("kernel '", launch.kernel, "' has a counter at offset ",
                     offset, " of a workspace of ", bytes, " bytes");
  return {static_cast<size_t>(bytes), static_cast<size_t>(zeroedBytes)};
}

WorkspaceSize Program::getWorkspaceSize(const Call &call) const {
  BoundArguments arguments = bind(call);
  WorkspaceSize counters = getCounterSize(arguments);
  if (canBeLent(counters))
    counters = {};
  return {layOut(artifact, arguments, counters.bytes).getEnd(),
          counters.zeroedBytes};
}

std::string Program::getSchedules(const Call &call) const {
  BoundArguments arguments = bind(call);
  std::string schedules;
  for (const Launch &launch : artifact.launches)
    if (getGridSize(launch, arguments) != 0)
      schedules += launch.schedule + "\n";
  return schedules;
}

void Program::checkWorkspace(size_t bytes,
                             const Fp8gemmLaunchOptions &options) const {
  size_t given = options.workspace ? options.workspaceSize : 0;
  if (given < bytes)
    fail(FP8GEMM_ERROR_ARGUMENT, "the workspace has ", given,
         " bytes, but this launch needs ", bytes,
         "; ask fp8gemmProgramGetWorkspaceSize");
  if (reinterpret_cast<uintptr_t>(options.workspace) % kWorkspaceAlignment != 0)
    fail(FP8GEMM_ERROR_ARGUMENT, "the workspace must be aligned to ",
         kWorkspaceAlignment, " bytes");
  if (std::string fault =
          device->diagnoseAddress(options.workspace, options.stream);
      !fault.empty())
    fail(FP8GEMM_ERROR_ARGUMENT, "the workspace ", fault);
}

void Program::checkGroupsOnHost(const BoundArguments &arguments,
                                void *stream) const {
  // No id of an expert is nonsense.
  if (artifact.layer)
    return;
  if (!artifact.problem)
    fail(FP8GEMM_ERROR_ARGUMENT, "cannot check the groups of '", artifact.name,
         "', because its artifact does not describe a problem");
  if (!getRules(artifact.problem->grouping).hasMetadata())
    return;

  const Fp8gemmTensor &metadata = arguments[artifact.problem->groups];
  std::vector<int32_t> span(getSpanBytes(metadata) / sizeof(int32_t));
  if (!span.empty())
    device->copy(span.data(), metadata.data, getSpanBytes(metadata), stream);
  std::vector<int32_t> values(metadata.sizes[0]);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = span[index * metadata.strides[0]];
  checkGroups(artifact, arguments.getTensors(), values);
}

/// A dependent launch saves a microsecond, but its CTAs go wherever there is
/// room first. Those that share an operand are then no neighbours, and some SMs
/// get more than others. That costs a long matmul more than it saves.
static bool isLongMatmul(const Artifact &artifact,
                         const BoundArguments &arguments) {
  constexpr double kMostFlops = 10e9, kMostWeightBytes = 64e6;
  if (!artifact.problem)
    return false;
  const Fp8gemmTensor &a = arguments[artifact.problem->a.data];
  const Fp8gemmTensor &b = arguments[artifact.problem->b.data];
  auto countElements = [](const Fp8gemmTensor &tensor) {
    return std::accumulate(tensor.sizes, tensor.sizes + tensor.rank, 1.0,
                           std::multiplies<>());
  };
  return 2 * countElements(a) * b.sizes[b.rank - 2] > kMostFlops ||
         countElements(b) * getElementBytes(b.type) > kMostWeightBytes;
}

bool Program::isDependent(const Launch &launch, bool isFirst,
                          const Fp8gemmLaunchOptions &options) const {
  if (!supportsDependentLaunch)
    return false;
  if (isFirst)
    return options.dependentLaunch;
  return launch.dependent ||
         (options.dependentLaunch && artifact.intermediates.empty());
}

void Program::launch(const Call &call) const {
  const Fp8gemmLaunchOptions &options = call.options;
  BoundArguments arguments = bind(call);
  arguments.checkPointers(*device, options.stream);

  // A workspace that is given for intermediates need not be zero.
  WorkspaceSize counterSize = getCounterSize(arguments);
  bool lends = counterSize.bytes != 0 && canBeLent(counterSize) &&
               (!options.workspace || !artifact.intermediates.empty());
  IntermediateLayout layout =
      layOut(artifact, arguments, lends ? 0 : counterSize.bytes);
  if (layout.getEnd() != 0)
    checkWorkspace(layout.getEnd(), options);
  layout.setAddresses(arguments, options.workspace);
  LentWorkspace lent;
  if (lends)
    lent = device->lendWorkspace(options.stream);
  void *counters = lends ? lent.get() : options.workspace;
  if (options.checkGroups)
    checkGroupsOnHost(arguments, options.stream);

  std::array<MemoryRange, kMaxArguments + 1 + kMaxIntermediates> ranges;
  LaunchConfig config;
  config.stream = options.stream;
  config.ranges = ranges.data();
  auto addRange = [&](void *data, uint64_t bytes, bool writable) {
    if (bytes != 0)
      ranges[config.rangeCount++] = {reinterpret_cast<uint64_t>(data), bytes,
                                     writable};
  };
  for (size_t position = 0; position < call.count; ++position)
    addRange(arguments[position].data, getSpanBytes(arguments[position]),
             artifact.arguments[position].written);
  addRange(counters, counterSize.bytes, /*writable=*/true);
  size_t commonRangeCount = config.rangeCount;

  bool isFirst = true;
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Launch &launch = artifact.launches[index];
    config.gridSize = getGridSize(launch, arguments);
    if (config.gridSize == 0)
      continue;
    config.rangeCount = commonRangeCount;
    for (unsigned named : launch.intermediates) {
      Fp8gemmTensor &tensor = arguments.getIntermediate(named);
      if (constants[named])
        tensor.data = constants[named].get();
      addRange(tensor.data, getSpanBytes(tensor), !constants[named]);
    }
    ParameterValues values(launch, arguments, counters, *device);
    config.blockSize = launch.block;
    config.dependentLaunch = isDependent(launch, isFirst, options) &&
                             !isLongMatmul(artifact, arguments);
    config.parameters = values.getAddresses();
    config.parameterCount = values.getCount();
    kernels[index]->launch(config);
    isFirst = false;
  }
}

} // namespace fp8gemm::runtime
