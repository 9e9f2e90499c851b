#include "compiler/backends/generated/plan/repeated_folds.h"

#include <ranges>

#include "absl/algorithm/container.h"
#include "compiler/index/access.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

bool UsesOnly(const IndexExpr& expr, int variable) {
  bool uses_other = false;
  expr.ForEachAtom([&](const IndexExpr::Atom& atom) {
    uses_other |= atom.is_variable() && atom.variable != variable;
  });
  return !uses_other;
}

}  // namespace

RepeatedFolds::RepeatedFolds(const FusionView& view) {
  int64_t most = 0;
  for (const Instruction* op : view.body) {
    if (op->kind() != OpKind::kReduction) continue;
    folds_.push_back(op);
    most = std::max(most, op->operand(0)->shape.count());
  }
  std::erase_if(folds_,
                [&](const Instruction* op) { return op->operand(0)->shape.count() == most; });
}

bool RepeatedFolds::contains(const Instruction* op) const {
  return absl::c_linear_search(folds_, op);
}

absl::Status RepeatedFolds::FindRows(Trace& trace, const IndexExpr& group,
                                     const IndexExpr& position) {
  group.ForEachAtom([&](const IndexExpr::Atom& atom) { group_variable_ = atom.variable; });
  // Readers first, since one fold may be all that reads another.
  for (const Instruction* fold : folds_ | std::views::reverse) {
    const auto read = std::ranges::find(trace.reduction_reads(), fold, &Trace::Read::source);
    if (read == trace.reduction_reads().end() ||
        fold->operand(0)->shape.count() != fold->shape.count() * (position.range().max + 1))
      return InvalidArgument(fold->name, " reduces other groups");
    rows_[fold] = Linearize(read->index, fold->dims());
    if (!UsesOnly(rows_[fold], group_variable_))
      return InvalidArgument("a group needs several results of ", fold->name);
    for (const Instruction* array : FoldedOperands(*fold)) {
      fold_reading_.emplace(array, fold);
      trace.Visit(array, *ElementAt(*array, group, position));
    }
  }
  return absl::OkStatus();
}

IndexExpr RepeatedFolds::RowOf(const Instruction& fold, const IndexExpr& group) const {
  return rows_.at(&fold).Substitute(group_variable_, group);
}

std::optional<Index> RepeatedFolds::ElementAt(const Instruction& array, const IndexExpr& group,
                                              const IndexExpr& position) const {
  const auto found = fold_reading_.find(&array);
  if (found == fold_reading_.end()) return std::nullopt;
  const Instruction& fold = *found->second;
  return FoldedElement(array.dims(), fold.dimensions(), RowOf(fold, group), position);
}

}  // namespace fusor
