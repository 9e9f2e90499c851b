// Arrays of values in host memory.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "ir/shape.h"

namespace fusor {

// One element of any type, widened. Floats use `real`, and complex numbers `imaginary` too. Pred
// and the integers use `integer`, a u64 by its bits.
struct Scalar {
  double real = 0;
  int64_t integer = 0;
  double imaginary = 0;

  static Scalar Real(double value) { return {.real = value}; }
  static Scalar Integer(int64_t value) { return {.integer = value}; }
  static Scalar Complex(double real, double imaginary) { return {real, 0, imaginary}; }
};

Scalar LoadScalar(Type type, const void* address);
// Rounds a float to nearest and wraps an integer.
void StoreScalar(Type type, Scalar value, void* address);
// What `value` becomes when stored as `type`.
Scalar Narrow(Type type, Scalar value);
// The shortest text that reads back as the same value.
std::string FormatScalar(Type type, Scalar value);

// A row-major array. Copies share their elements, so fill a literal before passing it on.
class Literal {
 public:
  explicit Literal(Shape shape);  // All zeros.
  static Literal OfScalar(Type type, Scalar value);
  // Converts `values` to the shape's type.
  static Literal OfNumbers(const Shape& shape, absl::Span<const double> values);

  const Shape& shape() const { return shape_; }
  Type type() const { return shape_.type(); }
  std::string_view bytes() const { return {data_.get(), static_cast<size_t>(shape_.bytes())}; }
  char* data() { return data_.get(); }

  Scalar Get(int64_t i) const { return LoadScalar(type(), &data_[i * width_]); }
  void Set(int64_t i, Scalar value) { StoreScalar(type(), value, &data_[i * width_]); }
  // Keeps every bit, a NaN's payload included.
  void CopyElement(int64_t i, const Literal& source, int64_t source_i);
  double GetNumber(int64_t i) const;

  // The same bytes under another shape of the same size.
  Literal Reinterpret(Shape shape) const;
  // Whether there is an element and all the others have its bits.
  bool IsSplat() const;

  bool operator==(const Literal& other) const {
    return shape_ == other.shape_ && bytes() == other.bytes();
  }

 private:
  Shape shape_;
  int width_;
  std::shared_ptr<char[]> data_;
};

}  // namespace fusor
