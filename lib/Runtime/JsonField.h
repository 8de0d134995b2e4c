// A JSON value that knows its path, so that errors can point at it.

#ifndef FP8GEMM_LIB_RUNTIME_JSONFIELD_H
#define FP8GEMM_LIB_RUNTIME_JSONFIELD_H

#include "fp8gemm/Runtime/Messages.h"

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace fp8gemm::runtime {

/// Each accessor throws if the value is not what it asks for.
class JsonField {
public:
  explicit JsonField(const nlohmann::json &value, std::string path = {})
      : value(&value), path(std::move(path)) {}

  JsonField operator[](const char *key) const;
  /// No value if the member is absent or null.
  std::optional<JsonField> find(const char *key) const;

  bool isNull() const;
  bool isList() const;

  bool getBool() const;
  std::string getString() const;
  int64_t getInteger(int64_t min = std::numeric_limits<int64_t>::min(),
                     int64_t max = std::numeric_limits<int64_t>::max()) const;
  /// An integer from 0 to `count` - 1.
  unsigned getIndex(size_t count) const;
  std::vector<JsonField>
  getList(size_t minSize = 0,
          size_t maxSize = std::numeric_limits<size_t>::max()) const;

  /// The enumerator whose number is the row of `table` that this string names.
  template <typename Enum, typename Table,
            typename GetName = const char *(*)(const char *)>
  Enum getEnum(
      const Table &table,
      GetName getName = [](const char *row) { return row; }) const {
    std::string name = getString();
    for (size_t index = 0; index < table.size(); ++index)
      if (name == getName(table[index]))
        return static_cast<Enum>(index);
    refuse("has the unknown value '", name, "'");
  }

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    refuseArtifact(path.empty() ? "the document" : path, " ", parts...);
  }

private:
  const nlohmann::json *value;
  std::string path;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_LIB_RUNTIME_JSONFIELD_H
