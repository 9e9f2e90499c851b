#include "compiler/schedule/bundles.h"

#include "compiler/fusion/kernel_roots.h"
#include "compiler/schedule/dataflow.h"
#include "ir/builder.h"
#include "support/status.h"

namespace fusor {
namespace {

// With fewer small kernels there is little to save, and each gets a plan of its own.
constexpr size_t kMinKernels = 8;
// Beside the time for this many, a launch is nothing.
constexpr int64_t kMaxBytes = 32 << 20;
// Everything waits for the first bundle, so bundles start at this size and double.
constexpr int64_t kFirstBytes = 2 << 20;
// These keep a bundle quick to compile.
constexpr size_t kMaxArrays = 96;
constexpr size_t kMaxInstructions = 400;

// Zero if it cannot be in a bundle.
int64_t BytesIfSmall(const Instruction& op) {
  if (!op.Is(Opcode::kFusion) || RunsAlone(*op.callees[0]->root())) return 0;
  const FusionView view = FusionView::Of(*op.callees[0]);
  return view.HasReduction() || view.Bytes() > kMaxBytes ? 0 : view.Bytes();
}

void SplitIntoBundles(const Arrays& kernels, InstructionMap<Arrays>& bundle_starting_at) {
  if (kernels.size() < kMinKernels) return;
  int64_t max_bytes = kFirstBytes;
  for (auto next = kernels.begin(); next != kernels.end();) {
    Arrays bundle;
    int64_t bytes = 0;
    size_t arrays = 0;
    size_t instructions = 0;
    for (; next != kernels.end(); ++next) {
      const Instruction& kernel = **next;
      bytes += BytesIfSmall(kernel);
      arrays += kernel.operands.size() + kernel.shape.Leaves().size();
      instructions += kernel.callees[0]->instructions().size();
      if (!bundle.empty() &&
          (bytes > max_bytes || arrays > kMaxArrays || instructions > kMaxInstructions))
        break;
      bundle.push_back(*next);
    }
    if (bundle.size() > 1) bundle_starting_at[bundle[0]] = bundle;
    max_bytes = std::min(2 * max_bytes, kMaxBytes);
  }
}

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
  const Dataflow flow(entry);
  // No source depends on a source, nor a sink on a sink, so no bundle closes a cycle.
  Arrays sources;
  Arrays others;
  Arrays sinks;
  for (const Dataflow::Step& step : flow.steps) {
    const bool is_small = BytesIfSmall(*step.op) > 0;
    (is_small && flow.IsSink(step)     ? sinks
     : is_small && flow.IsSource(step) ? sources
                                       : others)
        .push_back(step.op);
  }
  InstructionMap<Arrays> bundle_starting_at;
  SplitIntoBundles(sources, bundle_starting_at);
  SplitIntoBundles(sinks, bundle_starting_at);
  if (bundle_starting_at.empty()) return false;

  Reorder(entry, Joined(Joined(sources, others), sinks));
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
