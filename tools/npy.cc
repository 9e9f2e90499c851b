#include "tools/npy.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy lacks bfloat16 and the packed types, and saves those of ml_dtypes as plain bytes.
std::string CodeOf(Type type) {
  const char* kind = type == Type::kBF16 || IsPacked(type) ? "V"
                     : IsComplex(type)                     ? "c"
                     : IsFloat(type)                       ? "f"
                     : IsSigned(type)                      ? "i"
                     : IsInteger(type)                     ? "u"
                                                           : "b";
  return absl::StrCat(kind, ByteWidth(type));
}

// The header is a Python dict with three keys. Returns what follows `key`, between two delimiters.
std::string_view Field(std::string_view header, std::string_view key, char open, char close) {
  const size_t start = header.find(open, std::min(header.find(key), header.size()) + key.size());
  return start == std::string_view::npos
             ? ""
             : header.substr(start + 1, header.find(close, start + 1) - start - 1);
}

absl::StatusOr<Shape> ParseShape(std::string_view header, std::string_view code) {
  const auto* known = absl::c_find_if(kTypes, [&](const TypeInfo& row) {
    if (IsPacked(row.type))
      return row.type == Type::kF8E4M3FN && (code.ends_with("V1") || code.ends_with("f1"));
    return !code.empty() && code.substr(1) == CodeOf(row.type);
  });
  if (known == kTypes.end())
    return InvalidArgument("dtype '", absl::CHexEscape(code), "' is not supported");
  Dims dims;
  for (const std::string_view dim :
       absl::StrSplit(Field(header, "'shape'", '(', ')'), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(dim, &dims.emplace_back()))
      return InvalidArgument("its header is damaged");
  }
  Shape shape(known->type, dims);
  RETURN_IF_ERROR(shape.Validate());
  return shape;
}

Literal FromFortranOrder(const Literal& stored) {
  const Dims& dims = stored.shape().dims();
  Dims strides = RowMajorStrides(Dims(dims.rbegin(), dims.rend()));
  absl::c_reverse(strides);
  Literal array(stored.shape());
  int64_t next = 0;
  ForEachPoint(dims, [&](absl::Span<const int64_t> point) {
    array.CopyElement(next++, stored, absl::c_inner_product(point, strides, int64_t{0}));
  });
  return array;
}

}  // namespace

bool LooksLikeNpy(std::string_view bytes) { return bytes.starts_with(kMagic); }

absl::StatusOr<Literal> DecodeNpy(std::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kMagic) || bytes.size() < 6)
    return InvalidArgument("it is not a .npy array");
  const size_t length_bytes = bytes[0] == 1 ? 2 : 4;
  const auto length = static_cast<size_t>(
      LoadScalar(length_bytes == 2 ? Type::kU16 : Type::kU32, &bytes[2]).integer);
  const std::string_view header = bytes.substr(2 + length_bytes, length);
  const std::string_view data = bytes.substr(2 + length_bytes + header.size());
  const std::string_view code = Field(header, "'descr'", '\'', '\'');
  ASSIGN_OR_RETURN(const Shape shape, ParseShape(header, code));
  if (std::ssize(data) != shape.bytes())
    return InvalidArgument(shape, " needs ", shape.bytes(), " bytes; got ", data.size());

  Literal array(shape);
  absl::c_copy(data, array.data());
  const int width = ByteWidth(PartType(shape.type()));
  for (int64_t i = 0; code[0] == '>' && i < std::ssize(data); i += width)
    std::reverse(array.data() + i, array.data() + i + width);
  return absl::StripAsciiWhitespace(Field(header, "'fortran_order'", ':', ',')) == "True"
             ? FromFortranOrder(array)
             : array;
}

std::string EncodeNpy(const Literal& array) {
  constexpr int64_t kPreamble = 10;
  const Shape& shape = array.shape();
  std::string header =
      absl::StrCat("{'descr': '<", CodeOf(shape.type()), "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(shape.dims(), ", "), shape.rank() == 1 ? "," : "", "), }");
  header.resize(RoundUp(kPreamble + std::ssize(header) + 1, 64) - kPreamble, ' ');
  header.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kMagic, version_and_length, header, array.bytes());
}

}  // namespace fusor
