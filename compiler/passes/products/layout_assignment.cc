#include "compiler/passes/products/layout_assignment.h"

#include <map>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/passes/pass.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace fusor {
namespace {

using enum Opcode;

// Whether it works in any order of dimensions, given its operands in the same order.
bool TakesAnyOrder(const Instruction& op) {
  if (op.shape.is_tuple() || op.shape.rank() < 3) return false;
  return IsElementwise(op.opcode) || op.Is(kPad) || op.Is(kSlice) || op.Is(kConcatenate) ||
         op.Is(kReverse) || op.Is(kReduceWindow) || op.Is(kSelectAndScatter);
}

// The fusions so far are the layers that a library has claimed.
bool IsLibraryLayer(const Instruction* op) { return op->Is(kConv) || op->Is(kFusion); }

// Whether its array has to be stored in the order that it has.
bool HasFixedOrder(const Instruction* op) { return IsLibraryLayer(op) || op->Is(kParameter); }

class Regions {
 public:
  explicit Regions(const Computation& computation) : users_(UsersOf(computation)) {
    for (const Instruction* output : computation.Outputs()) outputs_.insert(output);
    for (const Instruction* op : computation.instructions()) {
      if (!TakesAnyOrder(*op)) continue;
      regions_.insert(op);
      for (const Instruction* operand : op->operands) {
        if (TakesAnyOrder(*operand)) regions_.unionSets(operand, op);
      }
    }
    for (const Instruction* op : computation.instructions()) {
      if (TakesAnyOrder(*op)) CountEdges(*op, op == computation.root());
    }
  }

  // Empty to stay as it is, which wins a tie.
  Dims BestOrder(const Instruction& op) {
    const auto& votes = votes_[regions_.getLeaderValue(&op)];
    if (votes.empty()) return {};
    const auto elements = [](const auto& vote) { return vote.second.elements; };
    return std::ranges::max_element(votes, {}, elements)->first;
  }

 private:
  // The arrays at a region's edge that need no transpose in some order.
  struct Vote {
    absl::flat_hash_set<const Instruction*> arrays;
    int64_t elements = 0;
  };

  void CountEdges(const Instruction& op, bool is_root) {
    const auto vote = [&](const Instruction* array, const Dims& order) {
      Vote& tally = votes_[regions_.getLeaderValue(&op)][order];
      if (tally.arrays.insert(array).second) tally.elements += array->shape.count();
    };
    for (const Instruction* operand : op.operands) {
      if (TakesAnyOrder(*operand) || operand->Is(kBroadcast)) continue;
      const bool is_fixed = operand->Is(kTranspose) && HasFixedOrder(operand->operand(0));
      vote(operand, is_fixed ? InverseOrder(operand->dimensions()) : Dims{});
    }
    if (is_root) vote(&op, {});
    for (const Instruction* user : users_.at(&op)) {
      if (TakesAnyOrder(*user) || user->Is(kReduce)) continue;
      const bool is_fixed =
          user->Is(kTranspose) &&
          (outputs_.contains(user) || absl::c_any_of(users_.at(user), IsLibraryLayer));
      vote(&op, is_fixed ? user->dimensions() : Dims{});
    }
  }

  InstructionMap<std::vector<Instruction*>> users_;
  absl::flat_hash_set<const Instruction*> outputs_;
  llvm::EquivalenceClasses<const Instruction*> regions_;
  InstructionMap<std::map<Dims, Vote>> votes_;
};

Instruction* InOrder(const Instruction& op, const Dims& order, Builder& b) {
  Instruction reordered = op;
  reordered.shape = {op.type(), Pick(op.dims(), order)};
  for (Instruction*& operand : reordered.operands) {
    if (operand->shape.rank() > 0) operand = b.Transpose(operand, order);
  }
  if (op.Is(kPad)) reordered.attributes = Pick(op.get<Padding>(), order);
  if (op.Is(kSlice)) reordered.attributes = Pick(op.get<Slice>(), order);
  if (op.Is(kConcatenate) || op.Is(kReverse))
    reordered.attributes = Pick(InverseOrder(order), op.dimensions());
  if (const auto* window = std::get_if<Window>(&op.attributes)) {
    // The order of the taps decides ties, so it must not change.
    Dims tapped = order;
    std::erase_if(tapped, [&](int64_t d) { return (*window)[d].size == 1; });
    if (!absl::c_is_sorted(tapped)) return nullptr;
    reordered.attributes = Pick(*window, order);
  }
  return b.Untranspose(b.Emit(std::move(reordered)), order);
}

}  // namespace

absl::StatusOr<bool> AssignLayouts(Module& module) {
  InstructionMap<Dims> orders;
  for (const Computation* computation : module.ScheduledComputations()) {
    Regions regions(*computation);
    for (const Instruction* op : computation->instructions()) {
      if (TakesAnyOrder(*op)) orders[op] = regions.BestOrder(*op);
    }
  }
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    const Dims& order = orders[&op];
    return order.empty() ? nullptr : InOrder(op, order, b);
  });
}

}  // namespace fusor
