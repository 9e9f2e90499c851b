// Fourier transforms, by their definition.
#include <numbers>

#include "ir/evaluator/array_ops.h"
#include "ir/evaluator/complex_ops.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

// Along dimension `d`, to `count` elements. If `x` has fewer than `length`, the rest mirror them.
Literal Transform(const Literal& x, int d, int64_t length, int64_t count, bool is_inverse) {
  const Dims& from = x.shape().dims();
  Dims dims = from;
  dims[d] = count;
  std::vector<Complex> roots;
  const auto n = static_cast<double>(length);
  for (int64_t k = 0; k < length; ++k) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(k) / n;
    roots.push_back(is_inverse ? std::polar(1 / n, angle) : std::polar(1.0, -angle));
  }
  Literal result({Type::kC128, dims});
  int64_t next = 0;
  ForEachPoint(dims, [&](Point point) {
    Dims source(point.begin(), point.end());
    Complex sum;
    for (int64_t j = 0; j < length; ++j) {
      source[d] = j < from[d] ? j : length - j;
      const Complex term = ToComplex(x.Get(OffsetOf(source, from)));
      sum += (j < from[d] ? term : std::conj(term)) * roots[j * point[d] % length];
    }
    result.Set(next++, FromComplex(sum));
  });
  return result;
}

}  // namespace

Literal EvaluateFft(const Instruction& op, const Literal& input) {
  const auto& fft = op.get<Fft>();
  Literal x = input;
  int d = op.shape.rank() - static_cast<int>(fft.lengths.size());
  for (const int64_t length : fft.lengths) {
    x = Transform(x, d, length, op.dims()[d], fft.is_inverse());
    ++d;
  }
  Literal result(op.shape);
  for (int64_t i = 0; i < op.shape.count(); ++i) result.Set(i, x.Get(i));
  return result;
}

}  // namespace fusor
