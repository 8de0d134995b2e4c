// The Python extension that replays a call's plan. Python takes longer to look
// at five tensors than the driver takes to launch a kernel.
//
// It decides nothing: python/fp8gemm/_dispatch/replay.py writes the recipes,
// and whatever none of them fits goes back to Python.

#include <Python.h>

#include "DLPack.h"
#include "fp8gemm/Runtime/Artifact.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

// From 3.12 on these take no reference, even under the stable ABI of 3.10.
// There and in 3.11, None and the booleans would then be freed.
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED

using namespace fp8gemm;

namespace {

constexpr size_t kMaxTensors = 24;
constexpr int kMaxRank = 6;
/// A tensor with no memory, as under torch.func, has its offset for an address.
/// Real ones lie so low too rarely for a closer look to cost time.
constexpr uintptr_t kLowAddress = uintptr_t(1) << 33;

// These mirror replay.py.

enum Variation : uint8_t { kRows = 1, kLength = 2, kStrides = 4 };

enum RecipeField : uint8_t {
  kLeastRows,
  kMostRows,
  kApart,
  kWritten,
  kAllocators,
  kLaunches,
  kArguments,
  kResults,
  kStream,
  kOnError,
  kDevice,
  kSmCount
};

struct Apart {
  int64_t written, other, mayCoincide;
};

struct Launch {
  const Fp8gemmProgram *program;
  size_t argumentCount;
  /// Negative if it needs no workspace.
  int64_t workspaceSlot;
  Fp8gemmLaunchOptions options;
};

struct Argument {
  int64_t slot, offset;
  /// Whether sizes and strides are this call's, and not those in `tensor`.
  int64_t isWhole;
  Fp8gemmTensor tensor;
};

struct Release {
  void operator()(PyObject *object) const { Py_DecRef(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

/// The records that Python has packed into one field of a recipe.
template <typename Record>
struct Records {
  Records(PyObject *recipe, RecipeField field) {
    PyObject *bytes = PyTuple_GetItem(recipe, field);
    first = reinterpret_cast<const Record *>(PyBytes_AsString(bytes));
    count = PyBytes_Size(bytes) / sizeof(Record);
  }
  const Record *begin() const { return first; }
  const Record *end() const { return first + count; }

  const Record *first;
  size_t count;
};

/// What `connect` was given.
PyObject *tensorTypes = nullptr;
PyObject *isNegativeView = nullptr;
PyObject *incrementVersions = nullptr;
const dlpack::ExchangeApi *exchange = nullptr;
decltype(&fp8gemmProgramLaunch) launchProgram = nullptr;
decltype(&fp8gemmDeviceGetStreamSmCount) countSms = nullptr;

PyObject *requiresGradName = nullptr;

/// A copy of a tensor's description, which no other thread can change.
struct Slot {
  PyObject *object;
  char *address;
  int64_t rank, elementBytes, kind;
  std::array<int64_t, kMaxRank> sizes, strides;

  /// False unless it is a plain, strided tensor.
  bool read(PyObject *tensor) {
    auto *type = reinterpret_cast<PyObject *>(Py_TYPE(tensor));
    dlpack::Tensor view{};
    if (PySequence_Contains(tensorTypes, type) != 1 ||
        exchange->describe(tensor, &view) != 0) {
      PyErr_Clear();
      return false;
    }
    if (view.rank > kMaxRank || (view.rank > 0 && !view.strides))
      return false;
    // DLPack leaves out the sign that a view of complex numbers may carry.
    if ((view.code == dlpack::kFloat || view.code == dlpack::kBFloat) &&
        Owned(PyObject_CallFunctionObjArgs(isNegativeView, tensor, nullptr))
                .get() != Py_False) {
      PyErr_Clear();
      return false;
    }
    object = tensor;
    address = view.data + view.byteOffset;
    rank = view.rank;
    elementBytes = view.bits / 8;
    if (reinterpret_cast<uintptr_t>(address) < kLowAddress && lacksMemory())
      return false;
    std::copy_n(view.sizes, rank, sizes.begin());
    std::copy_n(view.strides, rank, strides.begin());
    std::array<uint8_t, sizeof(kind)> traits = {
        uint8_t(view.deviceType),
        uint8_t(view.deviceId),
        view.code,
        view.bits,
        uint8_t(view.lanes),
        uint8_t(rank),
        uint8_t(reinterpret_cast<uintptr_t>(address) % runtime::kTmaAlignment)};
    std::memcpy(&kind, traits.data(), sizeof(kind));
    return true;
  }

  bool lacksMemory() const {
    Owned offset(PyObject_CallMethod(object, "storage_offset", nullptr));
    if (!offset) {
      PyErr_Clear();
      return true;
    }
    return reinterpret_cast<intptr_t>(address) ==
           PyLong_AsLongLong(offset.get()) * elementBytes;
  }

  /// Past the last byte. PyTorch has no negative strides.
  const char *getEnd() const {
    int64_t elements = 1;
    for (int dim = 0; dim < rank; ++dim)
      elements += std::max<int64_t>(sizes[dim] - 1, 0) * strides[dim];
    return address + elements * elementBytes;
  }
};

class Call {
public:
  /// False if Python must look at these arguments.
  bool read(PyObject *arguments) {
    argumentCount = PyTuple_Size(arguments);
    if (argumentCount > kMaxTensors)
      return false;
    for (size_t position = 0; position < argumentCount; ++position) {
      PyObject *argument = PyTuple_GetItem(arguments, Py_ssize_t(position));
      isGiven[position] = argument != Py_None;
      if (isGiven[position] && !slots[slotCount++].read(argument))
        return false;
    }
    return slotCount > 0;
  }

  /// All that a plan depends on, less what `variations` leaves open. That has a
  /// byte for each argument, or is empty.
  Owned sign(PyObject *variations) const {
    const char *open = PyBytes_AsString(variations);
    bool isExact = PyBytes_Size(variations) == 0;
    std::array<int64_t, kMaxTensors * (1 + 2 * kMaxRank)> words;
    int64_t *word = words.data();
    const Slot *slot = slots.data();
    for (size_t position = 0; position < argumentCount; ++position) {
      *word++ = isGiven[position] ? slot->kind : 0;
      if (!isGiven[position])
        continue;
      int varies = isExact ? 0 : open[position];
      for (int dim = 0; dim < slot->rank; ++dim) {
        bool sizeVaries = (varies & kRows && dim == slot->rank - 2) ||
                          (varies & kLength && dim == slot->rank - 1);
        *word++ = sizeVaries ? -1 : slot->sizes[dim];
        *word++ = varies & kStrides ? -1 : slot->strides[dim];
      }
      ++slot;
    }
    return Owned(PyBytes_FromStringAndSize(
        reinterpret_cast<const char *>(words.data()),
        Py_ssize_t((word - words.data()) * sizeof(int64_t))));
  }

  /// The recipe in `table` for this signature and these rows, or null.
  Owned find(PyObject *table, PyObject *variations) const {
    Owned signature = sign(variations);
    PyObject *recipes =
        signature ? PyDict_GetItem(table, signature.get()) : nullptr;
    for (Py_ssize_t i = 0; recipes && i < PyTuple_Size(recipes); ++i) {
      PyObject *recipe = PyTuple_GetItem(recipes, i);
      if (PyLong_AsLongLong(PyTuple_GetItem(recipe, kLeastRows)) <= getRows() &&
          getRows() <= PyLong_AsLongLong(PyTuple_GetItem(recipe, kMostRows)))
        return Owned(Py_NewRef(recipe));
    }
    return nullptr;
  }

  /// The result, None to decline, or null for an exception.
  PyObject *run(PyObject *recipe) {
    if (mayOverlap(recipe) || mayNeedGradient(recipe))
      return Py_NewRef(Py_None);
    Owned stream(PyObject_CallNoArgs(PyTuple_GetItem(recipe, kStream)));
    if (!stream || stream.get() == Py_None)
      return stream.release();
    // A green context gets schedules of its own.
    const auto *device = static_cast<const Fp8gemmDevice *>(
        PyLong_AsVoidPtr(PyTuple_GetItem(recipe, kDevice)));
    if (countSms(device, PyLong_AsVoidPtr(stream.get())) !=
        PyLong_AsLong(PyTuple_GetItem(recipe, kSmCount)))
      return Py_NewRef(Py_None);
    if (!allocate(PyTuple_GetItem(recipe, kAllocators)))
      return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
    if (Fp8gemmError *error = launch(recipe, PyLong_AsVoidPtr(stream.get())))
      return PyObject_CallFunction(PyTuple_GetItem(recipe, kOnError), "N",
                                   PyLong_FromVoidPtr(error));
    if (!markWritten(PyTuple_GetItem(recipe, kWritten)))
      return nullptr;
    return collect(PyTuple_GetItem(recipe, kResults));
  }

private:
  int64_t getRows() const {
    return slots[0].rank < 2 ? 0 : slots[0].sizes[slots[0].rank - 2];
  }

  bool mayOverlap(PyObject *recipe) const {
    Records<Apart> pairs(recipe, kApart);
    return std::any_of(pairs.begin(), pairs.end(), [&](const Apart &pair) {
      const Slot &written = slots[pair.written];
      const Slot &other = slots[pair.other];
      return written.address < other.getEnd() &&
             other.address < written.getEnd() &&
             !(pair.mayCoincide && written.address == other.address);
    });
  }

  /// Whether such a tensor may be written depends on autograd's mode.
  bool mayNeedGradient(PyObject *recipe) const {
    PyObject *written = PyTuple_GetItem(recipe, kWritten);
    for (Py_ssize_t i = 0; i < PyTuple_Size(written); ++i) {
      const Slot &slot = slots[PyLong_AsSize_t(PyTuple_GetItem(written, i))];
      if (Owned(PyObject_GetAttr(slot.object, requiresGradName)).get() !=
          Py_False) {
        PyErr_Clear();
        return true;
      }
    }
    return false;
  }

  bool allocate(PyObject *allocators) {
    Owned rows(PyLong_FromLongLong(getRows()));
    for (Py_ssize_t i = 0; i < PyTuple_Size(allocators); ++i) {
      if (!rows || slotCount == kMaxTensors)
        return false;
      allocations[i].reset(PyObject_CallFunctionObjArgs(
          PyTuple_GetItem(allocators, i), rows.get(), nullptr));
      if (!allocations[i] || !slots[slotCount++].read(allocations[i].get()))
        return false;
    }
    return true;
  }

  Fp8gemmTensor bind(const Argument &argument) const {
    const Slot &slot = slots[argument.slot];
    Fp8gemmTensor tensor = argument.tensor;
    tensor.data = slot.address + argument.offset;
    if (argument.isWhole) {
      std::copy_n(slot.sizes.begin(), tensor.rank, tensor.sizes);
      std::copy_n(slot.strides.begin(), tensor.rank, tensor.strides);
    }
    return tensor;
  }

  Fp8gemmError *launch(PyObject *recipe, void *stream) const {
    Records<Launch> launches(recipe, kLaunches);
    const Argument *argument = Records<Argument>(recipe, kArguments).begin();
    Fp8gemmError *error = nullptr;
    // A full queue blocks, and so does the emulator.
    PyThreadState *thread = PyEval_SaveThread();
    for (Launch next : launches) {
      std::array<Fp8gemmTensor, runtime::kMaxArguments> tensors;
      for (size_t position = 0; position < next.argumentCount; ++position)
        tensors[position] = bind(*argument++);
      next.options.stream = stream;
      if (next.workspaceSlot >= 0)
        next.options.workspace = slots[next.workspaceSlot].address;
      error = launchProgram(next.program, tensors.data(), next.argumentCount,
                            &next.options);
      if (error)
        break;
    }
    PyEval_RestoreThread(thread);
    return error;
  }

  /// Tells autograd that what it may have saved of these slots is gone.
  bool markWritten(PyObject *written) const {
    if (PyTuple_Size(written) == 0)
      return true;
    Owned tensors(collect(written));
    return tensors && Owned(PyObject_CallFunctionObjArgs(
                          incrementVersions, tensors.get(), nullptr));
  }

  /// The tensor in a slot, or a tuple for a tuple of slots.
  PyObject *collect(PyObject *results) const {
    if (PyLong_Check(results))
      return Py_NewRef(slots[PyLong_AsSize_t(results)].object);
    PyObject *tuple = PyTuple_New(PyTuple_Size(results));
    for (Py_ssize_t i = 0; tuple && i < PyTuple_Size(results); ++i)
      PyTuple_SetItem(tuple, i, collect(PyTuple_GetItem(results, i)));
    return tuple;
  }

  size_t argumentCount = 0;
  std::array<bool, kMaxTensors> isGiven;
  /// The tensors that were given, and then those allocated.
  size_t slotCount = 0;
  std::array<Slot, kMaxTensors> slots;
  std::array<Owned, kMaxTensors> allocations;
};

PyObject *connect(PyObject *, PyObject *arguments) {
  PyObject *types = nullptr;
  PyObject *isNegative = nullptr;
  PyObject *increment = nullptr;
  PyObject *capsule = nullptr;
  unsigned long long launch = 0, count = 0;
  if (!PyArg_ParseTuple(arguments, "OOOOKK", &types, &isNegative, &increment,
                        &capsule, &launch, &count))
    return nullptr;
  const auto *api = static_cast<const dlpack::ExchangeApi *>(
      PyCapsule_GetPointer(capsule, "dlpack_exchange_api"));
  PyErr_Clear();
  while (api && api->majorVersion != 1)
    api = api->previous;
  if (!api || !api->describe)
    return PyBool_FromLong(0);
  requiresGradName = PyUnicode_InternFromString("requires_grad");
  if (!requiresGradName)
    return nullptr;
  tensorTypes = Py_NewRef(types);
  isNegativeView = Py_NewRef(isNegative);
  incrementVersions = Py_NewRef(increment);
  exchange = api;
  launchProgram = reinterpret_cast<decltype(launchProgram)>(launch);
  countSms = reinterpret_cast<decltype(countSms)>(count);
  return PyBool_FromLong(1);
}

PyObject *sign(PyObject *, PyObject *const *arguments, Py_ssize_t) {
  Call call;
  if (!call.read(arguments[1]))
    return Py_NewRef(Py_None);
  return call.sign(arguments[0]).release();
}

PyObject *replay(PyObject *, PyObject *const *arguments, Py_ssize_t) {
  Call call;
  if (!call.read(arguments[2]))
    return Py_NewRef(Py_None);
  Owned recipe = call.find(arguments[0], arguments[1]);
  if (!recipe && !PyErr_Occurred() && PyBytes_Size(arguments[1]) != 0)
    recipe =
        call.find(arguments[0], Owned(PyBytes_FromStringAndSize("", 0)).get());
  if (!recipe)
    return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
  return call.run(recipe.get());
}

/// Python's table has one type for functions of every convention.
template <typename Function>
PyCFunction asMethod(Function *function) noexcept {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

std::array<PyMethodDef, 4> methods = {{
    {"connect", connect, METH_VARARGS,
     "connect(tensor_types, is_neg, increment_versions, exchange_api, "
     "launch_address, count_sms_address) -> whether it can"},
    {"sign", asMethod(sign), METH_FASTCALL,
     "sign(variations, arguments) -> their signature, or None"},
    {"replay", asMethod(replay), METH_FASTCALL,
     "replay(table, variations, arguments) -> the result, or None"},
}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT,
                          "fp8gemm_replay",
                          nullptr,
                          -1,
                          methods.data(),
                          nullptr,
                          nullptr,
                          nullptr,
                          nullptr};

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name.
PyMODINIT_FUNC PyInit_fp8gemm_replay() { return PyModule_Create(&definition); }
