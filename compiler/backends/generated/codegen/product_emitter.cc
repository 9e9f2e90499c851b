#include "compiler/backends/generated/codegen/product_emitter.h"

#include "compiler/backends/generated/codegen/exchange.h"
#include "compiler/backends/generated/codegen/operand_pipeline.h"
#include "compiler/backends/generated/codegen/product_epilogue.h"
#include "compiler/backends/generated/codegen/tensor_cores.h"
#include "support/status.h"

namespace fusor {
namespace {

class ProductEmitter {
 public:
  ProductEmitter(const ProductKernel& kernel, BumpAllocator& scratch, int first_map,
                 proto::LaunchShape& launch)
      : k_(kernel),
        b_(kernel.b),
        steps_(kernel.plan.Steps(kernel.domain)),
        operands_(kernel, first_map, launch),
        folds_(kernel, scratch),
        epilogue_(kernel, folds_, scratch) {}

  void EmitTiles() {
    b_.Loop(k_.plan.stages - 1, {}, [&](Value count, const Values&) {
      operands_.Fetch(count);
      return Values{};
    });
    // The folds' state comes first. The count is that of the block's steps so far.
    Values carried = Joined(folds_.Empty(), {k_.Int(0), b_.BlockId(), b_.Integer(Type::kPred, 1)});
    carried = b_.While(carried, [&](Values state) {
      const Value count = state.end()[-3];
      const Value tile = state.end()[-2];
      state.resize(state.size() - 3);
      const Pointer last_stage = k_.StageAt(k_.StageOf(b_.Add(count, k_.Int(steps_ - 1))));
      state = epilogue_.FinishTile(Multiply(count, tile), tile, last_stage, std::move(state));
      const Value next = b_.Add(tile, k_.Int(k_.plan.blocks));
      return Joined(state, {b_.Add(count, k_.Int(steps_)), next,
                            b_.Compare(Direction::kLt, next, k_.Int(k_.plan.Tiles(k_.domain)))});
    });
    folds_.WriteColumns({carried.begin(), carried.end() - 3});
  }

  void EmitMerge(Pointer barrier) {
    Stretch stretch(k_, 1);
    WaitForTeam(stretch.indices, barrier, stretch.thread,
                stretch.indices.Bind(b_.BlockId(), {0, k_.plan.blocks - 1}), k_.plan.blocks);
    return k_.plan.splits > 1 ? epilogue_.AddUpSplits() : folds_.Finish();
  }

 private:
  // Each step refills the stage of the step before it, as soon as every warp has left that.
  Values Multiply(Value first_count, Value tile) {
    const Values zeros(k_.plan.accumulators(), b_.Number(Type::kF32, 0));
    const Values totals = b_.Loop(steps_, zeros, [&](Value step, Values sums) {
      const Value count = b_.Add(first_count, step);
      const Value ahead = b_.Add(count, k_.Int(k_.plan.stages - 1));
      const Pointer stage = k_.StageAt(k_.StageOf(count));
      if (k_.plan.UsesTensorMap(k_.domain, 0) && k_.plan.UsesTensorMap(k_.domain, 1)) {
        operands_.ReceiveBoxes(count);
        sums = WaitForWarpgroupProducts(k_, StartWarpgroupProducts(k_, stage, std::move(sums)), 1);
        b_.BlockBarrier();
        operands_.Fetch(ahead);
        return sums;
      }
      // The prologue runs while the last step's products do.
      operands_.ReceiveChunks(count, tile, step);
      if (k_.plan.by_warpgroup) sums = WaitForWarpgroupProducts(k_, sums, 0);
      b_.BlockBarrier();
      if (!k_.plan.by_warpgroup) {
        operands_.Fetch(ahead);
        return MultiplyByWarps(k_, stage, std::move(sums));
      }
      operands_.ReceiveBoxes(count);
      sums = StartWarpgroupProducts(k_, stage, std::move(sums));
      operands_.Fetch(ahead);
      return sums;
    });
    return k_.plan.by_warpgroup ? WaitForWarpgroupProducts(k_, totals, 0) : totals;
  }

  const ProductKernel& k_;
  KernelBuilder& b_;
  int64_t steps_;
  OperandPipeline operands_;
  ProductFolds folds_;
  ProductEpilogue epilogue_;
};

}  // namespace

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const ProductPlan& plan) {
  ASSIGN_OR_RETURN(const ProductDomain domain, ProductDomain::Of(view));
  const bool merges = plan.splits > 1 || !domain.folds().empty();
  const auto arrays = static_cast<int>(view.inputs.size() + view.outputs.size());
  const int pointers = arrays + (merges ? 2 : 0);
  const int maps =
      (plan.UsesTensorMap(domain, 0) ? 1 : 0) + (plan.UsesTensorMap(domain, 1) ? 1 : 0);
  EmittedKernel emitted{std::make_unique<KernelBuilder>(name, pointers + maps)};
  emitted.launch.set_blocks(plan.blocks);
  emitted.launch.set_threads(plan.threads());
  emitted.launch.set_shared_bytes(plan.SharedBytes(domain));
  emitted.launch.set_synchronizes(true);
  emitted.launch.set_cooperative(merges);
  emitted.resident_blocks = plan.blocks_per_multiprocessor;
  emitted.uses_warpgroups = plan.by_warpgroup;

  KernelBuilder& b = *emitted.builder;
  const ProductKernel kernel{view, domain, plan, b, b.SharedMemory()};
  BumpAllocator scratch(merges ? b.Argument(arrays) : Pointer());
  ProductEmitter emitter(kernel, scratch, pointers, emitted.launch);
  emitter.EmitTiles();
  if (!merges) return emitted;
  emitter.EmitMerge(b.Argument(arrays + 1));
  emitted.scratch_bytes = scratch.bytes();
  emitted.barrier_bytes = Exchange::kBarrierStride;
  return emitted;
}

}  // namespace fusor
