#include "compiler/backends/generated/codegen/loop_emitter.h"

#include <numeric>

#include "compiler/backends/generated/codegen/bump_allocator.h"
#include "compiler/backends/generated/codegen/elemental_emitter.h"
#include "support/status.h"

namespace fusor {
namespace {

class LoopEmitter {
 public:
  LoopEmitter(const FusionView& view, const LoopDomain& domain, const LoopPlan& plan,
              KernelBuilder& builder, Value block, absl::Span<const int> arguments = {})
      : view_(view),
        domain_(domain),
        plan_(plan),
        b_(builder),
        indices_(builder, plan.lanes),
        elements_(indices_, view, arguments),
        thread_(indices_.Bind(builder.ThreadId(), {0, plan.threads - 1})),
        block_(indices_.Bind(block, {0, plan.Blocks(domain) - 1})) {}

  // Adds its blocks to the launch.
  void Emit(proto::LaunchShape& launch) {
    launch.set_blocks(launch.blocks() + plan_.Blocks(domain_));
    launch.set_threads(plan_.threads);
    if (!plan_.stages_stores) return EmitDirect();
    launch.set_synchronizes(true);
    launch.set_shared_bytes(std::max(launch.shared_bytes(), static_cast<int>(EmitStaged())));
  }

 private:
  void EmitDirect() {
    for (int turn = 0; turn < plan_.repeat; ++turn) {
      const auto [coordinates, has_tile] = TileAt(turn);
      for (size_t i = 0; i < view_.outputs.size(); ++i) {
        for (auto& [index, guard] :
             plan_.Elements(domain_.outputs[i], view_.outputs[i]->shape, coordinates)) {
          guard.Require(has_tile);
          elements_.Output(view_.outputs[i], index, guard);
        }
      }
    }
    elements_.FlushStores();
  }

  // The block's tiles are one run of each output. Returns the shared memory that they take.
  int64_t EmitStaged() {
    const int64_t block_elements = Product(plan_.tile) * plan_.threads * plan_.repeat;
    BumpAllocator shared(b_.SharedMemory());
    std::vector<Pointer> stages;
    for (const Instruction* output : view_.outputs)
      stages.push_back(shared.Allocate(b_, output->type(), block_elements));
    for (int turn = 0; turn < plan_.repeat; ++turn) {
      const Index coordinates = TileAt(turn).first;
      for (size_t i = 0; i < stages.size(); ++i)
        Stage(i, coordinates, stages[i], thread_ + int64_t{turn} * plan_.threads);
    }
    b_.BlockBarrier();
    for (size_t i = 0; i < stages.size(); ++i)
      Unstage(*view_.outputs[i], stages[i], block_elements);
    return shared.bytes();
  }

  // A spare thread computes the last tile again and stores nothing, so loads need no guard.
  std::pair<Index, Guard> TileAt(int turn) {
    const int64_t last = plan_.TileNumbers(domain_) - 1;
    const IndexExpr number = (block_ * plan_.repeat + turn) * plan_.threads + thread_;
    Guard has_tile;
    has_tile.RequireNonNegative(last - number);
    Value clamped = indices_.Emit(number);
    if (!has_tile.always())
      clamped = b_.Binary(Opcode::kMinimum, clamped, b_.Integer(clamped.type, last));
    Index coordinates = plan_.Coordinates(domain_, indices_.Bind(clamped, {0, last}));
    for (IndexExpr& coordinate : coordinates) coordinate = indices_.Name(coordinate);
    return {coordinates, has_tile};
  }

  int StagedChunk(Type type) const {
    return static_cast<int>(
        std::gcd<int64_t>(Product(plan_.tile), kMaxChunkBytes / ByteWidth(type)));
  }

  void Stage(size_t number, const Index& coordinates, Pointer stage, const IndexExpr& slot) {
    const Instruction* output = view_.outputs[number];
    Values run;
    for (const LoopPlan::Element& element :
         plan_.Elements(domain_.outputs[number], output->shape, coordinates)) {
      run.push_back(b_.Splat(elements_.Evaluate(output, element.index), plan_.lanes));
    }
    const Value tile = b_.Concatenate(run);
    const int chunk = StagedChunk(tile.type);
    for (int first = 0; first < tile.lanes; first += chunk) {
      b_.StoreShared(indices_.Address(stage, tile.type, slot * tile.lanes + first),
                     b_.Lanes(tile, first, chunk));
    }
  }

  void Unstage(const Instruction& output, Pointer stage, int64_t block_elements) {
    const int chunk = StagedChunk(output.type());
    for (int64_t first = 0; first < block_elements; first += int64_t{plan_.threads} * chunk) {
      const IndexExpr within = thread_ * chunk + first;
      const Value values =
          b_.LoadShared(indices_.Address(stage, output.type(), within), output.type(), chunk);
      elements_.StoreRun(&output, block_ * block_elements + within, values);
    }
  }

  const FusionView& view_;
  const LoopDomain& domain_;
  const LoopPlan& plan_;
  KernelBuilder& b_;
  IndexEmitter indices_;
  ElementalEmitter elements_;
  IndexExpr thread_;
  IndexExpr block_;
};

}  // namespace

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const LoopPlan& plan) {
  ASSIGN_OR_RETURN(const LoopDomain domain, LoopDomain::Of(view));
  EmittedKernel kernel{
      std::make_unique<KernelBuilder>(name, view.inputs.size() + view.outputs.size())};
  LoopEmitter(view, domain, plan, *kernel.builder, kernel.builder->BlockId()).Emit(kernel.launch);
  return kernel;
}

absl::Status EmitPart(const FusionView& view, const LoopPlan& plan, absl::Span<const int> arguments,
                      EmittedKernel& bundle) {
  ASSIGN_OR_RETURN(const LoopDomain domain, LoopDomain::Of(view));
  bundle.InNextBlocks(plan.Blocks(domain), [&](Value block) {
    LoopEmitter(view, domain, plan, *bundle.builder, block, arguments).Emit(bundle.launch);
  });
  return absl::OkStatus();
}

}  // namespace fusor
