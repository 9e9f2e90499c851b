#include "compiler/optimize.h"

#include "absl/algorithm/container.h"
#include "compiler/backends/backends.h"
#include "compiler/fusion/fusion.h"
#include "compiler/listener.h"
#include "compiler/passes/attention/layer_scans.h"
#include "compiler/passes/attention/loop_masks.h"
#include "compiler/passes/attention/recognize.h"
#include "compiler/passes/expand/batch_norm_expander.h"
#include "compiler/passes/expand/bitcast_expander.h"
#include "compiler/passes/expand/convolution_expander.h"
#include "compiler/passes/expand/counted_loops.h"
#include "compiler/passes/expand/decompose.h"
#include "compiler/passes/expand/depthwise_expander.h"
#include "compiler/passes/expand/dot_expander.h"
#include "compiler/passes/expand/fft_expander.h"
#include "compiler/passes/expand/long_windows.h"
#include "compiler/passes/expand/map_expander.h"
#include "compiler/passes/expand/random_bits_expander.h"
#include "compiler/passes/expand/scalar_branches.h"
#include "compiler/passes/expand/scan_expander.h"
#include "compiler/passes/expand/scatter_expander.h"
#include "compiler/passes/expand/sort_expander.h"
#include "compiler/passes/expand/summed_products.h"
#include "compiler/passes/expand/top_k_expander.h"
#include "compiler/passes/expand/triangular_expander.h"
#include "compiler/passes/lower/callbacks.h"
#include "compiler/passes/lower/complex_numbers.h"
#include "compiler/passes/lower/packed_types.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/affine_folding.h"
#include "compiler/passes/products/canonical_convolutions.h"
#include "compiler/passes/products/canonical_dots.h"
#include "compiler/passes/products/forwarded_updates.h"
#include "compiler/passes/products/grouped_convolutions.h"
#include "compiler/passes/products/layout_assignment.h"
#include "compiler/passes/products/narrow_convolutions.h"
#include "compiler/passes/products/shared_padding.h"
#include "compiler/passes/simplify/approximations.h"
#include "compiler/passes/simplify/arg_reductions.h"
#include "compiler/passes/simplify/barriers.h"
#include "compiler/passes/simplify/constant_folding.h"
#include "compiler/passes/simplify/cse.h"
#include "compiler/passes/simplify/dce.h"
#include "compiler/passes/simplify/inline_calls.h"
#include "compiler/passes/simplify/logarithm_bases.h"
#include "compiler/passes/simplify/mask_products.h"
#include "compiler/passes/simplify/one_pass_variance.h"
#include "compiler/passes/simplify/repeated_results.h"
#include "compiler/passes/simplify/shared_indices.h"
#include "compiler/passes/simplify/simplify.h"
#include "compiler/passes/simplify/transposes.h"
#include "compiler/passes/simplify/uniform_rows.h"
#include "compiler/schedule/bundles.h"
#include "compiler/schedule/concatenated_pieces.h"
#include "compiler/schedule/order.h"
#include "compiler/schedule/rematerialize.h"
#include "ops/named_ops.h"
#include "support/status.h"

namespace fusor {
namespace {

using Claim = absl::StatusOr<bool> (Backend::*)(Module&, const CompileOptions&) const;

class Optimizer {
 public:
  Optimizer(Module& module, const CompileOptions& options)
      : module_(module), options_(options), pipeline_(module, options) {}
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  absl::Status Run() && {
    options_.progress("simplifying");
    RETURN_IF_ERROR(pipeline_.Dump("input"));
    ASSIGN_OR_RETURN(const bool calls_back,
                     pipeline_.RunOnce({{"lower-callbacks", LowerCallbacks}}));
    if (calls_back) RETURN_IF_ERROR(pipeline_.Run({dce_}));
    RETURN_IF_ERROR(ClaimOrExpandNamedOps());
    RETURN_IF_ERROR(pipeline_.Run({{"inline", InlineCalls},
                                   {"mask-products", RewriteMaskProducts},
                                   {"expand-bitcasts", ExpandResizingBitcasts},
                                   dce_}));
    RETURN_IF_ERROR(LowerTypes());
    RETURN_IF_ERROR(RunAndCleanUp({{"logarithm-bases", RestoreLogarithmBases},
                                   {"flatten-branches", FlattenScalarBranches},
                                   dce_}));
    if (options_.allows_claims()) RETURN_IF_ERROR(FindAttentions());
    ASSIGN_OR_RETURN(const bool moved,
                     pipeline_.RunOnce({{"move-summed-products", MoveSummedProductsOutOfLoops}}));
    if (moved) RETURN_IF_ERROR(CleanUp());
    RETURN_IF_ERROR(pipeline_.Run({{"forward-updates", ForwardUpdatesToProducts},
                                   {"shorten-uniform-rows", ShortenUniformRows},
                                   dce_}));
    RETURN_IF_ERROR(
        pipeline_.RunToFixedPoint({{"share-indices", WidenWindowsOverSharedIndices}, dce_}));
    RETURN_IF_ERROR(ClaimOrExpandOpcodes());
    RETURN_IF_ERROR(ArrangeProducts());
    RETURN_IF_ERROR(RunAndCleanUp({{"one-pass-variance", MakeVarianceOnePass},
                                   {"order-arg-reductions", OrderArgReductions},
                                   dce_,
                                   {"decompose", DecomposeForFusion},
                                   {"find-trip-counts", FindTripCounts}}));
    options_.progress("fusing");
    return FuseAndOrder();
  }

 private:
  absl::Status CleanUp() {
    return pipeline_.RunToFixedPoint({{"simplify", Simplify},
                                      {"fold-constants", FoldConstants},
                                      {"cse", MergeCommonSubexpressions},
                                      dce_});
  }

  absl::Status RunAndCleanUp(std::initializer_list<Pass> passes) {
    RETURN_IF_ERROR(pipeline_.Run(passes));
    return CleanUp();
  }

  // Binds the last arguments of a pass.
  template <typename Function, typename... Arguments>
  static auto With(Function function, const Arguments&... arguments) {
    return [function, &arguments...](Module& module) { return function(module, arguments...); };
  }

  Pass Claims(Claim claim) const {
    return {"claim", [this, claim](Module& module) -> absl::StatusOr<bool> {
              bool changed = false;
              for (const Backend* backend : Backends()) {
                ASSIGN_OR_RETURN(const bool claimed, (backend->*claim)(module, options_));
                changed |= claimed;
              }
              return changed;
            }};
  }

  absl::Status ClaimOrExpandNamedOps() {
    return pipeline_.Run(
        {Claims(&Backend::ClaimNamedOps), {"expand-named-ops", ExpandNamedOps}, dce_});
  }

  // Leaves only the types that kernels compute in.
  absl::Status LowerTypes() {
    RETURN_IF_ERROR(pipeline_.Run(
        {Claims(&Backend::ClaimBeforeLowering), dce_, {"unpack", UnpackNarrowTypes}, dce_}));
    if (!HasComplexNumbers(module_)) return absl::OkStatus();
    RETURN_IF_ERROR(pipeline_.RunToFixedPoint({{"expand-maps", ExpandMaps},
                                               {"expand-ffts", ExpandFourierTransforms},
                                               {"expand-triangular-ops", ExpandTriangularOps},
                                               dce_}));
    return pipeline_.Run({{"split-complex", SplitComplexNumbers}, dce_});
  }

  absl::Status FindAttentions() {
    ASSIGN_OR_RETURN(const bool sank, pipeline_.RunOnce({{"sink-masks", SinkMasksIntoLoops}}));
    if (sank) RETURN_IF_ERROR(CleanUp());
    ASSIGN_OR_RETURN(const bool unrolled, pipeline_.RunOnce({{"unroll-scans", UnrollLayerScans}}));
    if (unrolled) {
      RETURN_IF_ERROR(CleanUp());
      RETURN_IF_ERROR(RunAndCleanUp({{"dissolve-stacks", DissolveStacks}}));
    }
    ASSIGN_OR_RETURN(const bool found,
                     pipeline_.RunOnce({{"find-attention", RecognizeAttentions}}));
    if (!found) return absl::OkStatus();
    RETURN_IF_ERROR(ClaimOrExpandNamedOps());
    return CleanUp();
  }

  absl::Status ClaimOrExpandOpcodes() {
    RETURN_IF_ERROR(pipeline_.Run({Claims(&Backend::ClaimOpcodes), dce_}));
    // One expansion may leave work for another: a scatter sorts, and a convolution becomes a dot.
    RETURN_IF_ERROR(pipeline_.RunToFixedPoint({
        {"expand-maps", ExpandMaps},
        {"expand-scans", ExpandScans},
        {"expand-triangular-ops", ExpandTriangularOps},
        {"expand-random-bits", ExpandRandomBits},
        {"scan-long-windows", ScanLongWindows},
        {"expand-scatters", ExpandScatters},
        {"expand-top-k", ExpandTopK},
        dce_,
        {"expand-sorts", With(ExpandSorts, options_.device)},
        {"expand-depthwise", With(ExpandDepthwiseConvolutions, options_)},
        dce_,
        {"canonicalize-convolutions", With(CanonicalizeConvolutions, options_, is_taken_)},
        dce_,
        {"expand-convolutions", ExpandConvolutions},
        dce_,
    }));
    return RunAndCleanUp({{"expand-batch-norm", ExpandBatchNorms}});
  }

  absl::Status ArrangeProducts() {
    const Pass merge_transposes = {"merge-transposes", MergeSeparatedTransposes};
    RETURN_IF_ERROR(RunAndCleanUp({{"assign-layouts", AssignLayouts},
                                   {"sink-transposes", SinkMatrixTransposes},
                                   {"widen-convolutions", WidenNarrowConvolutions},
                                   {"widen-groups", WidenConvolutionGroups},
                                   dce_}));
    RETURN_IF_ERROR(RunAndCleanUp({merge_transposes}));
    // A dot takes its arrays in the order that they now have.
    RETURN_IF_ERROR(
        RunAndCleanUp({{"canonicalize-dots", With(CanonicalizeDots, options_, is_taken_)},
                       dce_,
                       {"expand-dots", ExpandDots},
                       dce_}));
    RETURN_IF_ERROR(RunAndCleanUp({merge_transposes}));
    RETURN_IF_ERROR(pipeline_.Run({{"share-padding", SharePaddedOperands}, dce_}));
    if (!options_.fuses_epilogues) return absl::OkStatus();
    return pipeline_.Run({{"fold-affine-steps", FoldAffineSteps}, dce_});
  }

  absl::Status FuseAndOrder() {
    const Pass order = {"order", OrderForMemory};
    RETURN_IF_ERROR(pipeline_.Run({{"separate-results", SeparateRepeatedResults},
                                   dce_,
                                   {"approximate", MarkApproximations}}));
    if (options_.listener != nullptr) options_.listener->BeforeFusion(module_);
    return pipeline_.Run({{"fuse", With(Fuse, options_)},
                          {"remove-barriers", RemoveBarriers},
                          dce_,
                          order,
                          {"read-pieces", ReadPiecesFromConcatenations},
                          {"bundle", BundleSmallKernels},
                          dce_,
                          order,
                          {"rematerialize", RematerializeAcrossPeak},
                          dce_});
  }

  Module& module_;
  const CompileOptions& options_;
  Pipeline pipeline_;
  const Pass dce_ = {"dce", RemoveDeadCode};
  const std::function<bool(const Instruction&)> is_taken_ = [this](const Instruction& product) {
    return options_.device.has_libraries && absl::c_any_of(Backends(), [&](const Backend* backend) {
             return backend->TakesProduct(module_, product, options_);
           });
  };
};

}  // namespace

absl::Status Optimize(Module& module, const CompileOptions& options) {
  if (options.dnn == DnnRoute::kCudnn && !options.device.has_libraries) {
    return InvalidArgument(
        "cuDNN needs a GPU; on the host device use --dnn=auto or --dnn=generated");
  }
  return Optimizer(module, options).Run();
}

}  // namespace fusor
