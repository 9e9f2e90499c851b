#include "ir/literal.h"

#include <array>
#include <charconv>
#include <cstring>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "ir/packed_floats.h"
#include "support/host_memory.h"

namespace fusor {
namespace {

// Calls `visit` with a value of the C++ type that stores `type`, or each of its parts.
template <typename Visit>
auto WithStorageType(Type type, Visit visit) {
  switch (type) {
    FUSOR_PACKED_CASES
    case Type::kPred:
    case Type::kU8: return visit(uint8_t{});
    case Type::kS8: return visit(int8_t{});
    case Type::kS16: return visit(int16_t{});
    case Type::kS32: return visit(int32_t{});
    case Type::kS64: return visit(int64_t{});
    case Type::kU16: return visit(uint16_t{});
    case Type::kU32: return visit(uint32_t{});
    case Type::kU64: return visit(uint64_t{});
    case Type::kF16: return visit(_Float16{});
    case Type::kBF16: return visit(__bf16{});
    case Type::kC64:
    case Type::kF32: return visit(float{});
    case Type::kC128:
    case Type::kF64: return visit(double{});
  }
  __builtin_unreachable();
}

Scalar Unpack(Type type, uint8_t byte) {
  const int code = byte % (1 << BitWidth(type));
  if (IsFloat(type)) return Scalar::Real(PackedFloat(type).Decode(code));
  const int sign_bit = IsSigned(type) ? 1 << (BitWidth(type) - 1) : 0;
  return Scalar::Integer((code ^ sign_bit) - sign_bit);
}

uint8_t Pack(Type type, Scalar value) {
  return IsFloat(type) ? PackedFloat(type).Encode(value.real)
                       : value.integer & ((1 << BitWidth(type)) - 1);
}

}  // namespace

Scalar LoadScalar(Type type, const void* address) {
  const auto* bytes = static_cast<const uint8_t*>(address);
  if (IsPacked(type)) return Unpack(type, *bytes);
  if (const Type part = PartType(type); IsComplex(type)) {
    return Scalar::Complex(LoadScalar(part, bytes).real,
                           LoadScalar(part, bytes + ByteWidth(part)).real);
  }
  return WithStorageType(type, [&]<typename T>(T value) {
    std::memcpy(&value, address, sizeof(T));
    if constexpr (std::is_integral_v<T>) {
      return Scalar::Integer(type == Type::kPred ? value != 0 : static_cast<int64_t>(value));
    } else {
      return Scalar::Real(static_cast<double>(value));
    }
  });
}

void StoreScalar(Type type, Scalar value, void* address) {
  if (IsPacked(type)) return StoreScalar(Type::kU8, Scalar::Integer(Pack(type, value)), address);
  if (const Type part = PartType(type); IsComplex(type))
    StoreScalar(part, Scalar::Real(value.imaginary), static_cast<char*>(address) + ByteWidth(part));
  WithStorageType(type, [&]<typename T>(T stored) {
    if constexpr (std::is_integral_v<T>) {
      stored = static_cast<T>(type == Type::kPred ? value.integer != 0 : value.integer);
    } else {
      stored = static_cast<T>(value.real);
    }
    std::memcpy(address, &stored, sizeof(T));
  });
}

Scalar Narrow(Type type, Scalar value) {
  std::array<uint64_t, 2> storage = {};
  StoreScalar(type, value, &storage);
  return LoadScalar(type, &storage);
}

std::string FormatScalar(Type type, Scalar value) {
  if (type == Type::kPred) return value.integer != 0 ? "true" : "false";
  if (type == Type::kU64) return absl::StrCat(static_cast<uint64_t>(value.integer));
  if (const Type part = PartType(type); IsComplex(type)) {
    return absl::StrCat("(", FormatScalar(part, value), ", ",
                        FormatScalar(part, Scalar::Real(value.imaginary)), ")");
  }
  if (!IsFloat(type)) return absl::StrCat(value.integer);
  std::array<char, 32> text;
  char* end = type == Type::kF64
                  ? std::to_chars(text.begin(), text.end(), value.real).ptr
                  : std::to_chars(text.begin(), text.end(), static_cast<float>(value.real)).ptr;
  const std::string formatted(text.begin(), end);
  return formatted == "-0" ? "-0.0" : formatted;  // XLA's parser reads "-0" as +0.
}

Literal::Literal(Shape shape)
    : shape_(std::move(shape)),
      width_(ByteWidth(shape_.type())),
      data_(TryAllocateHost(shape_.bytes(), alignof(std::max_align_t))) {
  if (data_ == nullptr) throw OutOfHostMemory(shape_.bytes());
  std::fill_n(data_.get(), shape_.bytes(), 0);
}

Literal Literal::OfScalar(Type type, Scalar value) {
  Literal literal(Shape(type, {}));
  literal.Set(0, value);
  return literal;
}

Literal Literal::OfNumbers(const Shape& shape, absl::Span<const double> values) {
  Literal literal(shape);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    literal.Set(i, IsInexact(shape.type()) ? Scalar::Real(values[i])
                                           : Scalar::Integer(static_cast<int64_t>(values[i])));
  }
  return literal;
}

void Literal::CopyElement(int64_t i, const Literal& source, int64_t source_i) {
  std::memcpy(&data_[i * width_], &source.data_[source_i * width_], width_);
}

double Literal::GetNumber(int64_t i) const {
  const Scalar value = Get(i);
  if (IsInexact(type())) return value.real;
  return type() == Type::kU64 ? static_cast<double>(static_cast<uint64_t>(value.integer))
                              : static_cast<double>(value.integer);
}

Literal Literal::Reinterpret(Shape shape) const {
  Literal view = *this;
  view.width_ = ByteWidth(shape.type());
  view.shape_ = std::move(shape);
  return view;
}

bool Literal::IsSplat() const {
  const std::string_view all = bytes();
  return !all.empty() && all.substr(width_) == all.substr(0, all.size() - width_);
}

}  // namespace fusor
