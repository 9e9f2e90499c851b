#pragma once

#include "compiler/backends/fitted.h"
#include "compiler/backends/generated/plan/product_plan.h"
#include "compiler/backends/generated/plan/trace.h"
#include "runtime/device_description.h"

namespace fusor {

// Prices the plans of one fusion. It traces the prologues and the epilogue once, for all of them.
class ProductCost {
 public:
  ProductCost(const FusionView& view, const ProductDomain& domain, const DeviceDescription& device);

  bool is_too_long() const { return is_too_long_; }
  // What a thread needs, at its most.
  int Registers(const ProductPlan& plan) const;
  // Whether the epilogue has loads to keep in flight.
  bool epilogue_loads() const { return epilogue_.each.words > 0; }
  // Machine instructions in one pass of the epilogue.
  double epilogue_instructions() const { return epilogue_.each.instructions; }
  fitted::TimeTerms Estimate(const ProductPlan& plan) const;

 private:
  struct Work {
    double instructions = 0;
    // Loaded from global memory, and not fetched ahead.
    int words = 0;
  };
  // A thread's chunks have the same columns, so they share some work.
  struct ChunkWork {
    Work once;
    Work each;
  };

  using Visit = absl::FunctionRef<void(Trace&, const IndexExpr& line, const IndexExpr& lane)>;
  ChunkWork TraceChunks(int lanes, int64_t lines, int64_t length, const Instructions& streams,
                        Visit visit);
  double TensorCycles(const ProductPlan& plan) const;
  double PrologueInstructions(const ProductPlan& plan) const;
  double EpilogueInstructions(const ProductPlan& plan) const;
  double TileLatencyUs(const ProductPlan& plan) const;

  const FusionView& view_;
  const ProductDomain& domain_;
  const DeviceDescription& device_;
  std::array<ChunkWork, 2> prologues_;
  ChunkWork epilogue_;
  int state_words_ = 0;
  bool is_too_long_ = false;
};

}  // namespace fusor
