// Reads and writes .npy files: a magic string, a version, the length of a
// header that is a Python dictionary, the header, and the elements.

#include "Data/Npy.h"

#include "Data/FloatFormat.h"
#include "common/Diagnostics.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

namespace fp8gemm::tools {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;
constexpr size_t kNotFound = std::string_view::npos;

/// The dtype that holds each Fp8gemmElementType's bits unchanged.
constexpr std::array<std::string_view, 8> kRawDtypes = {"u1", "u1", "u2", "f2",
                                                        "f4", "i4", "i8", "u1"};

static uint64_t readLittleEndian(const char *bytes, size_t count) {
  uint64_t value = 0;
  std::memcpy(&value, bytes, count);
  return value;
}

NpyArray::NpyArray(std::string filePath, std::string fileContents)
    : path(std::move(filePath)), contents(std::move(fileContents)) {
  std::string_view text = contents;
  if (text.size() < kLengthOffset + 4 ||
      text.substr(0, kMagic.size()) != kMagic)
    refuse(path, " is not a .npy file");
  size_t lengthBytes = text[kMagic.size()] == 1 ? 2 : 4;
  size_t length = readLittleEndian(&text[kLengthOffset], lengthBytes);
  dataOffset = kLengthOffset + lengthBytes + length;
  if (dataOffset > text.size())
    refuse(path, " ends inside its header");
  parseHeader(text.substr(dataOffset - length, length));

  double bytes = itemBytes;
  for (int64_t size : shape)
    bytes *= size;
  if (bytes != text.size() - dataOffset)
    refuse(path, " has ", text.size() - dataOffset,
           " bytes of data, which does not match its shape ",
           formatShape(shape));
}

/// The text between `open` and `close` that follows `key`.
std::string_view NpyArray::findValue(std::string_view header, const char *key,
                                     char open, char close) const {
  std::string quoted = concat('\'', key, '\'');
  size_t begin = header.find(quoted);
  if (begin != kNotFound)
    begin = header.find(open, begin + quoted.size());
  size_t end = begin == kNotFound ? kNotFound : header.find(close, begin + 1);
  if (end == kNotFound)
    refuse(path, " has no ", quoted, " in its header");
  return header.substr(begin + 1, end - begin - 1);
}

void NpyArray::parseHeader(std::string_view header) {
  std::string_view descr = findValue(header, "descr", '\'', '\'');
  if (descr.size() != 3 || descr[0] == '>' ||
      (std::string_view("124").find(descr[2]) == kNotFound && descr != "<i8"))
    refuse(path, " has dtype '", descr,
           "'; save it little-endian, with elements of at most 4 bytes");
  statedDtype = dtype = descr.substr(1);
  itemBytes = descr[2] - '0';
  // ml_dtypes saves E5M2 as 'f1', and all its other types as opaque bytes. It
  // gives those a byte order, which NumPy's own opaque bytes lack.
  isE5M2 = dtype == "f1";
  isOtherFp8 = descr == "<V1";
  if (dtype[0] == 'V' || isE5M2)
    dtype[0] = 'u';

  fortranOrder =
      findValue(header, "fortran_order", ':', ',').find("True") != kNotFound;

  std::string sizes(findValue(header, "shape", '(', ')'));
  for (size_t at = sizes.find_first_not_of(", "); at != kNotFound;
       at = sizes.find_first_not_of(", ", at)) {
    int32_t size = 0;
    auto [end, error] =
        std::from_chars(sizes.data() + at, sizes.data() + sizes.size(), size);
    if (error != std::errc() || size < 0)
      refuse(path, " has the invalid shape (", sizes, ")");
    shape.push_back(size);
    at = end - sizes.data();
  }
}

double NpyArray::getUnderflowShare(int32_t type) const {
  if (dtype != "f4" || type >= FP8GEMM_TYPE_F32)
    return 0;
  size_t nonzeros = 0, underflows = 0;
  for (size_t at = dataOffset; at < contents.size(); at += itemBytes) {
    double value = FloatFormat::get(FP8GEMM_TYPE_F32)
                       .decode(readLittleEndian(&contents[at], itemBytes));
    nonzeros += value != 0;
    underflows += value != 0 && FloatFormat::get(type).round(value) == 0;
  }
  return nonzeros ? static_cast<double>(underflows) / nonzeros : 0;
}

void NpyArray::copyTo(HostTensor &tensor) const {
  if (shape != tensor.getShape())
    refuse(path, " has shape ", formatShape(shape), ", but its argument needs ",
           formatShape(tensor.getShape()));
  int32_t type = tensor.getType();
  bool raw = dtype == kRawDtypes[type];
  if (!raw && (dtype != "f4" || type >= FP8GEMM_TYPE_I32)) {
    bool takesValues = type < FP8GEMM_TYPE_I32;
    refuse(path, " has dtype '", statedDtype, "', but an argument of type ",
           runtime::kElementTypeNames[type], " takes '", kRawDtypes[type],
           type < FP8GEMM_TYPE_F32 ? "' or 'f4'" : "'",
           takesValues ? "; save its values with astype('f4')" : "",
           takesValues && dtype[0] != 'f'
               ? ", but if its integers are the bits of floats, view them as "
                 "their own type first"
               : "");
  }
  if (isE5M2 && type != FP8GEMM_TYPE_F8E5M2)
    refuse(path, " holds E5M2, but its argument has type ",
           runtime::kElementTypeNames[type],
           "; declare the "
           "argument as f8E5M2, or quantise to E4M3");
  if (isOtherFp8 && type == FP8GEMM_TYPE_F8E5M2)
    refuse(path,
           " holds a type of ml_dtypes that is not float8_e5m2, but its "
           "argument has type f8E5M2; declare the argument as f8E4M3FN if that "
           "is the file's type, or save the values with astype('f4')");

  const Index &extent = tensor.getExtent();
  tensor.forEachIndex([&](Index at) {
    int64_t position =
        fortranOrder
            ? (at.column * extent.row + at.row) * extent.group + at.group
            : (at.group * extent.row + at.row) * extent.column + at.column;
    uint64_t bits = readLittleEndian(
        &contents[dataOffset + position * itemBytes], itemBytes);
    if (type == FP8GEMM_TYPE_I64)
      return tensor.setInteger(at, static_cast<int64_t>(bits));
    if (raw)
      return tensor.setBits(at, bits);
    double value = FloatFormat::get(FP8GEMM_TYPE_F32).decode(bits);
    tensor.set(at, value);
    if (std::isfinite(value) && !std::isfinite(tensor.get(at)))
      refuse(path, " has the value ", value, ", but ",
             runtime::kElementTypeNames[type], " ends at ",
             FloatFormat::get(type).getMax(),
             "; scale the values into that range, or declare a type that holds "
             "them");
  });
  if (getUnderflowShare(type) == 1)
    refuse(path, " has values so small that all round to zero in ",
           runtime::kElementTypeNames[type],
           "; scale them up, or declare a type that holds them");
}

std::string formatNpy(const HostTensor &tensor) {
  int32_t type = tensor.getType();
  bool isInteger = type == FP8GEMM_TYPE_I32 || type == FP8GEMM_TYPE_I64;
  std::string header =
      concat("{'descr': '<", isInteger ? kRawDtypes[type] : "f4",
             "', 'fortran_order': False, 'shape': (");
  for (int64_t size : tensor.getShape())
    header += concat(size, ", ");
  header += ")}";
  // The format asks that the elements start on a multiple of 64 bytes.
  size_t prefix = kLengthOffset + 2;
  size_t length = runtime::roundUp(prefix + header.size() + 1, 64) - prefix;
  header.resize(length - 1, ' ');

  std::string file = concat(kMagic, '\1', '\0', char(length & 0xff),
                            char(length >> 8), header, '\n');
  tensor.forEachIndex([&](Index index) {
    if (isInteger) {
      int64_t value = tensor.getInteger(index);
      file.append(reinterpret_cast<const char *>(&value),
                  runtime::getElementBytes(tensor.getType()));
      return;
    }
    auto value = static_cast<float>(tensor.get(index));
    file.append(reinterpret_cast<const char *>(&value), sizeof(value));
  });
  return file;
}

} // namespace fp8gemm::tools
