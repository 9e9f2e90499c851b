// The structure of a fusion with reductions, whatever its spelling.
//
// Its elements fall into groups (channels, rows), and each group is reduced on its own. The fusion
// may go on once a result is known, so it is a series of passes over a group's elements:
//
//   softmax       pass 0: max         pass 1: sum of exp(x - max)        pass 2: write y
//   batch norm    pass 0: moments     pass 1: write y
//
// Where the groups are rows, the fusion may also fold its columns, as a layer norm's gradient does
// for its scale. Those results come only after the last row, so nothing but outputs may need them.
#pragma once

#include <vector>

#include "compiler/backends/fusion_view.h"
#include "compiler/backends/generated/plan/repeated_folds.h"
#include "compiler/index/index.h"

namespace fusor {

// One running state, and the instructions that are components of its result.
using Fold = Instructions;

// Puts a reduction with those that it shares a state with.
void AddToFolds(const Instruction* op, std::vector<Fold>& folds);
// The place in a reduction's result of one element of its operand.
IndexExpr ResultOffset(const Instruction& op, const Index& element);

struct ReductionPass {
  std::vector<Fold> folds;
  // Outputs with a value for each element, or for each position if they are pooled.
  Instructions outputs;
  Instructions column_folds;
};

class ReductionDomain {
 public:
  // Fails, with the reason, if the fusion cannot be one kernel.
  static absl::StatusOr<ReductionDomain> Of(const FusionView& view);
  // The same, with a patch of neighbours at each position, so that they share their loads.
  // `patch` has its extents along the last reduced dimensions.
  ReductionDomain InPatches(const Dims& patch) const;
  bool Admits(const Dims& patch) const;

  int64_t groups() const { return groups_; }
  // A group is visited one position at a time. A position is one element, a patch or, when a pool
  // follows, the elements of one window.
  int64_t positions() const { return positions_; }
  int64_t position_elements() const;
  // Whether adjacent elements belong to one group, as in a row, or to adjacent ones, as in NHWC.
  bool minor_is_reduced() const { return minor_is_reduced_; }
  // How many positions, or groups, are adjacent in memory.
  int64_t minor_run() const { return minor_run_; }

  const std::vector<ReductionPass>& passes() const { return passes_; }
  // Outputs with one value for each group.
  const Instructions& group_outputs() const { return group_outputs_; }
  // The reductions across groups of all the passes, and the outputs that depend on them.
  const Instructions& column_folds() const { return column_folds_; }
  const Instructions& column_outputs() const { return column_outputs_; }
  bool repeats_folds() const { return !repeated_.empty(); }
  // Whether the kept values are matrices that only multiply a vector. They are loaded before all
  // else, and arrive while the kernel before this one or the repeated folds still run.
  bool preloads() const { return preloads_; }
  // Otherwise, the smallest set of values, in bytes, that saves later passes from reading memory
  // again.
  const Instructions& kept() const { return kept_; }

  // The indices into `array`, which has a value for each element or position, at one position.
  std::vector<Index> IndicesAt(const Instruction& array, const IndexExpr& group,
                               const IndexExpr& position) const;

 private:
  explicit ReductionDomain(const FusionView& view) : repeated_(view) {}

  void FindColumns(const FusionView& view);
  absl::Status FindShape(const FusionView& view);
  absl::Status FindPasses(const FusionView& view);
  absl::Status FindRepeatedRows(const FusionView& view);
  void VisitGroup(Trace& trace, const IndexExpr& group, const IndexExpr& position) const;
  absl::Status CheckIndexing(const FusionView& view) const;
  absl::Status CheckColumns(const FusionView& view) const;
  void ChooseKept(const FusionView& view);
  Instructions ElementsReadBy(absl::Span<const ReductionPass> passes, const FusionView& view,
                              const InstructionSet& available) const;
  bool IsPerElement(const Instruction& array) const;

  RepeatedFolds repeated_;
  // The other reductions.
  Instructions own_folds_;
  Dims dims_;
  Dims kept_dimensions_;
  Dims reduced_dimensions_;
  // The pool's window, the patch or all ones, and dims_ divided by it.
  Dims window_;
  Dims pooled_dims_;
  int64_t groups_ = 1;
  int64_t positions_ = 1;
  bool minor_is_reduced_ = true;
  int64_t minor_run_ = 1;
  // How many reductions, one after another, each instruction waits for.
  InstructionMap<int> level_;
  std::vector<ReductionPass> passes_;
  Instructions group_outputs_;
  Instructions column_folds_;
  Instructions column_outputs_;
  // The column folds, and whatever depends on them.
  InstructionSet after_rows_;
  Instructions kept_;
  bool preloads_ = false;
};

// The values that a pass reads at each position: its folds' operands and its outputs.
Instructions RootsOf(const ReductionPass& pass);

}  // namespace fusor
