// The reductions across the rows of a kernel that reduces rows.
//
// A thread has the same columns in each of its rows, and folds them in registers. After the last
// row each block writes its totals to scratch. The blocks then wait for one another, and each
// finishes a few of the columns. Every merge has a fixed order.
#pragma once

#include "compiler/backends/generated/codegen/combiner.h"
#include "compiler/backends/generated/codegen/exchange.h"

namespace fusor {

class ColumnFolds {
 public:
  ColumnFolds(ElementalEmitter& elements, const ReductionDomain& domain, const ReductionPlan& plan,
              const ThreadPlace& place);

  // One value for each step and fold, for the loop over rows to carry.
  Values state;

  void Add(const ReductionPass& pass, int64_t step, const IndexExpr& row, const IndexExpr& column);
  // Stores the outputs that depend on the folds.
  void Finish(BumpAllocator& shared, BumpAllocator& scratch, Pointer barrier);

 private:
  Value Identity(size_t fold) const;
  // Merges the vectors of the threads that are a multiple of `width` apart, and deals the totals
  // out: each thread gets the column of its own number, and those a block's threads further on.
  Values MergeInBlock(size_t fold, Value value, int width);
  void WriteTotals(size_t fold, Pointer totals);
  void FinishColumns(const std::vector<Pointer>& totals, const IndexExpr& column, int width);

  ElementalEmitter& elements_;
  IndexEmitter& indices_;
  KernelBuilder& b_;
  const ReductionDomain& domain_;
  const ReductionPlan& plan_;
  const ThreadPlace& place_;
  const Instructions& folds_;
  std::vector<Combiner> combiners_;
  Pointer staging_;
};

}  // namespace fusor
