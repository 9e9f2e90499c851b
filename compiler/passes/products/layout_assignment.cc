#include "compiler/passes/products/layout_assignment.h"

#include <map>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/refinement.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace fusor {
namespace {

using enum Opcode;

// Whether it is a gather of whole slices, which leaves each dimension where it was.
bool TakesSlices(const Instruction& op) {
  if (!op.Is(kGather) || op.operand(1)->shape.rank() != 1) return false;
  const auto& indexing = op.get<Indexing>();
  return indexing.indexed.size() == 1 &&
         indexing == Indexing::Along(op.operand(0)->dims(), indexing.indexed[0]);
}

// Whether it works in any order of dimensions, given its operands in the same order.
bool TakesAnyOrder(const Instruction& op) {
  if (op.shape.is_tuple() || op.shape.rank() < 3) return false;
  return IsElementwise(op.opcode) || op.Is(kPad) || op.Is(kSlice) || op.Is(kConcatenate) ||
         op.Is(kReverse) || op.Is(kReduceWindow) || op.Is(kSelectAndScatter) || TakesSlices(op);
}

// A transpose or a reshape between a region and an array.
struct Move {
  // The order on the region's side that goes with one on the far side.
  std::optional<Dims> Carry(const Dims& far) const {
    const Dims& source = op->operand(0)->dims();
    if (op->Is(kTranspose))
      return Pick(enters ? InverseOrder(op->dimensions()) : op->dimensions(), far);
    return enters ? OrderAfterReshape(source, far, op->dims())
                  : OrderAfterReshape(op->dims(), far, source);
  }

  const Instruction* op;
  bool enters;
};

// A region is a set of such ops that read one another, and gets one order. Each array at its edge
// votes for the order that would spare it a transpose.
class Regions {
 public:
  explicit Regions(const Computation& computation)
      : root_(computation.root()), users_(UsersOf(computation)) {
    for (const Instruction* op : computation.instructions()) {
      if (LiesNowhere(*op)) unstored_.insert(op);
      if (!TakesAnyOrder(*op)) continue;
      regions_.insert(op);
      for (const Instruction* operand : op->operands) {
        if (TakesAnyOrder(*operand)) regions_.unionSets(operand, op);
      }
    }
    std::vector<const Instruction*> leaders;
    for (const Instruction* op : computation.instructions()) {
      if (!TakesAnyOrder(*op)) continue;
      if (!edges_.contains(LeaderOf(op))) leaders.push_back(LeaderOf(op));
      FindEdges(*op, edges_[LeaderOf(op)]);
    }
    // The regions with the most at stake choose first, and then count as fixed for the others.
    InstructionMap<int64_t> stakes;
    for (const Instruction* leader : leaders) stakes[leader] = Poll(leader).second;
    std::ranges::stable_sort(leaders, std::greater(),
                             [&](const Instruction* x) { return stakes[x]; });
    for (const Instruction* leader : leaders) orders_.emplace(leader, Poll(leader).first);
  }

  const Dims& OrderOf(const Instruction& op) const { return orders_.at(LeaderOf(&op)); }

 private:
  static constexpr size_t kMaxMoves = 4;

  struct Edge {
    const Instruction* array;
    // From the region outwards.
    std::vector<Move> moves;
    const Instruction* far_end;
    // Whether that is an op of a region too.
    bool is_free;
  };

  const Instruction* LeaderOf(const Instruction* op) const { return regions_.getLeaderValue(op); }

  // Whether a kernel would compute it as well in any order, as it does random numbers.
  bool LiesNowhere(const Instruction& op) const {
    const auto is_unstored = [&](const Instruction* x) { return unstored_.contains(x); };
    return op.Is(kBroadcast) || op.Is(kIota) ||
           (IsElementwise(op.opcode) && absl::c_all_of(op.operands, is_unstored));
  }

  static bool GoesThrough(const Instruction* op, const std::vector<Move>& moves) {
    return (op->Is(kTranspose) || op->Is(kReshape)) && moves.size() < kMaxMoves;
  }

  void FindEdges(const Instruction& op, std::vector<Edge>& edges) const {
    for (const Instruction* operand : op.operands) {
      if (TakesAnyOrder(*operand) || operand->shape.rank() < 2) continue;
      Edge edge = {.array = operand, .far_end = operand};
      for (; GoesThrough(edge.far_end, edge.moves); edge.far_end = edge.far_end->operand(0))
        edge.moves.push_back({edge.far_end, /*enters=*/true});
      edge.is_free = TakesAnyOrder(*edge.far_end);
      if (!unstored_.contains(edge.far_end)) edges.push_back(std::move(edge));
    }
    FindExits({.array = &op, .far_end = &op}, edges);
  }

  void FindExits(const Edge& so_far, std::vector<Edge>& edges) const {
    if (so_far.far_end == root_) edges.push_back(so_far);
    for (const Instruction* user : users_.at(so_far.far_end)) {
      if (GoesThrough(user, so_far.moves)) {
        FindExits({so_far.array, Joined(so_far.moves, {{user, /*enters=*/false}}), user}, edges);
      } else if (TakesAnyOrder(*user)) {
        if (!so_far.moves.empty())
          edges.push_back({so_far.array, so_far.moves, user, /*is_free=*/true});
      } else if (!user->Is(kReduce) || !so_far.moves.empty()) {
        edges.push_back(so_far);
      }
    }
  }

  // Nothing if the far end has yet to choose, or if no order would spare the transpose.
  std::optional<Dims> VoteOf(const Edge& edge) const {
    if (edge.is_free && !orders_.contains(LeaderOf(edge.far_end))) return std::nullopt;
    std::optional<Dims> order =
        edge.is_free ? OrderOf(*edge.far_end) : OtherDimensions(edge.far_end->shape.rank(), {});
    for (const Move& move : edge.moves | std::views::reverse) {
      if (order) order = move.Carry(*order);
    }
    return order;
  }

  // The winner and its elements. The order that the region has wins a tie.
  std::pair<Dims, int64_t> Poll(const Instruction* leader) const {
    std::map<Dims, int64_t> elements = {{OtherDimensions(leader->shape.rank(), {}), 0}};
    absl::flat_hash_set<std::pair<const Instruction*, Dims>> counted;
    for (const Edge& edge : edges_.at(leader)) {
      const std::optional<Dims> order = VoteOf(edge);
      if (order && counted.emplace(edge.array, *order).second)
        elements[*order] += edge.array->shape.count();
    }
    return *std::ranges::max_element(elements, {}, [](const auto& vote) { return vote.second; });
  }

  const Instruction* root_;
  InstructionMap<std::vector<Instruction*>> users_;
  llvm::EquivalenceClasses<const Instruction*> regions_;
  absl::flat_hash_set<const Instruction*> unstored_;
  // These are by leader.
  InstructionMap<std::vector<Edge>> edges_;
  InstructionMap<Dims> orders_;
};

Instruction* InOrder(const Instruction& op, const Dims& order, Builder& b) {
  if (op.Is(kGather)) {
    const int64_t along = InverseOrder(order)[op.get<Indexing>().indexed[0]];
    return b.Untranspose(b.TakeEach(b.Transpose(op.operand(0), order), along, op.operand(1)),
                         order);
  }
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
    const Regions regions(*computation);
    for (const Instruction* op : computation->instructions()) {
      if (TakesAnyOrder(*op)) orders[op] = regions.OrderOf(*op);
    }
  }
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    const Dims& order = orders[&op];
    return absl::c_is_sorted(order) ? nullptr : InOrder(op, order, b);
  });
}

}  // namespace fusor
