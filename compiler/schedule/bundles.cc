#include "compiler/schedule/bundles.h"

#include <optional>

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

}  // namespace

absl::StatusOr<bool> BundleSmallKernels(Module& module) {
  Computation& entry = module.entry();
  const AliasAnalysis flow(entry);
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
  if (bundle_starting_at.empty()) return false;

  Arrays order;
  for (const int step : Joined(Joined(sources, others), sinks))
    order.push_back(flow.steps[step].op);
  Reorder(entry, order);
  Builder b(module, entry);
  InstructionMap<Instruction*> replacements;
  // Every bundle is made of the original kernels; then their users move over.
  entry.Rewrite([&](Instruction& op) {
    if (bundle_starting_at.contains(&op)) EmitBundle(bundle_starting_at[&op], b, replacements);
    return nullptr;
  });
  entry.Rewrite([&](Instruction& op) { return replacements[&op]; });
  RETURN_IF_ERROR(b.status());
  return true;
}

}  // namespace fusor
