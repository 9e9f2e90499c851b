#include "compiler/backends/generated/codegen/reduction_emitter.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "compiler/backends/generated/codegen/column_folds.h"
#include "compiler/backends/generated/codegen/combiner.h"
#include "compiler/backends/generated/codegen/exchange.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// Where a step's kept values wait between passes.
enum class Home : uint8_t { kMemory, kShared, kRegisters };

struct StepRange {
  Home home;
  int64_t begin;
  int64_t end;
};

ThreadPlace PlaceThread(IndexEmitter& indices, const ReductionDomain& domain,
                        const ReductionPlan& plan) {
  const IndexExpr thread = indices.Bind(indices.builder().ThreadId(), {0, plan.threads() - 1});
  const IndexExpr block = indices.Bind(indices.builder().BlockId(), {0, plan.Blocks(domain) - 1});
  return {.thread = thread,
          .group_thread =
              plan.groups_adjacent ? thread % plan.group_threads : thread / plan.position_threads,
          .position_thread =
              plan.groups_adjacent ? thread / plan.group_threads : thread % plan.position_threads,
          .split = block % plan.splits,
          .team = block / plan.splits};
}

class ReductionEmitter {
 public:
  ReductionEmitter(const FusionView& view, const ReductionDomain& domain, const ReductionPlan& plan,
                   KernelBuilder& builder)
      : domain_(domain),
        plan_(plan),
        b_(builder),
        indices_(builder, plan.lanes),
        elements_(indices_, view),
        place_(PlaceThread(indices_, domain, plan)),
        shared_(builder.SharedMemory()),
        scratch_(ExtraArgument(view, 0)),
        barriers_(ExtraArgument(view, 1)),
        exchange_(indices_, domain, plan, place_, shared_, scratch_, barriers_),
        columns_(elements_, domain, plan, place_),
        step_stride_(int64_t{plan.splits} * plan.position_threads * plan.position_lanes(domain)) {
    const int64_t steps = plan.Steps(domain);
    const int64_t first_in_registers = steps - plan.register_steps;
    in_memory_ = {Home::kMemory, 0, first_in_registers - plan.shared_steps};
    in_shared_ = {Home::kShared, in_memory_.end, first_in_registers};
    in_registers_ = {Home::kRegisters, first_in_registers, steps};
    for (const Instruction* value : domain.kept()) {
      const int64_t vectors = plan.shared_steps * domain.position_elements() * plan.threads();
      shared_homes_.push_back(shared_.Allocate(b_, value->type(), vectors * plan.lanes));
    }
  }

  void Emit() {
    const int64_t teams = plan_.Blocks(domain_) / plan_.splits;
    columns_.state = indices_.For(plan_.waves, Values(columns_.state),
                                  [&](const IndexExpr& wave, Values carried) {
                                    columns_.state = std::move(carried);
                                    EmitTile(wave * teams + place_.team);
                                    return columns_.state;
                                  });
    columns_.Finish(shared_, scratch_, barriers_);
  }

  int64_t shared_bytes() const { return shared_.bytes(); }
  int64_t scratch_bytes() const { return scratch_.bytes(); }

 private:
  Pointer ExtraArgument(const FusionView& view, int number) const {
    if (!plan_.IsCooperative(domain_)) return {};
    return b_.Argument(static_cast<int>(view.inputs.size() + view.outputs.size()) + number);
  }

  void EmitTile(const IndexExpr& tile) {
    const int lanes = plan_.group_lanes(domain_);
    group_ = indices_.Name(tile * plan_.group_threads + place_.group_thread) * lanes +
             VariablePool::Lane(lanes);
    if (domain_.preloads()) Preload();
    const auto& passes = domain_.passes();
    for (size_t i = 0; i < passes.size(); ++i) {
      const Accumulators folds(passes[i].folds, elements_, [&](const Instruction& array) {
        return std::vector{domain_.IndicesAt(array, group_, 0)[0],
                           domain_.IndicesAt(array, group_, domain_.positions() * 618 / 1000)[0]};
      });
      const Values state = EmitPass(passes[i], folds);
      if (passes[i].folds.empty()) break;
      folds.Finish(exchange_.MergeAll(folds, state, tile));
      if (i + 1 < passes.size() && !passes[i + 1].folds.empty()) continue;
      if (plan_.scope == Scope::kCluster) b_.ClusterArrive();
      EmitGroupOutputs();
    }
    // A block's shared memory must outlive the others' reads of it.
    if (plan_.scope == Scope::kCluster) b_.ClusterWait();
  }

  void EmitGroupOutputs() {
    Guard guard;
    guard.RequireBelow(group_, domain_.groups());
    guard.RequireBelow(place_.position_thread, 1);
    guard.RequireBelow(place_.split, 1);
    for (const Instruction* output : domain_.group_outputs()) {
      elements_.Output(output, Delinearize(group_, output->dims()), guard);
    }
    elements_.FlushStores();
  }

  Values EmitPass(const ReductionPass& pass, const Accumulators& folds) {
    const bool is_first = &pass == &domain_.passes().front();
    const bool is_last = &pass == &domain_.passes().back();
    const IndexExpr first_position = NewFirstPosition();

    // Later passes free the registers first, then go back over memory while L2 has its end.
    Values state = folds.Empty(plan_.lanes);
    for (const StepRange& range : is_first ? std::array{in_memory_, in_shared_, in_registers_}
                                           : std::array{in_registers_, in_memory_, in_shared_}) {
      const bool is_read_again = range.home == Home::kMemory && !is_last;
      elements_.SetLoadPolicy(is_read_again ? CachePolicy::kNormal : StreamingPolicy(),
                              domain_.groups());
      state =
          ForSteps(range, /*backwards=*/!is_first && range.home == Home::kMemory, state,
                   [&](const IndexExpr& step, const Values& before) {
                     const IndexExpr position = first_position + step * step_stride_;
                     if (range.home != Home::kMemory)
                       MoveKept(/*save=*/is_first && !domain_.preloads(), range, step, position);
                     columns_.Add(pass, step.constant(), group_, position);
                     return EmitStep(pass, folds, position, before);
                   });
    }
    return state;
  }

  // An opaque position makes each pass's elements new ones. Otherwise whatever an earlier pass
  // computed for them would stay in registers, and not just what the plan keeps.
  IndexExpr NewFirstPosition() {
    const IndexExpr start = place_.split * plan_.position_threads + place_.position_thread;
    const int lanes = plan_.position_lanes(domain_);
    return indices_.Bind(b_.Opaque(indices_.Emit(start)), start.range()) * lanes +
           VariablePool::Lane(lanes);
  }

  void Preload() {
    // Until the wait for the stream, L1 may hold what an older kernel read there.
    elements_.SetLoadPolicy(CachePolicy::kCoherent, 0);
    const IndexExpr first_position = NewFirstPosition();
    for (const StepRange& range : {in_shared_, in_registers_}) {
      ForSteps(range, /*backwards=*/false, {}, [&](const IndexExpr& step, const Values& none) {
        MoveKept(/*save=*/true, range, step, first_position + step * step_stride_);
        return none;
      });
    }
    elements_.SetLoadPolicy(CachePolicy::kNormal, 0);
    if (!plan_.IsCooperative(domain_)) b_.EndEarlyLoads();
  }

  // Makes room in L2 for what will be read again.
  CachePolicy StreamingPolicy() const {
    const bool rereads = domain_.passes().size() > 1 && in_memory_.end > 0;
    return rereads ? CachePolicy::kStreaming : CachePolicy::kNormal;
  }

  Values EmitStep(const ReductionPass& pass, const Accumulators& folds, const IndexExpr& position,
                  const Values& state) {
    Guard exists;
    exists.RequireBelow(position, domain_.positions());
    Guard stored = exists;
    stored.RequireBelow(group_, domain_.groups());
    for (const Instruction* output : pass.outputs) {
      for (const Index& index : domain_.IndicesAt(*output, group_, position))
        elements_.Output(output, index, stored);
    }
    const Values added = folds.Add(state, [&](const Instruction& array) {
      return domain_.IndicesAt(array, group_, position);
    });
    return SelectAll(b_, indices_.Emit(exists), added, state);
  }

  // Goes through the steps in batches: a loop of whole ones, and the rest unrolled. The ragged last
  // step is never in the loop, which therefore needs no guards.
  Values ForSteps(const StepRange& range, bool backwards, Values state,
                  absl::FunctionRef<Values(const IndexExpr&, const Values&)> body) {
    const auto batch = [&](const IndexExpr& first, int64_t count, Values carried) {
      for (int64_t i = 0; i < count; ++i) carried = body(first + i, carried);
      elements_.FlushStores(StreamingPolicy());
      return carried;
    };
    const int64_t whole_steps =
        std::min(range.end, domain_.positions() / step_stride_) - range.begin;
    const int64_t batches =
        range.home == Home::kRegisters ? 0 : std::max<int64_t>(whole_steps, 0) / plan_.unroll;
    const auto rest = [&] {
      for (int64_t first = range.begin + batches * plan_.unroll; first < range.end;
           first += plan_.unroll) {
        state = batch(first, std::min<int64_t>(plan_.unroll, range.end - first), state);
      }
    };
    if (backwards) rest();
    state = indices_.For(batches, state, [&](const IndexExpr& i, const Values& carried) {
      return batch((backwards ? batches - 1 - i : i) * plan_.unroll + range.begin, plan_.unroll,
                   carried);
    });
    if (!backwards) rest();
    return state;
  }

  // Saves a step's kept values, or brings them back. A thread reads only what it wrote itself.
  void MoveKept(bool save, const StepRange& range, const IndexExpr& step,
                const IndexExpr& position) {
    for (size_t k = 0; k < domain_.kept().size(); ++k) {
      const Instruction* op = domain_.kept()[k];
      IndexExpr slot = (step - range.begin) * domain_.position_elements();
      for (const Index& index : domain_.IndicesAt(*op, group_, position)) {
        Value value{};
        if (save) value = b_.Splat(elements_.Evaluate(op, index), plan_.lanes);
        if (range.home == Home::kRegisters) {
          Value& home = register_homes_[{k, slot.constant()}];
          if (save) home = value;
          // Opaque, or the wider form that the first pass computed with would be kept instead.
          if (!save) value = b_.Opaque(home);
        } else {
          const Pointer home = indices_.Address(
              shared_homes_[k], op->type(), (slot * plan_.threads() + place_.thread) * plan_.lanes);
          if (save) b_.StoreShared(home, value);
          if (!save) value = b_.LoadShared(home, op->type(), plan_.lanes);
        }
        if (!save) elements_.Provide(op, index, value);
        slot = slot + 1;
      }
    }
  }

  const ReductionDomain& domain_;
  const ReductionPlan& plan_;
  KernelBuilder& b_;
  IndexEmitter indices_;
  ElementalEmitter elements_;
  ThreadPlace place_;
  BumpAllocator shared_;
  BumpAllocator scratch_;
  Pointer barriers_;
  Exchange exchange_;
  ColumnFolds columns_;
  int64_t step_stride_;
  StepRange in_memory_;
  StepRange in_shared_;
  StepRange in_registers_;
  std::vector<Pointer> shared_homes_;
  absl::flat_hash_map<std::pair<size_t, int64_t>, Value> register_homes_;
  IndexExpr group_;
};

}  // namespace

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const ReductionPlan& plan) {
  ASSIGN_OR_RETURN(const ReductionDomain by_element, ReductionDomain::Of(view));
  const ReductionDomain domain = by_element.InPatches(plan.patch);
  const bool cooperative = plan.IsCooperative(domain);
  EmittedKernel kernel{std::make_unique<KernelBuilder>(
      name, view.inputs.size() + view.outputs.size() + (cooperative ? 2 : 0))};
  ReductionEmitter emitter(view, domain, plan, *kernel.builder);
  emitter.Emit();

  kernel.launch.set_blocks(plan.Blocks(domain));
  kernel.launch.set_threads(plan.threads());
  kernel.launch.set_shared_bytes(static_cast<int>(emitter.shared_bytes()));
  kernel.launch.set_cluster(plan.scope == Scope::kCluster ? plan.splits : 0);
  kernel.launch.set_cooperative(cooperative);
  kernel.launch.set_synchronizes(cooperative || plan.position_threads * plan.splits > 1);
  if (domain.preloads()) {
    const auto is_input = [&](const Instruction* op) { return view.IsInput(op); };
    for (const Instruction* input : FusionView::Of(domain.kept(), is_input).inputs)
      kernel.launch.add_early_inputs(
          static_cast<int>(absl::c_find(view.inputs, input) - view.inputs.begin()));
  }
  kernel.resident_blocks = plan.blocks_per_multiprocessor;
  kernel.scratch_bytes = emitter.scratch_bytes();
  const int64_t teams = plan.scope == Scope::kGrid ? plan.Blocks(domain) / plan.splits : 1;
  kernel.barrier_bytes = cooperative ? teams * Exchange::kBarrierStride : 0;
  return kernel;
}

}  // namespace fusor
