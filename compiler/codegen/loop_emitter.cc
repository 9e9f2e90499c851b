#include "compiler/codegen/loop_emitter.h"

#include "compiler/codegen/elemental_emitter.h"
#include "support/status.h"

namespace fusor {

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const LoopPlan& plan) {
  ASSIGN_OR_RETURN(const LoopDomain domain, LoopDomain::Of(view));
  EmittedKernel kernel{
      std::make_unique<KernelBuilder>(name, view.inputs.size() + view.outputs.size())};
  kernel.launch.set_blocks(plan.Blocks(domain));
  kernel.launch.set_threads(plan.threads);

  KernelBuilder& b = *kernel.builder;
  IndexEmitter indices(b, plan.lanes);
  ElementalEmitter elements(indices, view);
  const IndexExpr thread = indices.Bind(b.ThreadId(), {0, plan.threads - 1});
  const IndexExpr block = indices.Bind(b.BlockId(), {0, plan.Blocks(domain) - 1});
  const int64_t last = plan.TileNumbers(domain) - 1;

  for (int turn = 0; turn < plan.repeat; ++turn) {
    const IndexExpr number = (block * plan.repeat + turn) * plan.threads + thread;
    Guard has_tile;
    has_tile.RequireNonNegative(last - number);
    if (has_tile.never()) break;
    // A spare thread computes the last tile again and stores nothing, so loads need no guard.
    Value clamped = indices.Emit(number);
    if (!has_tile.always())
      clamped = b.Binary(Opcode::kMinimum, clamped, b.Integer(clamped.type, last));
    Index coordinates = plan.Coordinates(domain, indices.Bind(clamped, {0, last}));
    for (IndexExpr& coordinate : coordinates) coordinate = indices.Name(coordinate);

    for (size_t i = 0; i < view.outputs.size(); ++i) {
      for (auto& [index, guard] :
           plan.Elements(domain.outputs[i], view.outputs[i]->shape, coordinates)) {
        guard.Require(has_tile);
        elements.Output(view.outputs[i], index, guard);
      }
    }
  }
  elements.FlushStores();
  return kernel;
}

}  // namespace fusor
