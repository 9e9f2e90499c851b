#include "compiler/backends/generated/kernel_compiler.h"

#include "absl/strings/str_replace.h"
#include "compiler/backends/generated/codegen/loop_emitter.h"
#include "compiler/backends/generated/codegen/reduction_emitter.h"
#include "compiler/backends/generated/codegen/scatter_emitter.h"
#include "compiler/backends/generated/codegen/sort_emitter.h"
#include "compiler/backends/generated/target/target.h"
#include "support/status.h"

namespace fusor {

absl::StatusOr<CompiledKernel> CompileKernel(const Computation& fused, const KernelPlan& plan,
                                             const DeviceDescription& device, Stage stage) {
  const FusionView view = FusionView::Of(fused);
  // The fusion pass chose this name, so no text of the user's reaches PTX.
  const std::string name = absl::StrReplaceAll(fused.name(), {{".", "_"}});
  ASSIGN_OR_RETURN(
      EmittedKernel emitted,
      std::visit([&](const auto& chosen) { return EmitKernel(name, view, chosen); }, plan));
  if (emitted.launch.blocks() > INT32_MAX)
    return Unimplemented("the kernel needs more than 2^31 blocks");

  CompiledKernel compiled{.scratch_bytes = emitted.scratch_bytes,
                          .barrier_bytes = emitted.barrier_bytes};
  compiled.kernel.set_name(name);
  compiled.kernel.set_plan(ToString(plan));
  *compiled.kernel.mutable_launch() = emitted.launch;
  ASSIGN_OR_RETURN(*compiled.kernel.mutable_image(), Lower(emitted, name, device.arch, stage));
  return compiled;
}

}  // namespace fusor
