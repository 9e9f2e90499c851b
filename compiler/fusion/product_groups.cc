#include "compiler/fusion/product_groups.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "compiler/backends/epilogue.h"
#include "compiler/fusion/prices.h"
#include "compiler/passes/products/products.h"

namespace fusor {
namespace {

using enum Opcode;

constexpr int kMaxFollowers = 12;

class ProductGrouper {
 public:
  ProductGrouper(const Computation& computation, const CompileOptions& options)
      : computation_(computation), options_(options), users_(UsersOf(computation)) {}

  // Later layers come first: when two products meet in a sum, the deeper one takes it, and then the
  // other's term has to be stored.
  std::vector<Group> Run() && {
    InstructionMap<int> depths;
    Instructions products;
    for (const Instruction* op : computation_.instructions()) {
      int depth = 0;
      for (const Instruction* operand : op->operands) depth = std::max(depth, depths[operand]);
      depths[op] = depth + (op->kind() == OpKind::kProduct ? 1 : 0);
      if (op->kind() == OpKind::kProduct) products.push_back(op);
    }
    std::ranges::stable_sort(products, std::greater(), [&](auto* op) { return depths[op]; });
    std::vector<Group> groups;
    for (const Instruction* product : products) {
      const FusionView& view = groups.emplace_back(Grow(product)).view;
      taken_.insert(view.body.begin(), view.body.end());
      group_outputs_.insert(view.outputs[0]);
      read_by_groups_.insert(view.inputs.begin(), view.inputs.end());
    }
    return groups;
  }

 private:
  Group Grow(const Instruction* product) {
    InstructionSet members = {product};
    const auto is_input = [&](const Instruction* op) {
      return !members.contains(op) || absl::c_linear_search(product->operands, op);
    };
    Group best = {.view = FusionView::Of({product}, is_input)};
    if (!options_.fuses_epilogues) return best;
    const double alone = Price(best.view);
    double most_saved = 0;
    const Instruction* end = product;
    for (int i = 0; i < kMaxFollowers && (end = FollowerOf(end)) != nullptr; ++i) {
      for (Instruction* operand : end->operands)
        Absorb(operand, product->operand(0)->type(), members);
      members.insert(end);
      FusionView view = FusionView::Of({end}, is_input);
      if (!Epilogue::Match(view).ok()) continue;
      const double together = Price(view);
      if (std::isinf(together)) continue;
      const double apart = alone + PriceOfRest(view, product);
      if (!(apart > together && apart - together > most_saved)) continue;
      most_saved = apart - together;
      best = {.view = std::move(view),
              .reasons = {absl::StrCat("merged ", product->name, " with ", end->name, ": ",
                                       DescribePrices(together, apart))}};
    }
    return best;
  }

  // Its only user, if that computes each element from the same one of `op`.
  const Instruction* FollowerOf(const Instruction* op) const {
    if (op == computation_.root() || users_.at(op).size() != 1) return nullptr;
    const Instruction* user = users_.at(op)[0];
    return !taken_.contains(user) && (IsElementwise(user->opcode) || user->Is(kReshape)) ? user
                                                                                         : nullptr;
  }

  // Adds what is larger to store than to compute: broadcasts, and arrays of `type` made wider.
  // Behind another group's output there is no array to read.
  void Absorb(Instruction* op, Type type, InstructionSet& members) const {
    if (op->Is(kBroadcast)) {
      members.insert(op);
      op = op->operand(0);
    }
    if (op->Is(kConstant) && op->shape.rank() == 0) members.insert(op);
    const Instruction* narrow = Unwidened(op);
    for (; narrow->type() == type && op != narrow && !group_outputs_.contains(op);
         op = op->operand(0))
      members.insert(op);
  }

  // If their result is not stored, some kernel does the followers' work on its way. They then cost
  // only what that reads more of.
  double PriceOfRest(const FusionView& view, const Instruction* product) {
    const Instruction* end = view.outputs[0];
    if (!read_by_groups_.contains(end) && !IsStoredWhole(end, computation_, users_)) {
      return static_cast<double>(product->shape.bytes() - end->shape.bytes()) /
             options_.device.bytes_per_us;
    }
    const FusionView rest = FusionView::Of(
        {end}, [&](const Instruction* op) { return op == product || view.IsInput(op); });
    const bool only_renames = absl::c_all_of(rest.body, [](auto* op) { return op->Is(kReshape); });
    return only_renames ? 0 : Price(rest);
  }

  double Price(const FusionView& view) {
    return prices_.Find(view, [&] { return PriceOf(view, options_); });
  }

  const Computation& computation_;
  const CompileOptions& options_;
  InstructionMap<std::vector<Instruction*>> users_;
  InstructionSet taken_;
  InstructionSet group_outputs_;
  InstructionSet read_by_groups_;
  PriceList prices_;
};

}  // namespace

std::vector<Group> GroupProducts(const Computation& computation, const CompileOptions& options) {
  return ProductGrouper(computation, options).Run();
}

}  // namespace fusor
