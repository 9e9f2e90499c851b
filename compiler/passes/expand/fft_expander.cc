#include "compiler/passes/expand/fft_expander.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

// The roots of unity are a constant of the signal's length.
constexpr int64_t kMaxLength = 1 << 26;
// A product of this depth still costs less than its memory traffic.
constexpr int64_t kRadix = 32;
// Beyond it, a convolution is cheaper.
constexpr int64_t kMaxPrimeRadix = 256;

// exp(2 pi i k / n), with exact zeros on the axes.
Scalar Root(int64_t k, int64_t n) {
  k %= n;
  const double angle = 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  const bool is_real = 2 * k % n == 0;
  return Scalar::Complex(!is_real && 4 * k % n == 0 ? 0 : std::cos(angle),
                         is_real ? 0 : std::sin(angle));
}

// The largest factor up to kRadix, or else the least one up to kMaxPrimeRadix, or else 0.
int64_t RadixOf(int64_t n) {
  for (int64_t radix = kRadix; radix > 1; --radix) {
    if (n % radix == 0) return radix;
  }
  for (int64_t radix = kRadix; radix <= kMaxPrimeRadix; ++radix) {
    if (n % radix == 0) return radix;
  }
  return 0;
}

// Transforms the middle dimension of [outer, n, inner], with no scaling.
class Transformer {
 public:
  Transformer(Builder& b, Type type, bool is_inverse)
      : b_(b), type_(type), sign_(is_inverse ? 1 : -1) {}

  Instruction* Along(Instruction* x, int64_t dimension) const {
    const auto dims = absl::MakeConstSpan(x->dims());
    const Dims seen = {Product(dims.first(dimension)), dims[dimension],
                       Product(dims.subspan(dimension + 1))};
    return b_.Reshape(Transform(b_.Reshape(x, seen)), x->dims());
  }

 private:
  Instruction* Transform(Instruction* x) const {
    const int64_t n = x->dims()[1];
    if (n == 1 || !b_.status().ok()) return b_.Convert(x, type_);
    const int64_t radix = RadixOf(n);
    return radix == 0 ? ByConvolution(x) : radix == n ? ByMatrix(x) : ByFactors(x, radix);
  }

  // Element (j, k) is the n-th root to the power of j * k.
  Instruction* Powers(int64_t rows, int64_t columns, int64_t n) const {
    Literal powers({type_, {rows, columns}});
    for (int64_t i = 0; i < rows * columns; ++i)
      powers.Set(i, Root(sign_ * (i / columns) * (i % columns), n));
    return b_.Constant(powers);
  }

  Instruction* ByMatrix(Instruction* x) const {
    const int64_t n = x->dims()[1];
    const Dot dot = {.contracting = {Dims{1}, Dims{0}}, .full_precision = true};
    return b_.Transpose(b_.Emit({kDot, {type_, {}}, {x, Powers(n, n, n)}, dot}), {0, 2, 1});
  }

  // Cooley and Tukey's.
  Instruction* ByFactors(Instruction* x, int64_t radix) const {
    const int64_t n = x->dims()[1];
    const Dims split = {x->dims()[0], radix, n / radix, x->dims()[2]};
    Instruction* columns = Along(b_.Reshape(x, split), 1);
    Instruction* twiddles = b_.Broadcast(Powers(radix, n / radix, n), split, {1, 2});
    return b_.Reshape(b_.Transpose(Along(b_.Mul(columns, twiddles), 2), {0, 2, 1, 3}), x->dims());
  }

  // Bluestein's: j * k is (j^2 + k^2 - (k - j)^2) / 2, which makes the sum a convolution.
  Instruction* ByConvolution(Instruction* x) const {
    const int64_t n = x->dims()[1];
    const auto length = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * n - 1));
    Literal chirp({type_, {n}});
    Literal filter({type_, {length}});
    for (int64_t j = 0; j < n; ++j) {
      chirp.Set(j, Root(sign_ * j * j, 2 * n));
      for (const int64_t tap : {j, (length - j) % length})
        filter.Set(tap, Root(-sign_ * j * j, 2 * n));
    }
    Instruction* chirps = b_.Broadcast(b_.Constant(chirp), x->dims(), {1});
    Instruction* spectrum =
        Transform(b_.PadAlong(b_.Mul(b_.Convert(x, type_), chirps), 1, {0, length - n}));
    Instruction* gains = b_.Scale(Along(b_.Constant(filter), 0), 1 / static_cast<double>(length));
    Instruction* filtered =
        Transformer(b_, type_, sign_ < 0)
            .Transform(b_.Mul(spectrum, b_.Broadcast(gains, spectrum->dims(), {1})));
    return b_.Mul(b_.SliceAlong(filtered, 1, {0, n}), chirps);
  }

  Builder& b_;
  Type type_;
  int64_t sign_;
};

// The rest of a real signal's spectrum mirrors its first half.
Instruction* Mirror(Builder& b, Instruction* half, int64_t length) {
  const int64_t last = half->shape.rank() - 1;
  Instruction* mirrored = b.SliceAlong(half, last, {1, 1 + length - half->dims()[last]});
  return b.Concatenate({half, b.Conjugate(b.Reverse(mirrored, {last}))}, last);
}

Instruction* Expand(const Instruction& op, Builder& b) {
  if (op.shape.count() == 0) return b.Splat(op.shape, 0);
  const auto& fft = op.get<Fft>();
  const Transformer transformer(b, ComplexType(PartType(op.type())), fft.is_inverse());
  const int64_t last = op.shape.rank() - 1;
  Instruction* x = op.operand(0);
  if (fft.kind != Fft::Kind::kToReal)
    x = b.SliceAlong(transformer.Along(x, last), last, {0, op.dims()[last]});
  for (int64_t i = 1; i < std::ssize(fft.lengths); ++i) x = transformer.Along(x, last - i);
  if (fft.kind == Fft::Kind::kToReal)
    x = b.Real(transformer.Along(Mirror(b, x, fft.lengths.back()), last));
  if (!fft.is_inverse()) return x;
  const auto scale = [&](Instruction* part) {
    return b.Binary(kDivide, part, Product(fft.lengths));
  };
  return IsComplex(x->type()) ? b.Complex(scale(b.Real(x)), scale(b.Imag(x))) : scale(x);
}

}  // namespace

absl::StatusOr<bool> ExpandFourierTransforms(Module& module) {
  absl::Status refusal;
  ASSIGN_OR_RETURN(
      const bool changed,
      RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
        if (!op.Is(kFft)) return nullptr;
        if (*absl::c_max_element(op.get<Fft>().lengths) <= kMaxLength) return Expand(op, b);
        refusal.Update(Unimplemented("instruction ", op.name, ": an fft_length is over 2^26"));
        return nullptr;
      }));
  RETURN_IF_ERROR(refusal);
  return changed;
}

}  // namespace fusor
