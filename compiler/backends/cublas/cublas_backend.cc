#include "compiler/backends/cublas/cublas_backend.h"

#include "compiler/backends/cublas/scaled_products.h"
#include "compiler/backends/epilogue.h"
#include "compiler/backends/library_plan.h"
#include "compiler/listener.h"
#include "compiler/passes/products/products.h"
#include "ir/serialization/shape_proto.h"
#include "runtime/libraries/cublas/config.pb.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// Empty if cuBLASLt should take it.
std::string_view WhyNotCublas(const Instruction& dot) {
  const Matrices left(dot, 0);
  const Matrices right(dot, 1);
  const auto [shortest, longest] =
      std::minmax({left.Size(left.free), right.Size(right.free), left.Size(left.contracted)});
  if (!IsFloat(dot.type())) return "cuBLASLt gets only floats";
  if (shortest < 2) return "with a vector it is a reduction, and fuses";
  if (Multiplications(dot) < kFewestLibraryMultiplications)
    return "under 2^18 multiplications, a call costs more";
  return std::max(longest, left.Size(left.batch)) > INT32_MAX ? "a side is too long for cuBLASLt"
                                                              : "";
}

proto::CublasMatmul DescribeMatmul(const Instruction& op) {
  const auto& dot = op.get<Dot>();
  proto::CublasMatmul config;
  config.set_batch(op.dims()[0]);
  config.set_rows(op.dims()[1]);
  config.set_columns(op.dims()[2]);
  config.set_depth(op.operand(0)->dims()[dot.contracting[0][0]]);
  config.set_left_transposed(dot.contracting[0][0] == 1);
  config.set_right_transposed(dot.contracting[1][0] == 2);
  config.set_full_precision(dot.full_precision);
  return config;
}

// With one tap and no groups, y[pixel, k] is the sum over c of x[pixel, c] * w[k, c].
absl::StatusOr<proto::CublasMatmul> DescribeConv(const Instruction& op, Instructions& inputs) {
  using enum Conv::Result;
  const auto& conv = op.get<Conv>();
  const auto [x, w, y] = conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims());
  if (!conv.is_adaptable || conv.result == kX || x.back() != w.back() ||
      conv.window != Window(conv.window.size()))
    return Unimplemented("the convolution is not a matrix product");
  const int64_t pixels = Product(x) / x.back();
  proto::CublasMatmul config;
  config.set_batch(1);
  config.set_rows(conv.result == kY ? pixels : y.back());
  config.set_columns(conv.result == kY ? y.back() : x.back());
  config.set_depth(conv.result == kY ? x.back() : pixels);
  config.set_right_transposed(conv.result == kY);
  config.set_left_transposed(conv.result == kW);
  config.set_full_precision(conv.full_precision);
  if (conv.result == kW) std::swap(inputs[0], inputs[1]);
  return config;
}

class CublasOffers : public Backend {
 public:
  absl::StatusOr<std::vector<Candidate>> Offer(const FusionView& view,
                                               const CompileOptions& options) const override {
    if (view.library_call != nullptr) {
      ASSIGN_OR_RETURN(std::vector<Candidate> offers,
                       OfferClaimedCall("cublas", view, options.device));
      offers[0].search = LibrarySearch::kTuned;
      return offers;
    }
    ASSIGN_OR_RETURN(const Epilogue epilogue, Epilogue::Match(view));
    const Instruction& product = *epilogue.product;
    Instructions inputs = epilogue.Inputs();
    ASSIGN_OR_RETURN(proto::CublasMatmul config, product.Is(Opcode::kConv)
                                                     ? DescribeConv(product, inputs)
                                                     : DescribeMatmul(product));
    config.set_operand_type(ToProto(inputs[0]->type()));
    config.set_result_type(ToProto(view.outputs[0]->type()));
    config.set_bias(epilogue.bias != nullptr);
    config.set_residual(epilogue.residual != nullptr);
    config.set_relu(epilogue.relu);
    const LibraryCall call = {"cublas", config.SerializeAsString(),
                              "cublas matmul" + epilogue.ToString()};
    Candidate offer = OfferCall(view, options.device, call, inputs, LibrarySearch::kTuned);
    offer.needs_trial = epilogue.relu;
    return std::vector{offer};
  }

  bool TakesProduct(Module&, const Instruction& op, const CompileOptions& options) const override {
    if (!op.Is(Opcode::kDot)) return false;
    const std::string_view refusal = WhyNotCublas(op);
    ExplainRoute(options, op,
                 refusal.empty() ? "cuBLASLt, unless a generated product is faster: float "
                                   "matrices, with 2^18 multiplications or more"
                                 : absl::StrCat("generated: ", refusal));
    return refusal.empty();
  }

  absl::StatusOr<bool> ClaimBeforeLowering(Module& module,
                                           const CompileOptions& options) const override {
    return options.allows_claims() ? ClaimScaledProducts(module) : false;
  }
};

}  // namespace

const Backend& CublasBackend() {
  static const auto* const kBackend = new CublasOffers;
  return *kBackend;
}

}  // namespace fusor
