// What the parts of the product emitter share.

#pragma once

#include "compiler/backends/generated/codegen/elemental_emitter.h"
#include "compiler/backends/generated/plan/product_plan.h"

namespace fusor {

struct ProductKernel {
  Value Int(int64_t value) const { return b.Integer(Type::kS32, value); }
  // A thread has 4 sums for every 8 columns of a slab: 2 adjacent ones, and those 8 rows further
  // down.
  int FirstSum(int slab, int column) const { return (slab * plan.columns + column) / 2; }
  // The stage of the ring that holds a block's step of this number, counted through all its tiles.
  Value StageOf(Value count) const;
  Pointer StageAt(Value stage) const;
  // Where an operand lies in a stage. Its streams follow both operands.
  Pointer TileIn(Pointer stage, int side) const;

  const FusionView& view;
  const ProductDomain& domain;
  const ProductPlan& plan;
  KernelBuilder& b;
  Pointer shared;
};

// The indices and elements of one stretch of the kernel. Each stretch starts afresh, so that the
// registers which hold the sums are not crowded by values that another stretch has hoisted.
class Stretch {
 public:
  struct Tile {
    IndexExpr split;
    IndexExpr batch;
    // Its place among the tiles, down and across.
    std::array<IndexExpr, 2> place;
    // Its first row and column.
    std::array<IndexExpr, 2> start;
  };

  Stretch(const ProductKernel& kernel, int lanes);

  Tile Locate(const IndexExpr& number);
  Tile Locate(Value number);
  // A byte of a line that is `pitch` bytes long. The 16-byte chunks of 8 lines are permuted, as
  // tensor cores expect, which also keeps a column's chunks in different banks.
  Pointer Swizzled(Pointer base, const IndexExpr& line, const IndexExpr& byte, int pitch);
  // An element of an operand's tile.
  Pointer InTile(Pointer tile, int side, const IndexExpr& along, const IndexExpr& depth);
  // In a tile: the row of a thread's sums, for one of its slabs and the upper or lower 8 rows.
  IndexExpr RowOfSums(int slab, int half) const;

  IndexEmitter indices;
  ElementalEmitter elements;
  const IndexExpr thread;
  const IndexExpr lane;

 private:
  const ProductKernel& kernel_;
};

}  // namespace fusor
