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
};

struct TypeInfo {
  enum class Family : uint8_t { kPred, kSigned, kUnsigned, kFloat };

  Type type;
  std::string_view name;
  Family family;
  int bytes;
  int exponent_bits = 0;
};

inline constexpr auto kTypes = [] {
  using enum TypeInfo::Family;
  return std::to_array<TypeInfo>({
      {Type::kPred, "pred", kPred, 1},
      {Type::kS8, "s8", kSigned, 1},
      {Type::kS16, "s16", kSigned, 2},
      {Type::kS32, "s32", kSigned, 4},
      {Type::kS64, "s64", kSigned, 8},
      {Type::kU8, "u8", kUnsigned, 1},
      {Type::kU16, "u16", kUnsigned, 2},
      {Type::kU32, "u32", kUnsigned, 4},
      {Type::kU64, "u64", kUnsigned, 8},
      {Type::kF16, "f16", kFloat, 2, 5},
      {Type::kBF16, "bf16", kFloat, 2, 8},
      {Type::kF32, "f32", kFloat, 4, 8},
      {Type::kF64, "f64", kFloat, 8, 11},
  });
}();

constexpr const TypeInfo& InfoOf(Type type) { return kTypes[static_cast<int>(type)]; }
std::optional<Type> TypeNamed(std::string_view name);
Type IntegerOfWidth(int bytes, bool is_signed);

constexpr std::string_view NameOf(Type type) { return InfoOf(type).name; }
constexpr int ByteWidth(Type type) { return InfoOf(type).bytes; }
constexpr bool IsFloat(Type type) { return InfoOf(type).family == TypeInfo::Family::kFloat; }
constexpr bool IsNarrowFloat(Type type) { return IsFloat(type) && ByteWidth(type) == 2; }
constexpr bool IsSigned(Type type) { return InfoOf(type).family == TypeInfo::Family::kSigned; }
constexpr bool IsInteger(Type type) {
  return IsSigned(type) || InfoOf(type).family == TypeInfo::Family::kUnsigned;
}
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
