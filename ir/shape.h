// Element types and shapes. Every array is row-major: a change of layout is a transpose.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace fusor {

enum class Type : uint8_t {
  kPred,
  kS8,
  kS16,
  kS32,
  kS64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kC64,
  kC128,
  kS2,
  kS4,
  kU2,
  kU4,
  kF4E2M1FN,
  kF8E3M4,
  kF8E4M3,
  kF8E4M3B11FNUZ,
  kF8E4M3FN,
  kF8E4M3FNUZ,
  kF8E5M2,
  kF8E5M2FNUZ,
  kF8E8M0FNU,
};

// The case labels of the types that are packed into a byte; see IsPacked.
#define FUSOR_PACKED_CASES   \
  case Type::kS2:            \
  case Type::kS4:            \
  case Type::kU2:            \
  case Type::kU4:            \
  case Type::kF4E2M1FN:      \
  case Type::kF8E3M4:        \
  case Type::kF8E4M3:        \
  case Type::kF8E4M3B11FNUZ: \
  case Type::kF8E4M3FN:      \
  case Type::kF8E4M3FNUZ:    \
  case Type::kF8E5M2:        \
  case Type::kF8E5M2FNUZ:    \
  case Type::kF8E8M0FNU:

struct TypeInfo {
  enum class Family : uint8_t { kPred, kSigned, kUnsigned, kFloat, kComplex };
  // The codes of a float that are not numbers.
  enum class Specials : uint8_t { kInfinitiesAndNans, kNanAtTop, kNanAtNegativeZero, kNone };

  Type type;
  std::string_view name;
  Family family;
  int bits;
  int exponent_bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::kInfinitiesAndNans;
};

inline constexpr auto kTypes = [] {
  using enum TypeInfo::Family;
  using enum TypeInfo::Specials;
  return std::to_array<TypeInfo>({
      {Type::kPred, "pred", kPred, 8},
      {Type::kS8, "s8", kSigned, 8},
      {Type::kS16, "s16", kSigned, 16},
      {Type::kS32, "s32", kSigned, 32},
      {Type::kS64, "s64", kSigned, 64},
      {Type::kU8, "u8", kUnsigned, 8},
      {Type::kU16, "u16", kUnsigned, 16},
      {Type::kU32, "u32", kUnsigned, 32},
      {Type::kU64, "u64", kUnsigned, 64},
      {Type::kF16, "f16", kFloat, 16, 5, 10, 15},
      {Type::kBF16, "bf16", kFloat, 16, 8, 7, 127},
      {Type::kF32, "f32", kFloat, 32, 8, 23, 127},
      {Type::kF64, "f64", kFloat, 64, 11, 52, 1023},
      {Type::kC64, "c64", kComplex, 64},
      {Type::kC128, "c128", kComplex, 128},
      {Type::kS2, "s2", kSigned, 2},
      {Type::kS4, "s4", kSigned, 4},
      {Type::kU2, "u2", kUnsigned, 2},
      {Type::kU4, "u4", kUnsigned, 4},
      {Type::kF4E2M1FN, "f4e2m1fn", kFloat, 4, 2, 1, 1, kNone},
      {Type::kF8E3M4, "f8e3m4", kFloat, 8, 3, 4, 3},
      {Type::kF8E4M3, "f8e4m3", kFloat, 8, 4, 3, 7},
      {Type::kF8E4M3B11FNUZ, "f8e4m3b11fnuz", kFloat, 8, 4, 3, 11, kNanAtNegativeZero},
      {Type::kF8E4M3FN, "f8e4m3fn", kFloat, 8, 4, 3, 7, kNanAtTop},
      {Type::kF8E4M3FNUZ, "f8e4m3fnuz", kFloat, 8, 4, 3, 8, kNanAtNegativeZero},
      {Type::kF8E5M2, "f8e5m2", kFloat, 8, 5, 2, 15},
      {Type::kF8E5M2FNUZ, "f8e5m2fnuz", kFloat, 8, 5, 2, 16, kNanAtNegativeZero},
      {Type::kF8E8M0FNU, "f8e8m0fnu", kFloat, 8, 8, 0, 127, kNanAtTop},
  });
}();

constexpr const TypeInfo& InfoOf(Type type) { return kTypes[static_cast<int>(type)]; }
std::optional<Type> TypeNamed(std::string_view name);
Type IntegerOfBits(int bits, bool is_signed);
inline Type IntegerOfWidth(int bytes, bool is_signed) {
  return IntegerOfBits(8 * bytes, is_signed);
}

constexpr std::string_view NameOf(Type type) { return InfoOf(type).name; }
constexpr int BitWidth(Type type) { return InfoOf(type).bits; }
// An element of under 8 bits has a byte to itself, and lies in its low bits.
constexpr int ByteWidth(Type type) { return (BitWidth(type) + 7) / 8; }
constexpr bool IsFloat(Type type) { return InfoOf(type).family == TypeInfo::Family::kFloat; }
constexpr bool IsNarrowFloat(Type type) { return IsFloat(type) && ByteWidth(type) == 2; }
constexpr bool IsSigned(Type type) { return InfoOf(type).family == TypeInfo::Family::kSigned; }
constexpr bool IsInteger(Type type) {
  return IsSigned(type) || InfoOf(type).family == TypeInfo::Family::kUnsigned;
}
// No kernel computes in these types. A pass unpacks their bits, and packs each result again.
constexpr bool IsPacked(Type type) { return BitWidth(type) < (IsFloat(type) ? 16 : 8); }
// The real and the imaginary part of each element lie side by side.
constexpr bool IsComplex(Type type) { return InfoOf(type).family == TypeInfo::Family::kComplex; }
constexpr bool IsInexact(Type type) { return IsFloat(type) || IsComplex(type); }
// Of a complex type's parts. Any other type is its own.
constexpr Type PartType(Type type) {
  return !IsComplex(type) ? type : type == Type::kC64 ? Type::kF32 : Type::kF64;
}
constexpr Type ComplexType(Type part) { return part == Type::kF64 ? Type::kC128 : Type::kC64; }
// The type that sums of `type` are carried in.
constexpr Type AccumulatorType(Type type) { return IsNarrowFloat(type) ? Type::kF32 : type; }

using Dims = std::vector<int64_t>;

// Small enough that no sum or product in the compiler overflows.
inline constexpr int64_t kMaxElements = int64_t{1} << 44;
inline constexpr int kMaxRank = 32;
inline constexpr int kMaxTupleDepth = 32;

// An array's type and dimensions, or a tuple of shapes.
class Shape {
 public:
  Shape() = default;  // The empty tuple.
  Shape(Type type, Dims dims) : is_tuple_(false), type_(type), dims_(std::move(dims)) {}
  static Shape Tuple(std::vector<Shape> elements);

  bool is_tuple() const { return is_tuple_; }
  const std::vector<Shape>& elements() const { return elements_; }
  // The arrays of a nested tuple from left to right; for an array, itself.
  std::vector<Shape> Leaves() const;
  // Where an element's arrays start among those, and how many it has.
  std::pair<size_t, size_t> LeavesOf(int64_t element) const;

  Type type() const { return type_; }
  const Dims& dims() const { return dims_; }
  int64_t dim(int64_t d) const { return dims_[d]; }
  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t count() const;
  int64_t bytes() const { return count() * ByteWidth(type_); }
  Shape WithType(Type type) const { return {type, dims_}; }

  // Checks for negative dimensions and the limits above.
  absl::Status Validate() const;

  std::string ToString() const;
  bool operator==(const Shape&) const = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }

  template <typename H>
  friend H AbslHashValue(H hash, const Shape& shape) {
    return H::combine(std::move(hash), shape.type_, shape.dims_, shape.elements_);
  }

 private:
  bool is_tuple_ = true;
  Type type_ = Type::kPred;
  Dims dims_;
  std::vector<Shape> elements_;
};

// The distance in elements between neighbours along each dimension.
Dims RowMajorStrides(absl::Span<const int64_t> dims);

// The numbers below `rank` that are not in `dimensions`, ascending.
Dims OtherDimensions(int rank, absl::Span<const int64_t> dimensions);

// Where each of 0, 1, 2... stands in `order`.
Dims InverseOrder(absl::Span<const int64_t> order);

template <typename T>
std::vector<T> Joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// `values[positions[0]]`, `values[positions[1]]`, and so on.
template <typename T>
std::vector<T> Pick(const std::vector<T>& values, absl::Span<const int64_t> positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (const int64_t position : positions) picked.push_back(values[position]);
  return picked;
}

}  // namespace fusor
