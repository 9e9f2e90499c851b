#include "compiler/schedule/bundles.h"

#include <map>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/fusion/kernel_roots.h"
#include "compiler/schedule/alias_analysis.h"
#include "ir/builder.h"
#include "support/status.h"

namespace fusor {
namespace {

// With fewer small kernels there is little to save, and each gets a plan of its own.
constexpr size_t kMinKernels = 8;
// Beside the time for this many, a launch is nothing.
constexpr int64_t kMaxBytes = 32 << 20;
// In a loop every launch counts, but only a kernel as short as one gives up its own tuning.
constexpr int64_t kMaxBytesInATrip = 4 << 20;
// These keep a bundle quick to compile.
constexpr size_t kMaxArrays = 96;
constexpr size_t kMaxInstructions = 400;

// Zero if it cannot be in a bundle.
int64_t BytesIfSmall(const Instruction& op) {
  if (!IsKernel(op) || RunsAlone(*op.callees[0]->root())) return 0;
  const FusionView view = FusionView::Of(*op.callees[0]);
  return view.HasReduction() || view.Bytes() > kMaxBytes ? 0 : view.Bytes();
}

// A bundle of sources runs where its first part did, so their outputs come early. One of sinks runs
// where its last part did, so their inputs stay late. Neither may raise the peak of the arena.
class Packer {
 public:
  explicit Packer(const AliasAnalysis& flow) : flow_(flow), live_(flow.LiveBytes()) {
    // The arena has gaps, so some room is left. A small one may grow.
    for (const int64_t bytes : live_)
      limit_ = std::max(limit_, bytes - std::min(bytes / 10, kMaxBytes / 2));
  }

  void Pack(const std::vector<int>& parts, bool are_sinks,
            InstructionMap<Arrays>& bundle_starting_at) {
    if (parts.size() < kMinKernels) return;
    for (auto next = parts.begin(); next != parts.end();) {
      Arrays bundle;
      Load load;
      for (; next != parts.end(); ++next) {
        const AliasAnalysis::Step& step = flow_.steps[*next];
        if (!bundle.empty()) MoveAcross(next[-1], *next, are_sinks, load);
        load.bytes += BytesIfSmall(*step.op);
        load.arrays += step.op->operands.size() + step.outputs.size();
        load.instructions += step.op->callees[0]->instructions().size();
        if (!bundle.empty() && !Fits(load)) break;
        bundle.push_back(step.op);
      }
      if (bundle.size() > 1) bundle_starting_at[bundle[0]] = bundle;
    }
  }

 private:
  struct Load {
    int64_t bytes = 0;
    size_t arrays = 0;
    size_t instructions = 0;
    // What the sinks so far keep alive.
    int64_t held = 0;
    // Of the steps that the bundle's parts move across.
    std::optional<int64_t> peak;
  };

  bool Fits(const Load& load) const {
    return load.bytes <= kMaxBytes && load.arrays <= kMaxArrays &&
           load.instructions <= kMaxInstructions && load.peak <= limit_;
  }

  int64_t Total(const std::vector<int>& arrays) const {
    int64_t bytes = 0;
    for (const int array : arrays) bytes += flow_.ArenaBytes(array);
    return bytes;
  }

  void MoveAcross(int last, int next, bool are_sinks, Load& load) const {
    if (are_sinks) load.held += Total(flow_.steps[last].inputs);
    for (int step = last + 1; step < next; ++step)
      load.peak = std::max(load.peak.value_or(0), live_[step] + load.held);
    if (!are_sinks && load.peak) *load.peak += Total(flow_.steps[next].outputs);
  }

  const AliasAnalysis& flow_;
  std::vector<int64_t> live_;
  int64_t limit_ = 1 << 20;
};

// Records what stands for each of the parts.
void EmitBundle(const Arrays& parts, Builder& b, InstructionMap<Instruction*>& replacements) {
  Arrays operands;
  std::vector<Shape> shapes;
  InstructionMap<size_t> numbers;
  for (const Instruction* part : parts) {
    for (Instruction* operand : part->operands) {
      if (!numbers.try_emplace(operand, operands.size()).second) continue;
      operands.push_back(operand);
      shapes.push_back(operand->shape);
    }
  }
  Computation* body = b.Function("bundle", shapes, [&](Builder& inner, const Arrays& parameters) {
    Arrays results;
    for (const Instruction* part : parts) {
      Arrays arguments;
      for (const Instruction* operand : part->operands)
        arguments.push_back(parameters[numbers.at(operand)]);
      results.push_back(inner.Clone(*part, arguments));
    }
    return inner.Tuple(results);
  });
  Instruction* bundle = b.Emit(
      {.opcode = Opcode::kFusion, .operands = operands, .callees = {body}, .name = "bundle"});
  for (int64_t i = 0; i < std::ssize(parts); ++i) replacements[parts[i]] = b.Element(bundle, i);
}

// Puts the steps in this order, which has each bundle's parts side by side, and merges those.
absl::StatusOr<bool> Bundle(Module& module, Computation& computation, const Arrays& order,
                            const InstructionMap<Arrays>& bundle_starting_at) {
  if (bundle_starting_at.empty()) return false;
  Reorder(computation, order);
  Builder b(module, computation);
  InstructionMap<Instruction*> replacements;
  // Every bundle is made of the original kernels; then their users move over.
  computation.Rewrite([&](Instruction& op) {
    if (bundle_starting_at.contains(&op)) EmitBundle(bundle_starting_at.at(&op), b, replacements);
    return nullptr;
  });
  computation.Rewrite([&](Instruction& op) { return replacements[&op]; });
  // At once, since they would count as readers of what the bundle updates.
  Arrays kept = computation.instructions();
  std::erase_if(kept, [&](const Instruction* op) { return replacements[op] != nullptr; });
  computation.Keep(std::move(kept));
  RETURN_IF_ERROR(b.status());
  return true;
}

Arrays OpsOf(const AliasAnalysis& flow, const std::vector<int>& steps) {
  Arrays ops;
  for (const int step : steps) ops.push_back(flow.steps[step].op);
  return ops;
}

absl::StatusOr<bool> BundleEndsOfEntry(Module& module) {
  const AliasAnalysis flow(module.entry());
  // No source depends on a source, nor a sink on a sink, so no bundle closes a cycle.
  std::vector<int> sources;
  std::vector<int> others;
  std::vector<int> sinks;
  for (int i = 0; i < std::ssize(flow.steps); ++i) {
    const AliasAnalysis::Step& step = flow.steps[i];
    const bool is_small = BytesIfSmall(*step.op) > 0;
    (is_small && flow.IsSink(step)     ? sinks
     : is_small && flow.IsSource(step) ? sources
                                       : others)
        .push_back(i);
  }
  InstructionMap<Arrays> bundle_starting_at;
  Packer packer(flow);
  packer.Pack(sources, /*are_sinks=*/false, bundle_starting_at);
  packer.Pack(sinks, /*are_sinks=*/true, bundle_starting_at);
  return Bundle(module, module.entry(), OpsOf(flow, Joined(Joined(sources, others), sinks)),
                bundle_starting_at);
}

// Whether it is a short kernel that could run earlier or later.
bool IsShortAndMovable(const AliasAnalysis& flow, const AliasAnalysis::Step& step,
                       const std::vector<int>& overwrites) {
  if (!IsKernel(*step.op)) return false;
  const FusionView view = FusionView::Of(*step.op->callees[0]);
  const Instruction& first = *view.outputs[0];
  if (view.HasReduction() || first.Is(Opcode::kSortPass)) return false;
  int64_t bytes = 0;
  for (const Instruction* output : view.outputs)
    bytes += (RunsAlone(*output) ? output->operands.back() : output)->shape.bytes();
  for (const int input : step.inputs) {
    // Behind another step's update, it would need a copy of the old array.
    const bool is_target = !step.aliases.empty() && step.operands[step.aliases[0].input] == input;
    if (overwrites[flow.originals[input]] > (is_target ? 1 : 0)) return false;
    bytes += flow.ArenaBytes(input);
  }
  return bytes <= kMaxBytesInATrip;
}

// The step after which it could run, or the number of steps if nothing in the trip needs it.
int PlaceInTrip(const AliasAnalysis& flow, int number) {
  const AliasAnalysis::Step& step = flow.steps[number];
  if (flow.IsSink(step)) return static_cast<int>(flow.steps.size());
  int place = -1;
  for (const int input : step.inputs) place = std::max(place, flow.arrays[input].writer);
  for (const Alias& alias : step.aliases) {
    for (const int reader : flow.arrays[step.operands[alias.input]].readers)
      place = std::max(place, reader < number ? reader : -1);
  }
  return place;
}

void SplitIntoBundles(const Arrays& parts, InstructionMap<Arrays>& bundle_starting_at) {
  for (auto next = parts.begin(); next != parts.end();) {
    Arrays bundle;
    for (size_t arrays = 0, instructions = 0; next != parts.end(); ++next) {
      arrays += (*next)->operands.size() + (*next)->shape.Leaves().size();
      instructions += (*next)->callees[0]->instructions().size();
      if (!bundle.empty() && (arrays > kMaxArrays || instructions > kMaxInstructions)) break;
      bundle.push_back(*next);
    }
    if (bundle.size() > 1) bundle_starting_at[bundle[0]] = bundle;
  }
}

absl::StatusOr<bool> BundleTrip(Module& module, Computation& body) {
  const AliasAnalysis flow(body, /*is_loop_body=*/true);
  std::vector<int> overwrites(flow.arrays.size());
  for (const AliasAnalysis::Step& step : flow.steps) {
    for (const Alias& alias : step.aliases)
      overwrites[flow.originals[step.operands[alias.input]]] +=
          alias.kind != Alias::Kind::kUnchanged ? 1 : 0;
  }
  std::map<int, Arrays> parts_after;
  for (int i = 0; i < std::ssize(flow.steps); ++i) {
    if (IsShortAndMovable(flow, flow.steps[i], overwrites))
      parts_after[PlaceInTrip(flow, i)].push_back(flow.steps[i].op);
  }
  InstructionMap<Arrays> bundle_starting_at;
  InstructionSet moved;
  for (auto& [place, parts] : parts_after) {
    if (parts.size() == 1) parts.clear();
    moved.insert(parts.begin(), parts.end());
    SplitIntoBundles(parts, bundle_starting_at);
  }

  Arrays order = parts_after[-1];
  for (int i = 0; i < std::ssize(flow.steps); ++i) {
    if (!moved.contains(flow.steps[i].op)) order.push_back(flow.steps[i].op);
    absl::c_copy(parts_after[i], std::back_inserter(order));
  }
  absl::c_copy(parts_after[static_cast<int>(flow.steps.size())], std::back_inserter(order));
  return Bundle(module, body, order, bundle_starting_at);
}

}  // namespace

absl::StatusOr<bool> BundleSmallKernels(Module& module) {
  Arrays loops;
  for (const Computation* computation : module.ScheduledComputations())
    std::ranges::copy_if(computation->instructions(), std::back_inserter(loops),
                         [](const Instruction* op) { return op->Is(Opcode::kWhile); });
  bool changed = false;
  absl::flat_hash_set<const Computation*> seen;
  for (const Instruction* loop : loops) {
    if (!seen.insert(loop->callees[0]).second) continue;
    ASSIGN_OR_RETURN(const bool bundled, BundleTrip(module, *loop->callees[0]));
    changed |= bundled;
  }
  ASSIGN_OR_RETURN(const bool bundled, BundleEndsOfEntry(module));
  return changed || bundled;
}

}  // namespace fusor
