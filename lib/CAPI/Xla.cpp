// Turns one of XLA's custom calls into a launch.

#include "fp8gemm-c/Xla.h"

#include "Handles.h"
#include "XlaAbi.h"
#include "fp8gemm-c/Runtime.h"

#include <algorithm>
#include <cfenv>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <vector>

using namespace fp8gemm::xla;

namespace {

/// In place of a GPU's ordinal.
constexpr int kEmulator = -1;

struct OptionsRecord {
  int64_t smLimit, dependentLaunch, workspaceBuffer;
};

struct TensorRecord {
  int64_t buffer, offset, type, rank;
  int64_t sizes[FP8GEMM_MAX_RANK], strides[FP8GEMM_MAX_RANK];
};

void check(Fp8gemmError *error) {
  if (!error)
    return;
  std::unique_ptr<Fp8gemmError> owner(error);
  if (error->kind == FP8GEMM_ERROR_ARGUMENT)
    throw std::invalid_argument(error->message);
  throw std::runtime_error(error->message);
}

[[noreturn]] void refuseAttribute(std::string_view name) {
  throw std::invalid_argument(
      "the custom call's attribute '" + std::string(name) +
      "' is missing or malformed; fp8gemm-c/Xla.h describes it");
}

const void *getAttribute(const CallFrame &frame, std::string_view name,
                         int kind) {
  const Attributes &all = frame.attributes;
  for (int64_t i = 0; i < all.count; ++i)
    if (all.kinds[i] == kind &&
        name == std::string_view(all.names[i]->data, all.names[i]->size))
      return all.values[i];
  refuseAttribute(name);
}

std::string_view getString(const CallFrame &frame, std::string_view name) {
  const auto *string =
      static_cast<const String *>(getAttribute(frame, name, kStringAttribute));
  return {string->data, string->size};
}

template <typename Record>
std::vector<Record> getRecords(const CallFrame &frame, std::string_view name) {
  constexpr size_t kFields = sizeof(Record) / sizeof(int64_t);
  const auto *array =
      static_cast<const Array *>(getAttribute(frame, name, kArrayAttribute));
  if (array->type != kInt64 || array->size == 0 || array->size % kFields != 0)
    refuseAttribute(name);
  const auto *first = static_cast<const Record *>(array->data);
  return {first, first + array->size / kFields};
}

/// `attribute` is the one that holds `index`.
const Buffer &getBuffer(const CallFrame &frame, int64_t index,
                        std::string_view attribute) {
  int64_t operands = frame.operands.count;
  if (index < 0 || index >= operands + frame.results.count)
    refuseAttribute(attribute);
  return index < operands ? *frame.operands.buffers[index]
                          : *frame.results.buffers[index - operands];
}

std::vector<Fp8gemmTensor> getTensors(const CallFrame &frame) {
  std::vector<Fp8gemmTensor> tensors;
  for (const auto &record : getRecords<TensorRecord>(frame, "tensors")) {
    Fp8gemmTensor &tensor = tensors.emplace_back();
    void *start = getBuffer(frame, record.buffer, "tensors").data;
    tensor.data = static_cast<char *>(start) + record.offset;
    tensor.type = static_cast<int32_t>(record.type);
    tensor.rank = static_cast<int32_t>(record.rank);
    std::copy_n(record.sizes, FP8GEMM_MAX_RANK, tensor.sizes);
    std::copy_n(record.strides, FP8GEMM_MAX_RANK, tensor.strides);
  }
  return tensors;
}

Fp8gemmLaunchOptions getOptions(const CallFrame &frame, void *stream) {
  OptionsRecord record = getRecords<OptionsRecord>(frame, "options").front();
  Fp8gemmLaunchOptions options{};
  options.stream = stream;
  options.smLimit = static_cast<int32_t>(record.smLimit);
  options.dependentLaunch = record.dependentLaunch != 0;
  if (record.workspaceBuffer >= 0) {
    const Buffer &buffer = getBuffer(frame, record.workspaceBuffer, "options");
    options.workspace = buffer.data;
    options.workspaceSize = buffer.rank == 1 ? buffer.sizes[0] : 0;
  }
  return options;
}

/// Nothing is ever unloaded, since a CUDA graph of XLA's may hold a kernel.
const Fp8gemmProgram *getProgram(const CallFrame &frame, int ordinal) {
  struct Loaded {
    Fp8gemmDevice *device = nullptr;
    std::map<std::string, Fp8gemmProgram *, std::less<>> programs;
  };
  static std::mutex mutex;
  static auto &devices = *new std::map<int, Loaded>;

  std::lock_guard<std::mutex> lock(mutex);
  auto &[device, programs] = devices[ordinal];
  std::string_view digest = getString(frame, "digest");
  if (auto known = programs.find(digest); known != programs.end())
    return known->second;
  if (!device)
    check(ordinal == kEmulator ? fp8gemmDeviceOpenEmulator(0, 0, &device)
                               : fp8gemmDeviceOpenCuda(ordinal, &device));
  std::string_view artifact = getString(frame, "artifact");
  Fp8gemmProgram *program = nullptr;
  check(fp8gemmProgramLoad(device, artifact.data(), artifact.size(), &program));
  return programs.emplace(digest, program).first->second;
}

Error *createError(const CallFrame &frame, int code, const char *message) {
  NewError error{{sizeof(NewError), nullptr}, message, code};
  return frame.api->createError(&error);
}

Error *launch(const CallFrame &frame, int ordinal, void *stream) {
  try {
    std::vector<Fp8gemmTensor> tensors = getTensors(frame);
    Fp8gemmLaunchOptions options = getOptions(frame, stream);
    check(fp8gemmProgramLaunch(getProgram(frame, ordinal), tensors.data(),
                               tensors.size(), &options));
    return nullptr;
  } catch (const std::invalid_argument &error) {
    return createError(frame, kInvalidArgument, error.what());
  } catch (const std::exception &error) {
    return createError(frame, kFailedPrecondition, error.what());
  }
}

/// XLA also calls a handler just to ask for its version and traits.
bool answerMetadata(const CallFrame &frame, uint32_t traits) {
  const Extension *extension = frame.header.extension;
  if (!extension || extension->type != kMetadataExtension)
    return false;
  extension->metadata->version = {
      {sizeof(Version), nullptr}, kMajorVersion, kMinorVersion};
  extension->metadata->traits = traits;
  return true;
}

} // namespace

void *fp8gemmXlaLaunchOnCuda(void *callFrame) {
  const auto &frame = *static_cast<const CallFrame *>(callFrame);
  if (answerMetadata(frame, kCanBeCaptured))
    return nullptr;
  if (frame.api->header.size < sizeof(Api))
    return createError(frame, kFailedPrecondition,
                       "this XLA does not tell which GPU runs a call; "
                       "upgrade JAX");
  Query<void *> stream{{sizeof(stream), nullptr}, frame.context, nullptr};
  if (Error *error = frame.api->getStream(&stream))
    return error;
  Query<int32_t> ordinal{{sizeof(ordinal), nullptr}, frame.context, 0};
  if (Error *error = frame.api->getDeviceOrdinal(&ordinal))
    return error;
  return launch(frame, ordinal.answer, stream.answer);
}

void *fp8gemmXlaLaunchOnEmulator(void *callFrame) {
  const auto &frame = *static_cast<const CallFrame *>(callFrame);
  if (answerMetadata(frame, /*traits=*/0))
    return nullptr;
  const char *choice = std::getenv("FP8GEMM_DEVICE");
  if (!choice || std::string_view(choice) != "emulator")
    return createError(
        frame, kFailedPrecondition,
        "the arrays are on the CPU, but kernels run on a Hopper GPU; move them "
        "there with jax.device_put, or set FP8GEMM_DEVICE=emulator to check "
        "them on the (slow) emulator");

  // XLA's threads flush subnormals to zero, which the GPU does not.
  std::fenv_t theirs;
  std::fegetenv(&theirs);
  std::fesetenv(FE_DFL_ENV);
  Error *error = launch(frame, kEmulator, /*stream=*/nullptr);
  std::fesetenv(&theirs);
  return error;
}
