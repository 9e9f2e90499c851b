#include "compiler/fusion/grouping.h"

#include <cmath>
#include <map>
#include <ranges>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "compiler/backends/costs.h"
#include "compiler/backends/generated/plan/trace.h"
#include "compiler/fusion/kernel_roots.h"
#include "compiler/fusion/merge_graph.h"
#include "compiler/fusion/prices.h"
#include "support/status.h"

namespace fusor {
namespace {

constexpr size_t kMaxKernelInstructions = 400;
constexpr size_t kMaxKernelArrays = 48;
// For one element. Windows within windows multiply their taps, and LLVM then takes minutes.
constexpr double kMaxElementCode = 4000;
// Keeps the search linear when one array has very many readers.
constexpr size_t kMaxSiblings = 16;

bool IsTooLongOrTangled(const FusionView& view) {
  VariablePool variables;
  Trace trace(view, variables, 1);
  for (const Instruction* op : view.body) {
    const bool reduces = op->kind() == OpKind::kReduction;
    if (!reduces && !absl::c_linear_search(view.outputs, op)) continue;
    const Instruction* start = reduces ? op->operand(0) : op;
    const double earlier_code = trace.code_size();
    trace.Visit(start, NewIndex(start->dims(), variables));
    if (trace.overflowed() || trace.code_size() - earlier_code > kMaxElementCode) return true;
  }
  return absl::c_any_of(trace.loads(), [](const Trace::Read& load) {
    return IsTangled(load.index, load.source->shape);
  });
}

// One thread would then fold all of a long segment.
bool NestsSegments(const FusionView& view) {
  return absl::c_any_of(view.body, [&](const Instruction* op) {
    return op->Is(Opcode::kSegmentReduce) && op->operand(0)->Is(Opcode::kSegmentReduce) &&
           !view.IsInput(op->operand(0));
  });
}

// Neighbouring threads would then read rows that lie far apart, which no estimate can see.
bool TransposesSegments(const FusionView& view) {
  InstructionSet folded;
  return absl::c_any_of(view.body, [&](const Instruction* op) {
    const bool follows =
        absl::c_any_of(op->operands, [&](const Instruction* x) { return folded.contains(x); });
    if (follows || op->Is(Opcode::kSegmentReduce)) folded.insert(op);
    return follows && IsLargeTranspose(*op);
  });
}

class Grouper {
 public:
  Grouper(const Computation& computation, const Seeds& seeds, const CompileOptions& options)
      : options_(options), result_(computation.root()), roots_(seeds.roots) {
    for (const Instruction* op : computation.instructions()) {
      if (roots_.contains(op) && !seeds.aliases.contains(op)) {
        AddNode(op, {.members = {op}, .view = FusionView::Of({op}, [&](const Instruction* x) {
                                        return x != op && IsStored(x);
                                      })});
      } else if (IsStored(op) || op->Is(Opcode::kConstant) || seeds.aliases.contains(op)) {
        AddNode(op, {.unfused = op});
      }
    }
  }

  absl::StatusOr<std::vector<Group>> Run() && {
    PriceEachAlone();
    RETURN_IF_ERROR(MergeAll());
    defers_deep_products_ = false;
    if (has_deferred_) RETURN_IF_ERROR(MergeAll());
    std::vector<Group> groups;
    for (const int node : graph_.TopologicalOrder())
      groups.push_back({nodes_[node].unfused, nodes_[node].view, Reasons(node)});
    return groups;
  }

 private:
  struct Node {
    bool CanMerge() const { return !members.empty() && !RunsAlone(*members[0]); }

    const Instruction* unfused = nullptr;
    // The roots that the kernel computes.
    Instructions members;
    FusionView view;
    std::optional<double> microseconds;
    std::vector<std::string> merges;
    // Each names the other kernel by one of its roots.
    std::vector<std::pair<const Instruction*, std::string>> refusals;
  };

  // Merges depend on one another, but these prices do not.
  void PriceEachAlone() {
    std::vector<const FusionView*> views;
    for (const Node& node : nodes_) {
      if (node.CanMerge()) views.push_back(&node.view);
    }
    prices_.Prepare(views, options_);
  }

  absl::Status MergeAll() {
    for (const int node : graph_.TopologicalOrder()) {
      RETURN_IF_ERROR(options_.CheckCancelled());
      while (nodes_[node].CanMerge() &&
             absl::c_any_of(Partners(node), [&](int other) { return TryMerge(node, other); })) {
      }
    }
    return absl::OkStatus();
  }

  // Work hides better behind a kernel that waits for memory, so those choose first.
  bool IsDeepProduct(int node) const {
    const FusionView& view = nodes_[node].view;
    return view.FindProduct() != nullptr &&
           ArithmeticUs(view, options_.device) >
               fitted::kLibraryEfficiency * FloorUs(view, options_.device);
  }

  bool IsStored(const Instruction* op) const {
    return roots_.contains(op) || (!IsFusible(*op) && op->kind() != OpKind::kProduct);
  }

  void AddNode(const Instruction* op, Node node) {
    std::set<int> producers;
    for (const Instruction* input : node.unfused != nullptr
                                        ? Instructions(op->operands.begin(), op->operands.end())
                                        : node.view.inputs) {
      producers.insert(node_of_.at(input));
      readers_[input].push_back(op);
    }
    first_node_of_[op] = node_of_[op] = graph_.AddNode(producers);
    nodes_.push_back(std::move(node));
  }

  absl::Span<const Instruction* const> ReadersNear(int node, const Instruction* input) {
    const Instructions& readers = readers_[input];
    const size_t place =
        std::ranges::lower_bound(readers, node, {},
                                 [&](const Instruction* op) { return first_node_of_.at(op); }) -
        readers.begin();
    const size_t end = std::min(place + kMaxSiblings / 2, readers.size());
    return absl::MakeSpan(readers).subspan(end - std::min(end, kMaxSiblings), kMaxSiblings);
  }

  // The kernels that write or read an input of this one, by how many bytes a merge could save.
  std::vector<int> Partners(int node) {
    std::map<int, int64_t> shared_bytes;
    for (const Instruction* input : nodes_[node].view.inputs) {
      shared_bytes[node_of_.at(input)] += 2 * input->shape.bytes();
      std::set<int> siblings;
      for (const Instruction* reader : ReadersNear(node, input))
        siblings.insert(node_of_.at(reader));
      // Sharing a small array, such as a scale, is no reason to share a kernel.
      if (8 * input->shape.bytes() <
          nodes_[node].view.Bytes() / std::ssize(nodes_[node].view.inputs))
        continue;
      for (const int sibling : siblings) shared_bytes[sibling] += input->shape.bytes();
    }
    std::vector<int> partners;
    for (const auto& [other, bytes] : shared_bytes) {
      if (other != node && nodes_[other].CanMerge()) partners.push_back(other);
    }
    std::ranges::stable_sort(partners, std::greater(),
                             [&](int other) { return shared_bytes[other]; });
    return partners;
  }

  std::vector<std::string> Reasons(int node) const {
    std::vector<std::string> reasons;
    for (const Instruction* output : nodes_[node].view.outputs)
      reasons.push_back(absl::StrCat("stores ", output->name, ": ", roots_.at(output)));
    absl::c_copy(nodes_[node].merges, std::back_inserter(reasons));
    std::set<int> named = {node};
    for (const auto& [other, why] : nodes_[node].refusals | std::views::reverse) {
      if (named.insert(node_of_.at(other)).second)
        reasons.push_back(absl::StrCat("not merged with ", other->name, ": ", why));
    }
    return reasons;
  }

  bool Refuse(int node, int other, const std::string& why) {
    nodes_[node].refusals.emplace_back(nodes_[other].members.back(), why);
    nodes_[other].refusals.emplace_back(nodes_[node].members.back(), why);
    return false;
  }

  bool TryMerge(int node, int other) {
    if (defers_deep_products_ && (IsDeepProduct(node) || IsDeepProduct(other))) {
      has_deferred_ = true;
      return false;
    }
    if (!graph_.CanMerge(node, other))
      return Refuse(node, other, "another step has to run between them");
    Node merged{.members = nodes_[other].members};
    absl::c_copy(nodes_[node].members, std::back_inserter(merged.members));
    const auto is_member = [&](const Instruction* op) {
      return node_of_.at(op) == node || node_of_.at(op) == other;
    };
    Instructions outputs;
    absl::c_copy_if(merged.members, std::back_inserter(outputs), [&](const Instruction* member) {
      return member == result_ || !absl::c_all_of(readers_[member], is_member);
    });
    merged.view = FusionView::Of(
        outputs, [&](const Instruction* op) { return IsStored(op) && !is_member(op); });
    if (merged.view.body.size() > kMaxKernelInstructions ||
        merged.view.inputs.size() + outputs.size() > kMaxKernelArrays)
      return Refuse(node, other, "the kernel would have too many instructions or arrays");
    if (!options_.fuses_epilogues && merged.view.FindProduct() != nullptr)
      return Refuse(node, other, "a product takes other ops only with tuning");
    const double together = Cost(merged);
    if (std::isinf(together)) return Refuse(node, other, "no plan fits both");
    const double apart = Cost(nodes_[node]) + Cost(nodes_[other]);
    const std::string estimates = DescribePrices(together, apart);
    if (together >= apart) return Refuse(node, other, estimates);

    merged.merges = Joined(std::move(nodes_[other].merges), nodes_[node].merges);
    merged.merges.push_back(absl::StrCat("merged ", nodes_[other].members.back()->name, " with ",
                                         nodes_[node].members.back()->name, ": ", estimates));
    merged.refusals = Joined(std::move(nodes_[other].refusals), nodes_[node].refusals);
    for (const Instruction* member : merged.members) node_of_[member] = node;
    nodes_[node] = std::move(merged);
    nodes_[other] = {};
    graph_.Merge(node, other);
    return true;
  }

  double Cost(Node& node) {
    if (node.microseconds) return *node.microseconds;
    return node.microseconds.emplace(prices_.Find(node.view, [&] {
      const bool is_unfit =
          node.members.size() > 1 && (NestsSegments(node.view) || TransposesSegments(node.view) ||
                                      IsTooLongOrTangled(node.view));
      return is_unfit ? INFINITY : PriceOf(node.view, options_);
    }));
  }

  const CompileOptions& options_;
  const Instruction* result_;
  const InstructionMap<std::string_view>& roots_;
  bool defers_deep_products_ = true;
  bool has_deferred_ = false;
  PriceList prices_;
  MergeGraph graph_;
  std::vector<Node> nodes_;
  InstructionMap<int> node_of_;
  // Before any merge. They follow the program's order.
  InstructionMap<int> first_node_of_;
  // The roots and unfused instructions that read each stored value.
  InstructionMap<Instructions> readers_;
};

}  // namespace

absl::StatusOr<std::vector<Group>> GroupIntoKernels(const Computation& computation,
                                                    const Seeds& seeds,
                                                    const CompileOptions& options) {
  return Grouper(computation, seeds, options).Run();
}

}  // namespace fusor
