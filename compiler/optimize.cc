#include "compiler/optimize.h"

#include "compiler/backends/cudnn/batch_norms.h"
#include "compiler/backends/cudnn/pools.h"
#include "compiler/fusion/fusion.h"
#include "compiler/listener.h"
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
#include "compiler/passes/expand/triangular_expander.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/cublas_rewriter.h"
#include "compiler/passes/products/cudnn_convolution_rewriter.h"
#include "compiler/passes/products/layout_assignment.h"
#include "compiler/passes/products/narrow_convolutions.h"
#include "compiler/passes/simplify/approximations.h"
#include "compiler/passes/simplify/arg_reductions.h"
#include "compiler/passes/simplify/constant_folding.h"
#include "compiler/passes/simplify/cse.h"
#include "compiler/passes/simplify/dce.h"
#include "compiler/passes/simplify/inline_calls.h"
#include "compiler/passes/simplify/logarithm_bases.h"
#include "compiler/passes/simplify/mask_products.h"
#include "compiler/passes/simplify/one_pass_variance.h"
#include "compiler/passes/simplify/repeated_results.h"
#include "compiler/passes/simplify/simplify.h"
#include "compiler/schedule/bundles.h"
#include "compiler/schedule/order.h"
#include "compiler/schedule/rematerialize.h"
#include "ops/named_ops.h"
#include "support/status.h"

namespace fusor {
namespace {

// For batch norms and pools, once cuDNN has been given those that it gets.
void ExplainLayerRoutes(const Module& module, const CompileOptions& options) {
  using enum Opcode;
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->kind() == OpKind::kLibrary)
        ExplainRoute(options, *op, "cuDNN: --dnn=cudnn asks for it");
      if (options.dnn != DnnRoute::kCudnn &&
          (op->Is(kBatchNormInference) || op->Is(kBatchNormTraining) || op->Is(kBatchNormGrad) ||
           op->Is(kReduceWindow) || op->Is(kSelectAndScatter)))
        ExplainRoute(options, *op, "generated: that is faster than cuDNN, and fuses");
    }
  }
}

}  // namespace

absl::Status Optimize(Module& module, const CompileOptions& options,
                      const ProductTimer& time_product) {
  if (options.dnn == DnnRoute::kCudnn && options.device.is_host()) {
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

  options.progress("simplifying");
  RETURN_IF_ERROR(pipeline.Dump("input"));
  RETURN_IF_ERROR(
      pipeline.Run({{"expand-named-ops",
                     [&](Module& m) { return ExpandNamedOps(m, options.dnn == DnnRoute::kCudnn); }},
                    dce,
                    {"inline", InlineCalls},
                    {"mask-products", RewriteMaskProducts},
                    {"logarithm-bases", RestoreLogarithmBases},
                    {"expand-bitcasts", ExpandResizingBitcasts},
                    dce}));
  RETURN_IF_ERROR(clean_up());
  // Generated batch norms and pools are the faster route even before they fuse; see
  // docs/performance.md.
  if (options.dnn == DnnRoute::kCudnn) {
    RETURN_IF_ERROR(pipeline.Run({{"cudnn-batch-norm", RewriteBatchNormsForCudnn},
                                  {"cudnn-pool", RewritePoolsForCudnn},
                                  dce}));
  }
  ExplainLayerRoutes(module, options);
  // One expansion may leave work for another: a scatter sorts, and a convolution becomes a dot.
  RETURN_IF_ERROR(pipeline.RunToFixedPoint({
      {"expand-maps", ExpandMaps},
      {"expand-scans", ExpandScans},
      {"expand-triangular-ops", ExpandTriangularOps},
      {"expand-random-bits", ExpandRandomBits},
      {"scan-long-windows", ScanLongWindows},
      {"expand-scatters", ExpandScatters},
      dce,
      {"expand-sorts", [&](Module& m) { return ExpandSorts(m, options.device); }},
      {"expand-depthwise", [&](Module& m) { return ExpandDepthwiseConvolutions(m, options); }},
      dce,
      {"cublas", [&](Module& m) { return RewriteDotsForCublas(m, options); }},
      {"cudnn-convolution", [&](Module& m) { return RewriteConvolutionsForCudnn(m, options); }},
      dce,
      {"expand-convolutions", ExpandConvolutions},
      {"expand-dots", ExpandDots},
      dce,
  }));
  RETURN_IF_ERROR(pipeline.Run({{"expand-batch-norm", ExpandBatchNorms}}));
  RETURN_IF_ERROR(clean_up());
  RETURN_IF_ERROR(pipeline.Run(
      {{"assign-layouts", AssignLayouts}, {"widen-convolutions", WidenNarrowConvolutions}, dce}));
  RETURN_IF_ERROR(clean_up());
  if (time_product) {
    options.progress("timing epilogues");
    RETURN_IF_ERROR(
        pipeline.Run({{"fuse-epilogues",
                       [&](Module& m) { return FuseEpilogues(m, options.device, time_product); }},
                      dce}));
  }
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
  return pipeline.Run({{"fuse", [&](Module& m) { return Fuse(m, options); }},
                       dce,
                       order,
                       {"bundle", BundleSmallKernels},
                       dce,
                       order,
                       {"rematerialize", RematerializeAcrossPeak},
                       dce});
}

}  // namespace fusor
