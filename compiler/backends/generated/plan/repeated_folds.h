// Small reductions that a larger one waits for, such as the norm before a matrix-vector product.
// Each group of the larger one needs a single result, and folds that row for itself. That repeats
// a little work, and saves a launch.
#pragma once

#include <optional>

#include "compiler/backends/generated/plan/trace.h"

namespace fusor {

class RepeatedFolds {
 public:
  // Those of the view's reductions that fold fewer elements than another does.
  explicit RepeatedFolds(const FusionView& view);

  bool empty() const { return folds_.empty(); }
  bool contains(const Instruction* op) const;

  // `trace` has visited the rest of the fusion at these two variables. Fails if a fold's row is not
  // a function of the group, or is not as long as a group.
  absl::Status FindRows(Trace& trace, const IndexExpr& group, const IndexExpr& position);

  // Which of a fold's results a group needs.
  IndexExpr RowOf(const Instruction& fold, const IndexExpr& group) const;
  // Empty unless one of the folds reads `array`.
  std::optional<Index> ElementAt(const Instruction& array, const IndexExpr& group,
                                 const IndexExpr& position) const;

 private:
  Instructions folds_;
  int group_variable_ = -1;
  InstructionMap<IndexExpr> rows_;
  InstructionMap<const Instruction*> fold_reading_;
};

}  // namespace fusor
