// The part of XLA's FFI that the handlers use. Its binary interface is stable,
// so declaring it here spares the build XLA's headers.

#ifndef FP8GEMM_LIB_CAPI_XLAABI_H
#define FP8GEMM_LIB_CAPI_XLAABI_H

#include <cstddef>
#include <cstdint>

namespace fp8gemm::xla {

constexpr int kMajorVersion = 0;
constexpr int kMinorVersion = 3;

constexpr int kMetadataExtension = 1;
constexpr uint32_t kCanBeCaptured = 1;

constexpr int kInvalidArgument = 3;
constexpr int kFailedPrecondition = 9;

constexpr int kArrayAttribute = 1;
constexpr int kStringAttribute = 4;
constexpr int kInt64 = 5;

struct Error;
struct Extension;

/// Most structs start with this.
struct Header {
  size_t size;
  Extension *extension;
};

struct Version {
  Header header;
  int majorVersion, minorVersion;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct Extension {
  size_t size;
  int type;
  Extension *next;
  /// Only for `kMetadataExtension`.
  Metadata *metadata;
};

struct NewError {
  Header header;
  const char *message;
  int code;
};

/// A question about the running call.
template <typename Answer>
struct Query {
  Header header;
  void *context;
  Answer answer;
};

struct Api {
  Header header;
  Version version;
  const void *internal;
  Error *(*createError)(NewError *);
  void (*unused[3])();
  Error *(*getStream)(Query<void *> *);
  void (*alsoUnused[12])();
  Error *(*getDeviceOrdinal)(Query<int32_t> *);
};

struct Buffer {
  Header header;
  int type;
  void *data;
  int64_t rank;
  int64_t *sizes;
};

struct Buffers {
  Header header;
  int64_t count;
  int *kinds;
  Buffer **buffers;
};

struct String {
  const char *data;
  size_t size;
};

struct Array {
  int type;
  size_t size;
  const void *data;
};

struct Attributes {
  Header header;
  int64_t count;
  int *kinds;
  String **names;
  void **values;
};

struct CallFrame {
  Header header;
  const Api *api;
  void *context;
  int stage;
  Buffers operands, results;
  Attributes attributes;
};

} // namespace fp8gemm::xla

#endif // FP8GEMM_LIB_CAPI_XLAABI_H
