// Brings the operands of a product into the ring of stages.
//
// The copy engine fetches an operand that lies in memory as a matrix. Any other is fetched in
// chunks, by the very threads that later run its prologue on them. So a prologue needs no barrier
// of its own.

#pragma once

#include "compiler/backends/generated/codegen/emitted_kernel.h"
#include "compiler/backends/generated/codegen/product_kernel.h"

namespace fusor {

class OperandPipeline {
 public:
  // Adds its tensor maps to the launch. They are the kernel's arguments from `first_map` on.
  OperandPipeline(const ProductKernel& kernel, int first_map, proto::LaunchShape& launch);

  // Starts on a block's step of this number, if it has so many. Its stage must be free.
  void Fetch(Value count);
  // Finishes the thread's own chunks of that step, which is `step` of `tile`. The block sees them
  // after a barrier.
  void ReceiveChunks(Value count, Value tile, Value step);
  // Waits for the copy engine.
  void ReceiveBoxes(Value count);

 private:
  // One of a thread's chunks of an operand.
  struct Piece {
    Access element;
    // Of the first lane.
    IndexExpr offset;
    Pointer target;
    // Of each stream.
    std::vector<Pointer> slots;
  };

  bool UsesMap(int side) const { return k_.plan.UsesTensorMap(k_.domain, side); }
  int lanes() const;
  Pointer BarrierOf(Value stage) const;
  IndexExpr FirstDepth(Stretch& stretch, const Stretch::Tile& tile, Value step) const;
  std::vector<Piece> PiecesOf(Stretch& stretch, int side, const Stretch::Tile& tile, Value step,
                              Value stage) const;
  void FetchBoxes(Value tile, Value step, Value stage);
  void FetchChunks(int side, Value tile, Value step, Value stage);
  void RunPrologue(int side, Value tile, Value step, Value stage);

  const ProductKernel& k_;
  KernelBuilder& b_;
  std::array<Pointer, 2> maps_;
};

}  // namespace fusor
