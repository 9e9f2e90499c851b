#include "compiler/backends/generated/codegen/scatter_emitter.h"

#include "compiler/backends/generated/codegen/combiner.h"
#include "compiler/backends/generated/codegen/elemental_emitter.h"
#include "compiler/index/access.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

class ScatterEmitter {
 public:
  ScatterEmitter(const FusionView& view, const ScatterPlan& plan, KernelBuilder& builder,
                 absl::Span<const int> arguments = {})
      : op_(*view.outputs[0]),
        runs_(op_.get<ScatterRuns>()),
        arrays_(op_.operands.size() / 2),
        dims_(op_.operands.back()->dims()),
        blocks_(plan.Blocks(op_)),
        b_(builder),
        indices_(builder, plan.lanes),
        elements_(indices_, view, arguments),
        combine_(builder, *op_.callees[0]) {}

  // Adds its blocks to the launch.
  void Emit(Value block, proto::LaunchShape& launch) {
    launch.set_blocks(launch.blocks() + blocks_);
    launch.set_threads(ScatterPlan::kThreads);
    Dims vectors = dims_;
    vectors.back() /= indices_.lanes();
    const IndexExpr number = indices_.Bind(block, {0, blocks_ - 1}) * ScatterPlan::kThreads;
    const IndexExpr thread = number + indices_.Bind(b_.ThreadId(), {0, ScatterPlan::kThreads - 1});
    b_.If(indices_.Emit(InBounds({thread}, {Product(vectors)})), [&] {
      Index update =
          Delinearize(indices_.Bind(indices_.Emit(thread), {0, Product(vectors) - 1}), vectors);
      for (IndexExpr& coordinate : update) coordinate = indices_.Name(coordinate);
      update.back() = update.back() * indices_.lanes() + VariablePool::Lane(indices_.lanes());
      key_ = elements_.Evaluate(op_.operand(arrays_), {update[0]});
      Value leads = b_.Compare(Direction::kGe, key_, b_.Integer(key_.type, 0));
      if (!runs_.unique)
        leads = b_.Select(HasKey(update[0] - 1), b_.Integer(Type::kPred, 0), leads);
      b_.If(leads, [&] { ApplyRun(update); });
    });
  }

 private:
  Value HasKey(const IndexExpr& row) {
    const Value matches =
        b_.Compare(Direction::kEq, elements_.Evaluate(op_.operand(arrays_), {row}), key_);
    return b_.Select(indices_.Emit(InBounds({row}, {dims_[0]})), matches,
                     b_.Integer(Type::kPred, 0));
  }

  Values Apply(const Values& state, const Index& update) {
    Values updates;
    for (size_t i = 0; i < arrays_; ++i)
      updates.push_back(elements_.Evaluate(op_.operand(arrays_ + 1 + i), update));
    return combine_(state, updates);
  }

  // Applies the rows from that of `update` on, as long as they have its key.
  Values ApplyAll(Values state, Index update) {
    const int rows = RowsInFlight(op_);
    state.push_back(b_.Convert(indices_.Emit(update[0]),
                               dims_[0] < INT32_MAX - rows ? Type::kS32 : Type::kS64));
    state.push_back(b_.Integer(Type::kPred, 1));
    return b_.While(state, [&](Values totals) {
      const Value row = totals[arrays_];
      totals.resize(arrays_);
      update[0] = indices_.Bind(row, {0, dims_[0] - 1});
      for (int i = 0; i < rows; ++i, update[0] = update[0] + 1) {
        const Value belongs = HasKey(update[0]);
        totals = SelectAll(b_, belongs, Apply(totals, update), totals);
      }
      totals.push_back(b_.Add(row, b_.Integer(row.type, rows)));
      totals.push_back(HasKey(update[0]));
      return totals;
    });
  }

  void ApplyRun(const Index& update) {
    IndexExpr within;
    for (size_t d = 1; d < update.size(); ++d)
      within = within + update[d] * runs_.window_strides[d - 1];
    const int64_t last_key = (op_.shape.count() - 1 - within.range().max) / runs_.key_stride;
    const Index place = {indices_.Bind(key_, {0, last_key}) * runs_.key_stride + within};

    Values state;
    for (size_t i = 0; i < arrays_; ++i) {
      const Value before = elements_.Evaluate(op_.operand(i), place);
      state.push_back(b_.Convert(before, combine_.StateType(before.type)));
    }
    state = runs_.unique ? Apply(state, update) : ApplyAll(state, update);
    elements_.Provide(&op_, place, b_.Convert(state[op_.component.value_or(0)], op_.type()));
    elements_.Output(&op_, place, {});
    elements_.FlushStores();
  }

  const Instruction& op_;
  const ScatterRuns& runs_;
  size_t arrays_;
  const Dims& dims_;
  int64_t blocks_;
  KernelBuilder& b_;
  IndexEmitter indices_;
  ElementalEmitter elements_;
  Combiner combine_;
  Value key_{};
};

}  // namespace

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const ScatterPlan& plan) {
  EmittedKernel kernel{std::make_unique<KernelBuilder>(name, view.inputs.size() + 1)};
  ScatterEmitter(view, plan, *kernel.builder).Emit(kernel.builder->BlockId(), kernel.launch);
  return kernel;
}

absl::Status EmitPart(const FusionView& view, const ScatterPlan& plan,
                      absl::Span<const int> arguments, EmittedKernel& bundle) {
  bundle.InNextBlocks(plan.Blocks(*view.outputs[0]), [&](Value block) {
    ScatterEmitter(view, plan, *bundle.builder, arguments).Emit(block, bundle.launch);
  });
  return absl::OkStatus();
}

}  // namespace fusor
