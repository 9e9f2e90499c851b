#include "compiler/optimize.h"

#include "compiler/fusion/fusion.h"
#include "compiler/passes/batch_norm_expander.h"
#include "compiler/passes/constant_folding.h"
#include "compiler/passes/cse.h"
#include "compiler/passes/cudnn_batch_norm_rewriter.h"
#include "compiler/passes/dce.h"
#include "compiler/passes/decompose.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/one_pass_variance.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/simplify.h"
#include "support/status.h"

namespace fusor {

absl::Status Optimize(Module& module, const CompileOptions& options) {
  if (options.dnn == DnnRoute::kCudnn && options.device.is_host()) {
    return InvalidArgument(
        "cuDNN needs a GPU; on the host device use --dnn=auto or --dnn=generated");
  }
  Pipeline pipeline(module, options.dump_directory);
  const Pass dce = {"dce", RemoveDeadCode};
  const auto clean_up = [&] {
    return pipeline.RunToFixedPoint({{"simplify", Simplify},
                                     {"fold-constants", FoldConstants},
                                     {"cse", MergeCommonSubexpressions},
                                     dce});
  };

  RETURN_IF_ERROR(pipeline.Dump("input"));
  RETURN_IF_ERROR(pipeline.Run({dce, {"inline", InlineCalls}, dce}));
  RETURN_IF_ERROR(clean_up());
  // Generated batch norm is the faster route even before it fuses; see docs/performance.md.
  if (options.dnn == DnnRoute::kCudnn)
    RETURN_IF_ERROR(pipeline.Run({{"cudnn-batch-norm", RewriteBatchNormsForCudnn}, dce}));
  RETURN_IF_ERROR(pipeline.Run({{"expand-batch-norm", ExpandBatchNorms}}));
  RETURN_IF_ERROR(clean_up());
  RETURN_IF_ERROR(pipeline.Run(
      {{"one-pass-variance", MakeVarianceOnePass}, {"decompose", DecomposeForFusion}}));
  RETURN_IF_ERROR(clean_up());
  return pipeline.Run({{"fuse", [&](Module& m) { return Fuse(m, options.device); }}, dce});
}

}  // namespace fusor
