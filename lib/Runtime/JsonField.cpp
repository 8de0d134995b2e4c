// Checked access to JSON values.

#include "JsonField.h"

#include <nlohmann/json.hpp>

namespace fp8gemm::runtime {

std::optional<JsonField> JsonField::find(const char *key) const {
  if (!value->is_object())
    refuse("must be an object");
  auto member = value->find(key);
  if (member == value->end() || member->is_null())
    return std::nullopt;
  return JsonField(*member, path.empty() ? key : path + "." + key);
}

JsonField JsonField::operator[](const char *key) const {
  std::optional<JsonField> member = find(key);
  if (!member)
    refuse("has no '", key, "'");
  return *member;
}

bool JsonField::isNull() const { return value->is_null(); }

bool JsonField::isList() const { return value->is_array(); }

bool JsonField::getBool() const {
  if (!value->is_boolean())
    refuse("must be true or false");
  return value->get<bool>();
}

std::string JsonField::getString() const {
  if (!value->is_string())
    refuse("must be a string");
  return value->get<std::string>();
}

int64_t JsonField::getInteger(int64_t min, int64_t max) const {
  // An unsigned value of 2^63 or more would wrap.
  if (!value->is_number_integer() ||
      (value->is_number_unsigned() && value->get<int64_t>() < 0))
    refuse("must be a 64-bit integer");
  auto integer = value->get<int64_t>();
  if (integer < min || integer > max)
    refuse("is ", integer, ", but must be from ", min, " to ", max);
  return integer;
}

unsigned JsonField::getIndex(size_t count) const {
  return getInteger(0, static_cast<int64_t>(count) - 1);
}

std::vector<JsonField> JsonField::getList(size_t minSize,
                                          size_t maxSize) const {
  if (!value->is_array())
    refuse("must be a list");
  size_t size = value->size();
  if (size < minSize)
    refuse("has length ", size, ", but needs ", minSize);
  if (size > maxSize)
    refuse("has length ", size, ", but takes at most ", maxSize);
  std::vector<JsonField> items;
  items.reserve(size);
  for (const nlohmann::json &item : *value)
    items.emplace_back(item, path + "[" + std::to_string(items.size()) + "]");
  return items;
}

} // namespace fp8gemm::runtime
