#include "compiler/backends/split_plan.h"

#include "compiler/backends/backends.h"
#include "compiler/backends/epilogue.h"
#include "compiler/backends/programs.h"
#include "runtime/device.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using proto::BufferSlice;

// A view in two parts. The second reads some of what the first stores.
struct Cut {
  // The first part computes `seeds`, and any outputs and reductions on the way to them.
  static Cut After(const FusionView& view, const Instructions& seeds) {
    const auto is_input = [&](const Instruction* op) { return view.IsInput(op); };
    const auto is_output = [&](const Instruction* op) {
      return absl::c_linear_search(view.outputs, op);
    };
    Instructions stored = FusionView::Of(seeds, is_input).body;
    std::erase_if(stored, [&](const Instruction* op) {
      return !is_output(op) && op->kind() != OpKind::kReduction &&
             !absl::c_linear_search(seeds, op);
    });
    const auto is_stored = [&](const Instruction* op) { return absl::c_linear_search(stored, op); };
    Instructions left = view.outputs;
    std::erase_if(left, is_stored);
    FusionView rest =
        FusionView::Of(left, [&](const Instruction* op) { return is_input(op) || is_stored(op); });
    std::erase_if(stored,
                  [&](const Instruction* op) { return !is_output(op) && !rest.IsInput(op); });
    return {FusionView::Of(stored, is_input), std::move(rest)};
  }

  FusionView first;
  FusionView rest;
};

class SplitPlan : public Plan {
 public:
  SplitPlan(Cut cut, std::shared_ptr<const Plan> first, std::shared_ptr<const Plan> rest)
      : cut_(std::move(cut)), first_(std::move(first)), rest_(std::move(rest)) {}

  std::string ToString() const override {
    return absl::StrCat(first_->ToString(), ", then ", rest_->ToString());
  }

  absl::StatusOr<proto::Executable> Compile(const FusionView& view, const std::string& name,
                                            const PlanContext& context) const override {
    ASSIGN_OR_RETURN(const proto::Executable first, first_->Compile(cut_.first, name, context));
    // Two kernels cannot have one name.
    ASSIGN_OR_RETURN(
        const proto::Executable second,
        rest_->Compile(cut_.rest, first.kernels().empty() ? name : name + "_rest", context));

    proto::Executable program = EmptyProgram(view, name, context.options.device.arch);

    InstructionMap<BufferSlice> places;
    const Slices ends = Joined(ArgumentSlices(view, view.inputs), ResultSlices(view));
    for (size_t i = 0; const Instruction* array : Joined(view.inputs, view.outputs))
      places[array] = ends[i++];
    // The parts' scratch comes after the arrays between them.
    BufferSlice next = SliceAt(BufferSlice::ARENA, 0, 0);
    for (const Instruction* array : cut_.first.outputs) {
      next.set_size(array->shape.bytes());
      if (places.emplace(array, next).second)
        next.set_offset(next.offset() + RoundUp(next.size(), kBufferAlignment));
    }
    program.set_arena_bytes(next.offset() + std::max(first.arena_bytes(), second.arena_bytes()));

    const auto slices = [&](const Instructions& arrays) {
      Slices found;
      for (const Instruction* array : arrays) found.push_back(places.at(array));
      return found;
    };
    for (const auto& [part, code] : {std::pair(&cut_.first, &first), {&cut_.rest, &second}}) {
      program.mutable_thunks()->MergeFrom(
          Subprogram(*code, program).Call(slices(part->inputs), slices(part->outputs), next));
    }
    return program;
  }

 private:
  Cut cut_;
  std::shared_ptr<const Plan> first_;
  std::shared_ptr<const Plan> rest_;
};

// For a product, only those that call a library. For anything else, only the best.
std::vector<Candidate> OffersForPart(const FusionView& part, const CompileOptions& options) {
  std::vector<Candidate> offers = CollectOffers(part, options).value_or(std::vector<Candidate>());
  if (part.FindProduct() == nullptr) {
    offers.resize(std::min<size_t>(offers.size(), 1));
    return offers;
  }
  std::erase_if(offers,
                [](const Candidate& offer) { return offer.search == LibrarySearch::kNoLibrary; });
  return offers.empty() ? OfferSplitPlans(part, options) : offers;
}

std::vector<Candidate> OfferCut(const Cut& cut, const CompileOptions& options) {
  if (cut.rest.outputs.empty()) return {};
  std::vector<Candidate> plans;
  const std::vector<Candidate> rests = OffersForPart(cut.rest, options);
  for (const Candidate& first : OffersForPart(cut.first, options)) {
    for (const Candidate& rest : rests) {
      // A trial could not tell the library's NaNs from the kernel's.
      if (first.needs_trial || rest.needs_trial) continue;
      plans.push_back({std::make_shared<SplitPlan>(cut, first.plan, rest.plan),
                       first.estimated_us + rest.estimated_us,
                       std::max(first.search, rest.search)});
    }
  }
  return plans;
}

// The last op of the longest epilogue that a library can run with no trial, short of the whole
// view.
const Instruction* EndOfLibraryPart(const FusionView& view, const CompileOptions& options) {
  const Instruction* end = view.FindProduct();
  if (Epilogue::Match(view).ok()) return end;
  const auto is_sound = [](const Candidate& offer) {
    return offer.search != LibrarySearch::kNoLibrary && !offer.needs_trial;
  };
  for (const Instruction* op : view.body) {
    if (!IsNarrowFloat(op->type()) || op->Is(Opcode::kReshape)) continue;
    const FusionView first = Cut::After(view, {op}).first;
    if (Epilogue::Match(first).ok() && absl::c_any_of(OffersForPart(first, options), is_sound))
      end = op;
  }
  return end;
}

// Merges join arrays of different sizes, or siblings of one size, so those are where to cut.
std::vector<Instructions> SeedsOfCuts(const FusionView& view) {
  constexpr size_t kMaxCuts = 6;
  std::map<int64_t, Instructions> by_count;
  for (const Instruction* op : view.body) {
    if (op->kind() == OpKind::kReduction || absl::c_linear_search(view.outputs, op))
      by_count[op->shape.count()].push_back(op);
  }
  std::vector<Instructions> seeds;
  for (const auto& [count, arrays] : by_count) seeds.push_back(arrays);
  for (const Instruction* array : by_count.rbegin()->second) {
    if (seeds.size() < kMaxCuts && by_count.rbegin()->second.size() > 1) seeds.push_back({array});
  }
  return seeds;
}

}  // namespace

std::vector<Candidate> OfferSplitPlans(const FusionView& view, const CompileOptions& options) {
  const Instruction* product = view.FindProduct();
  if (product == nullptr) return {};
  for (const Instruction* operand : product->operands) {
    const Instruction* array = view.BehindReshapes(operand);
    if (!view.IsInput(array)) return OfferCut(Cut::After(view, {array}), options);
  }
  return OfferCut(Cut::After(view, {EndOfLibraryPart(view, options)}), options);
}

std::optional<Candidate> OfferTwoKernels(const FusionView& view, const CompileOptions& options) {
  std::optional<Candidate> best;
  // A bundle is made of kernels that were planned apart.
  if (view.outputs[0]->Is(Opcode::kFusion)) return best;
  for (const Instructions& seeds : SeedsOfCuts(view)) {
    for (Candidate& offer : OfferCut(Cut::After(view, seeds), options)) {
      if (!best || offer.estimated_us < best->estimated_us) best = std::move(offer);
    }
  }
  return best;
}

}  // namespace fusor
