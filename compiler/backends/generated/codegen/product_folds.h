// The reductions in a product's epilogue.
//
// A thread has the same columns in all its tiles, and folds them in registers. A row is folded
// across one tile, by shuffles. Either way, partial states go to scratch. When all blocks have met,
// a few threads merge each group's states in a fixed order, and store what follows from the
// results.

#pragma once

#include "compiler/backends/generated/codegen/accumulator.h"
#include "compiler/backends/generated/codegen/bump_allocator.h"
#include "compiler/backends/generated/codegen/product_kernel.h"

namespace fusor {

class ProductFolds {
 public:
  ProductFolds(const ProductKernel& kernel, BumpAllocator& scratch);

  // What a thread carries from tile to tile.
  Values Empty() const;
  // Adds a chunk, whose product the stretch has been given.
  Values Add(Stretch& stretch, const Values& state, const Stretch::Tile& tile, const IndexExpr& row,
             const IndexExpr& column) const;
  // After a block's last tile.
  void WriteColumns(const Values& state) const;
  // After all blocks have met.
  void Finish() const;

 private:
  void Write(Stretch& stretch, const Values& state, const IndexExpr& group, const IndexExpr& part,
             Guard guard) const;

  const ProductKernel& k_;
  KernelBuilder& b_;
  // Partial states for each group.
  int64_t parts_;
  // One array of [group, part] for each value of the state.
  std::vector<Pointer> partials_;
};

}  // namespace fusor
