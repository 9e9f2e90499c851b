#include "compiler/compiler.h"

#include "compiler/optimize.h"
#include "compiler/thunk_emitter.h"
#include "ir/text/printer.h"
#include "support/parallel.h"
#include "support/status.h"

namespace fusor {
namespace {

Instructions FusionsOf(const Module& module) {
  Instructions fusions;
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(Opcode::kFusion)) fusions.push_back(op);
    }
  }
  return fusions;
}

}  // namespace

absl::StatusOr<proto::Executable> Compile(Module& module, const CompileOptions& options,
                                          const PlanChooser& choose, Stage stage) {
  RETURN_IF_ERROR(Optimize(module, options));

  // Identical fusions share one kernel.
  absl::flat_hash_map<std::string, int> kernel_with_text;
  InstructionMap<int> kernel_of;
  std::vector<std::pair<const Instruction*, KernelPlan>> planned;
  for (const Instruction* op : FusionsOf(module)) {
    const auto [entry, is_new] =
        kernel_with_text.try_emplace(ToCanonicalString(*op->callees[0]), planned.size());
    kernel_of[op] = entry->second;
    if (!is_new) continue;
    const FusionView view = FusionView::Of(*op->callees[0]);
    ASSIGN_OR_RETURN(const std::vector<Candidate> candidates,
                     At("instruction " + view.outputs[0]->name, PlanKernel(view, options.device)));
    ASSIGN_OR_RETURN(KernelPlan plan, choose ? choose(*op, candidates) : candidates[0].plan);
    planned.emplace_back(op, std::move(plan));
  }

  std::vector<absl::StatusOr<CompiledKernel>> compiled(planned.size());
  ParallelFor(std::ssize(planned), [&](int64_t i) {
    const auto& [fusion, plan] = planned[i];
    compiled[i] = At(fusion->name, CompileKernel(*fusion->callees[0], plan, options.device, stage));
  });
  std::vector<CompiledKernel> kernels;
  for (absl::StatusOr<CompiledKernel>& kernel : compiled) {
    ASSIGN_OR_RETURN(kernels.emplace_back(), std::move(kernel));
  }
  proto::Executable executable =
      EmitThunks(module.entry(), kernels, kernel_of, options.device.arch);
  executable.set_name(module.name());
  executable.mutable_notes()->Assign(module.notes().begin(), module.notes().end());
  return executable;
}

}  // namespace fusor
