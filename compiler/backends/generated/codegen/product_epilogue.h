// What happens to a tile's sums.
//
// Tensor cores leave a thread two adjacent sums at a time. So the tile passes through shared
// memory, and the epilogue is then an ordinary loop over 16-byte chunks of its rows.
//
// With a split depth the sums go to scratch instead, and the epilogue runs when all blocks have
// met.

#pragma once

#include "compiler/backends/generated/codegen/product_folds.h"

namespace fusor {

class ProductEpilogue {
 public:
  ProductEpilogue(const ProductKernel& kernel, const ProductFolds& folds, BumpAllocator& scratch);

  // No warp needs `stage` once they have all come here. Returns the folds' new state.
  Values FinishTile(const Values& sums, Value tile, Pointer stage, Values state) const;
  // After all blocks have met.
  void AddUpSplits() const;

 private:
  using PairVisitor =
      absl::FunctionRef<void(const IndexExpr& row, const IndexExpr& column, Value pair)>;
  void ForEachPair(const Stretch& stretch, const Values& sums, int half, PairVisitor visit) const;
  void WritePartialSums(const Values& sums, Value tile) const;
  void Stage(const Values& sums, Value tile, Pointer stage, int round) const;
  Values RunPasses(Value tile, Pointer stage, int round, Value batch, Values state) const;
  void Output(Stretch& stretch, const IndexExpr& batch, const IndexExpr& row,
              const IndexExpr& column) const;

  const ProductKernel& k_;
  KernelBuilder& b_;
  const ProductFolds& folds_;
  // As [tile, row, column].
  Pointer partial_sums_;
};

}  // namespace fusor
