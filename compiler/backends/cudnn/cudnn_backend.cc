#include "compiler/backends/cudnn/cudnn_backend.h"

#include "compiler/backends/cudnn/attentions.h"
#include "compiler/backends/cudnn/batch_norms.h"
#include "compiler/backends/cudnn/calls.h"
#include "compiler/backends/cudnn/convolutions.h"
#include "compiler/backends/cudnn/lrns.h"
#include "compiler/backends/cudnn/pools.h"
#include "compiler/listener.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

void ExplainLayerRoutes(const Module& module, const CompileOptions& options) {
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(kFusion)) {
        ExplainRoute(options, *op,
                     options.dnn == DnnRoute::kCudnn ? "cuDNN: --dnn=cudnn asks for it"
                                                     : "cuDNN, which stores no scores");
      }
      if (options.dnn != DnnRoute::kCudnn && (std::holds_alternative<BatchNorm>(op->attributes) ||
                                              op->Is(kReduceWindow) || op->Is(kSelectAndScatter)))
        ExplainRoute(options, *op, "generated: that is faster than cuDNN, and fuses");
    }
  }
}

class CudnnOffers : public Backend {
 public:
  absl::StatusOr<std::vector<Candidate>> Offer(const FusionView& view,
                                               const CompileOptions& options) const override {
    if (view.library_call != nullptr) return OfferClaimedCall("cudnn", view, options.device);
    ASSIGN_OR_RETURN(Candidate offer, OfferConvolution(view, options.device));
    return std::vector{std::move(offer)};
  }

  bool TakesProduct(Module& module, const Instruction& op,
                    const CompileOptions& options) const override {
    return op.Is(kConvolution) && TakesConvolution(module, op, options);
  }

  absl::StatusOr<bool> ClaimNamedOps(Module& module, const CompileOptions& options) const override {
    ASSIGN_OR_RETURN(const bool attentions, ClaimAttentions(module, options));
    ASSIGN_OR_RETURN(const bool lrns, options.dnn == DnnRoute::kCudnn ? ClaimLrns(module) : false);
    return attentions || lrns;
  }

  // Generated batch norms and pools are the faster route even before they fuse; see
  // docs/performance.md.
  absl::StatusOr<bool> ClaimOpcodes(Module& module, const CompileOptions& options) const override {
    bool changed = false;
    for (const auto claim : {ClaimBatchNorms, ClaimPools}) {
      ASSIGN_OR_RETURN(const bool claimed, options.dnn == DnnRoute::kCudnn ? claim(module) : false);
      changed |= claimed;
    }
    ExplainLayerRoutes(module, options);
    return changed;
  }
};

}  // namespace

const Backend& CudnnBackend() {
  static const auto* const kBackend = new CudnnOffers;
  return *kBackend;
}

}  // namespace fusor
