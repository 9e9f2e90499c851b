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
#include "compiler/passes/expand/long_windows.h"
#include "compiler/passes/expand/map_expander.h"
#include "compiler/passes/expand/random_bits_expander.h"
#include "compiler/passes/expand/scan_expander.h"
#include "compiler/passes/expand/scatter_expander.h"
#include "compiler/passes/expand/sort_expander.h"
#include "compiler/passes/expand/top_k_expander.h"
#include "compiler/passes/expand/triangular_expander.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/affine_folding.h"
#include "compiler/passes/products/canonical_convolutions.h"
#include "compiler/passes/products/canonical_dots.h"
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
#include "compiler/passes/simplify/simplify.h"
#include "compiler/passes/simplify/transposes.h"
#include "compiler/schedule/bundles.h"
#include "compiler/schedule/order.h"
#include "compiler/schedule/rematerialize.h"
#include "ops/named_ops.h"
#include "support/status.h"

namespace fusor {
namespace {

using Claim = absl::StatusOr<bool> (Backend::*)(Module&, const CompileOptions&) const;

absl::StatusOr<bool> AskBackends(Claim claim, Module& module, const CompileOptions& options) {
  bool changed = false;
  for (const Backend* backend : Backends()) {
    ASSIGN_OR_RETURN(const bool claimed, (backend->*claim)(module, options));
    changed |= claimed;
  }
  return changed;
}

}  // namespace

absl::Status Optimize(Module& module, const CompileOptions& options) {
  if (options.dnn == DnnRoute::kCudnn && !options.device.has_libraries) {
    return InvalidArgument(
        "cuDNN needs a GPU; on the host device use --dnn=auto or --dnn=generated");
  }
  Pipeline pipeline(module, options);
  const Pass dce = {"dce", RemoveDeadCode};
  const auto clean_up = [&] {
    return pipeline.RunToFixedPoint({{"simplify", Simplify},
                                     {"fold-constants", FoldConstants},
                                     {"cse", MergeCommonSubexpressions},
                                     dce});
  };
  const auto claims = [&](Claim claim) {
    return Pass{"claim", [&, claim](Module& m) { return AskBackends(claim, m, options); }};
  };
  const auto expand_named_ops = [&] {
    return pipeline.Run(
        {claims(&Backend::ClaimNamedOps), {"expand-named-ops", ExpandNamedOps}, dce});
  };
  const auto if_it_applies = [&](const Pass& pass, absl::FunctionRef<absl::Status()> then) {
    const absl::StatusOr<bool> changed = pipeline.RunOnce({pass});
    if (!changed.value_or(false)) return changed.status();
    RETURN_IF_ERROR(then());
    return clean_up();
  };
  const auto is_taken = [&](const Instruction& product) {
    return options.device.has_libraries && absl::c_any_of(Backends(), [&](const Backend* backend) {
             return backend->TakesProduct(module, product, options);
           });
  };

  options.progress("simplifying");
  RETURN_IF_ERROR(pipeline.Dump("input"));
  RETURN_IF_ERROR(expand_named_ops());
  RETURN_IF_ERROR(pipeline.Run({{"inline", InlineCalls},
                                {"mask-products", RewriteMaskProducts},
                                {"logarithm-bases", RestoreLogarithmBases},
                                {"expand-bitcasts", ExpandResizingBitcasts},
                                dce}));
  RETURN_IF_ERROR(clean_up());
  if (options.device.has_libraries && options.dnn != DnnRoute::kGenerated) {
    RETURN_IF_ERROR(if_it_applies({"unroll-scans", UnrollLayerScans}, [&] {
      RETURN_IF_ERROR(clean_up());
      return pipeline.Run({{"dissolve-stacks", DissolveStacks}});
    }));
    RETURN_IF_ERROR(if_it_applies({"sink-masks", SinkMasksIntoLoops}, absl::OkStatus));
    RETURN_IF_ERROR(if_it_applies({"find-attention", RecognizeAttentions}, expand_named_ops));
  }
  RETURN_IF_ERROR(pipeline.Run({claims(&Backend::ClaimOpcodes), dce}));
  // One expansion may leave work for another: a scatter sorts, and a convolution becomes a dot.
  RETURN_IF_ERROR(pipeline.RunToFixedPoint({
      {"expand-maps", ExpandMaps},
      {"expand-scans", ExpandScans},
      {"expand-triangular-ops", ExpandTriangularOps},
      {"expand-random-bits", ExpandRandomBits},
      {"scan-long-windows", ScanLongWindows},
      {"expand-scatters", ExpandScatters},
      {"expand-top-k", ExpandTopK},
      dce,
      {"expand-sorts", [&](Module& m) { return ExpandSorts(m, options.device); }},
      {"expand-depthwise", [&](Module& m) { return ExpandDepthwiseConvolutions(m, options); }},
      dce,
      {"canonicalize-convolutions",
       [&](Module& m) { return CanonicalizeConvolutions(m, options, is_taken); }},
      dce,
      {"expand-convolutions", ExpandConvolutions},
      dce,
  }));
  RETURN_IF_ERROR(pipeline.Run({{"expand-batch-norm", ExpandBatchNorms}}));
  RETURN_IF_ERROR(clean_up());
  RETURN_IF_ERROR(pipeline.Run({{"assign-layouts", AssignLayouts},
                                {"widen-convolutions", WidenNarrowConvolutions},
                                {"widen-groups", WidenConvolutionGroups},
                                dce}));
  RETURN_IF_ERROR(clean_up());
  const Pass merge_transposes = {"merge-transposes", MergeSeparatedTransposes};
  RETURN_IF_ERROR(pipeline.Run({merge_transposes}));
  RETURN_IF_ERROR(clean_up());
  // A dot takes its arrays in the order that they now have.
  RETURN_IF_ERROR(pipeline.Run(
      {{"canonicalize-dots", [&](Module& m) { return CanonicalizeDots(m, options, is_taken); }},
       dce,
       {"expand-dots", ExpandDots},
       dce}));
  RETURN_IF_ERROR(clean_up());
  RETURN_IF_ERROR(pipeline.Run({merge_transposes}));
  RETURN_IF_ERROR(clean_up());
  RETURN_IF_ERROR(pipeline.Run({{"share-padding", SharePaddedOperands}, dce}));
  if (options.fuses_epilogues)
    RETURN_IF_ERROR(pipeline.Run({{"fold-affine-steps", FoldAffineSteps}, dce}));
  RETURN_IF_ERROR(pipeline.Run({{"one-pass-variance", MakeVarianceOnePass},
                                {"order-arg-reductions", OrderArgReductions},
                                dce,
                                {"decompose", DecomposeForFusion},
                                {"find-trip-counts", FindTripCounts}}));
  RETURN_IF_ERROR(clean_up());
  options.progress("fusing");
  const Pass order = {"order", OrderForMemory};
  RETURN_IF_ERROR(pipeline.Run(
      {{"separate-results", SeparateRepeatedResults}, dce, {"approximate", MarkApproximations}}));
  if (options.listener != nullptr) options.listener->BeforeFusion(module);
  return pipeline.Run({{"fuse-products", [&](Module& m) { return FuseProducts(m, options); }},
                       dce,
                       {"fuse", [&](Module& m) { return FuseKernels(m, options); }},
                       {"remove-barriers", RemoveBarriers},
                       dce,
                       order,
                       {"bundle", BundleSmallKernels},
                       dce,
                       order,
                       {"rematerialize", RematerializeAcrossPeak},
                       dce});
}

}  // namespace fusor
