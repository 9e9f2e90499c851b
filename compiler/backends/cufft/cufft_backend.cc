#include "compiler/backends/cufft/cufft_backend.h"

#include "compiler/backends/library_plan.h"
#include "compiler/passes/pass.h"
#include "ir/serialization/shape_proto.h"
#include "runtime/libraries/cufft/config.pb.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// A smaller transform is one generated kernel, which fuses.
constexpr int64_t kFewestElements = 1 << 12;
constexpr size_t kMostDimensions = 3;

// Element k of each of the dimensions takes the place of element -k.
Instruction* Negated(Builder& b, Instruction* x, int64_t first, int64_t end) {
  for (int64_t d = first; d < end; ++d) {
    if (x->dims()[d] > 1)
      x = b.Concatenate(
          {b.SliceAlong(x, d, {0, 1}), b.Reverse(b.SliceAlong(x, d, {1, x->dims()[d]}), {d})}, d);
  }
  return x;
}

// In the spectrum of real numbers, the first plane and any middle one are their own mirror images.
// HLO ignores whatever else they hold, and cuFFT's result would be undefined.
Instruction* MakeSymmetric(Builder& b, Instruction* x, const Dims& lengths) {
  const int64_t last = x->shape.rank() - 1;
  const int64_t length = lengths.back();
  const auto plane = [&](int64_t i) {
    Instruction* own = b.SliceAlong(x, last, {i, i + 1});
    Instruction* sum =
        b.Add(own, b.Conjugate(Negated(b, own, last + 1 - std::ssize(lengths), last)));
    Instruction* real = b.Scale(b.Real(sum), 0.5);
    return b.Complex(real, b.Scale(b.Imag(sum), 0.5));
  };
  Arrays parts = {plane(0), b.SliceAlong(x, last, {1, (length + 1) / 2})};
  if (length % 2 == 0) parts.push_back(plane(length / 2));
  return b.Concatenate(parts, last);
}

Instruction* Claim(Instruction& op, Builder& b) {
  if (!op.Is(kFft) || op.shape.count() < kFewestElements) return nullptr;
  const auto& fft = op.get<Fft>();
  if (fft.lengths.size() > kMostDimensions || std::ranges::min(fft.lengths) < 2) return nullptr;
  proto::CufftTransform config;
  config.set_kind(static_cast<proto::CufftTransform::Kind>(fft.kind));
  config.set_part_type(ToProto(PartType(op.type())));
  config.set_batch(Product(absl::MakeSpan(op.dims()).first(op.dims().size() - fft.lengths.size())));
  config.mutable_lengths()->Assign(fft.lengths.begin(), fft.lengths.end());

  const bool is_to_real = fft.kind == Fft::Kind::kToReal;
  const auto count = static_cast<double>(Product(fft.lengths));
  Instruction* input = is_to_real ? MakeSymmetric(b, op.operand(0), fft.lengths) : op.operand(0);
  const Shape shape = input->shape;
  input = Interleave(b, input);
  // The division goes where there is a kernel already.
  if (is_to_real) input = b.Scale(input, 1 / count);
  Instruction* output = EmitLibraryCall(
      b, {"cufft", config.SerializeAsString(), "cufft transform"}, op.name, {input},
      [&](Builder& body, const Arrays& in) {
        Instruction* y = Interleave(body, body.Clone(op, {Deinterleave(body, in[0], shape)}));
        return fft.is_inverse() ? body.Scale(y, count) : y;
      });
  return Deinterleave(b, fft.kind == Fft::Kind::kInverse ? b.Scale(output, 1 / count) : output,
                      op.shape);
}

class CufftOffers : public Backend {
 public:
  absl::StatusOr<std::vector<Candidate>> Offer(const FusionView& view,
                                               const CompileOptions& options) const override {
    return OfferClaimedCall("cufft", view, options.device);
  }

  absl::StatusOr<bool> ClaimBeforeLowering(Module& module,
                                           const CompileOptions& options) const override {
    return options.allows_claims() ? RewriteScheduled(module, Claim) : false;
  }
};

}  // namespace

const Backend& CufftBackend() {
  static const auto* const kBackend = new CufftOffers;
  return *kBackend;
}

}  // namespace fusor
