#include "compiler/backends/split_plan.h"

#include "compiler/backends/backends.h"
#include "compiler/backends/programs.h"
#include "runtime/device.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using proto::BufferSlice;

struct Part {
  FusionView view;
  std::shared_ptr<const Plan> plan;
};

class SplitPlan : public Plan {
 public:
  SplitPlan(Part product, Part rest) : product_(std::move(product)), rest_(std::move(rest)) {}

  std::string ToString() const override {
    return absl::StrCat(product_.plan->ToString(), ", then ", rest_.plan->ToString());
  }

  absl::StatusOr<proto::Executable> Compile(const FusionView& view, const std::string& name,
                                            const PlanContext& context) const override {
    ASSIGN_OR_RETURN(const proto::Executable first,
                     product_.plan->Compile(product_.view, name, context));
    ASSIGN_OR_RETURN(const proto::Executable second,
                     rest_.plan->Compile(rest_.view, name, context));
    proto::Executable program = EmptyProgram(view, name, context.options.device.arch);
    // The parts' scratch comes after the product.
    const Instruction* product = product_.view.outputs[0];
    const BufferSlice between = SliceAt(BufferSlice::ARENA, 0, product->shape.bytes());
    BufferSlice scratch = between;
    scratch.set_offset(RoundUp(between.size(), kBufferAlignment));
    program.set_arena_bytes(scratch.offset() + std::max(first.arena_bytes(), second.arena_bytes()));

    Slices inputs = ArgumentSlices(view, rest_.view.inputs);
    inputs[std::ranges::find(rest_.view.inputs, product) - rest_.view.inputs.begin()] = between;
    Thunks& thunks = *program.mutable_thunks();
    thunks = Subprogram(first, program)
                 .Call(ArgumentSlices(view, product_.view.inputs), {between}, scratch);
    thunks.MergeFrom(Subprogram(second, program).Call(inputs, ResultSlices(view), scratch));
    return program;
  }

 private:
  Part product_;
  Part rest_;
};

}  // namespace

std::vector<Candidate> OfferSplitPlans(const FusionView& view, const CompileOptions& options) {
  const Instruction* product = view.FindProduct();
  if (product == nullptr || view.outputs == Instructions{product}) return {};
  const FusionView first =
      FusionView::Of({product}, [&](const Instruction* op) { return view.IsInput(op); });
  const FusionView rest = FusionView::Of(
      view.outputs, [&](const Instruction* op) { return op == product || view.IsInput(op); });
  const absl::StatusOr<std::vector<Candidate>> kernels = CollectOffers(rest, options);
  if (!kernels.ok()) return {};
  std::vector<Candidate> plans = CollectOffers(first, options).value_or(std::vector<Candidate>());
  std::erase_if(plans, [](const Candidate& call) { return call.is_fallback; });
  for (Candidate& call : plans) {
    call.plan =
        std::make_shared<SplitPlan>(Part{first, call.plan}, Part{rest, kernels->front().plan});
    call.estimated_us += kernels->front().estimated_us;
  }
  return plans;
}

}  // namespace fusor
