#include "compiler/backends/generated/codegen/bundle_emitter.h"

#include "compiler/backends/generated/codegen/loop_emitter.h"
#include "compiler/backends/generated/codegen/scatter_emitter.h"
#include "support/status.h"

namespace fusor {

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const BundlePlan& plan) {
  const int arguments = ArgumentsOfPart(view, plan.parts.size() - 1).back() + 1;
  EmittedKernel kernel{std::make_unique<KernelBuilder>(name, arguments)};
  for (size_t i = 0; i < plan.parts.size(); ++i) {
    const FusionView part = FusionView::Of(*view.outputs[i]->callees[0]);
    RETURN_IF_ERROR(std::visit(
        [&](const auto& own) { return EmitPart(part, own, ArgumentsOfPart(view, i), kernel); },
        plan.parts[i]));
  }
  return kernel;
}

}  // namespace fusor
