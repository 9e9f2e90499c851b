#include "tools/compare.h"

#include <cmath>

#include "support/status.h"

namespace fusor {
namespace {

double Tolerance(Type type) {
  if (IsPacked(type)) return std::ldexp(1, -InfoOf(type).mantissa_bits);
  return type == Type::kBF16 ? 2e-2 : type == Type::kF16 ? 3e-3 : type == Type::kF32 ? 2e-5 : 1e-12;
}

double RootMeanSquare(const Literal& array) {
  long double sum = 0;
  const int64_t count = array.shape().count();
  for (int64_t i = 0; i < count; ++i) {
    if (const long double x = array.Get(i).real; std::isfinite(x)) sum += x * x;
  }
  return static_cast<double>(std::sqrt(sum / std::max<int64_t>(count, 1)));
}

absl::Status CompareArray(const Literal& actual, const Literal& expected) {
  if (actual.shape() != expected.shape())
    return Internal("got ", actual.shape(), ", expected ", expected.shape());
  if (IsComplex(actual.type())) {
    const Shape parts(PartType(actual.type()), {2 * actual.shape().count()});
    return At("as real and imaginary parts in turn",
              CompareArray(actual.Reinterpret(parts), expected.Reinterpret(parts)));
  }
  const double scale = RootMeanSquare(expected);
  const double tolerance = Tolerance(expected.type());
  for (int64_t i = 0, count = expected.shape().count(); i < count; ++i) {
    const Scalar got = actual.Get(i);
    const Scalar want = expected.Get(i);
    const bool close =
        std::isfinite(want.real)
            ? std::abs(got.real - want.real) <= tolerance * (std::abs(want.real) + scale)
            : got.real == want.real || (std::isnan(got.real) && std::isnan(want.real));
    if (close && got.integer == want.integer) continue;
    return Internal("element ", i, " is ", FormatScalar(actual.type(), got), ", expected ",
                    FormatScalar(actual.type(), want));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompareArrays(absl::Span<const Literal> actual, absl::Span<const Literal> expected) {
  if (actual.size() != expected.size())
    return Internal("got ", actual.size(), " results, expected ", expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    RETURN_IF_ERROR(At(absl::StrCat("out", i), CompareArray(actual[i], expected[i])));
  return absl::OkStatus();
}

}  // namespace fusor
