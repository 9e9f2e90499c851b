// The one elemental emitter, which serves every kernel: it gives any element of any instruction of
// a fusion, and computes each (instruction, index) once.
//
// Asking for an element outside its array is safe, because loads guard themselves. So padding and
// ragged edges become selects rather than branches, and a thread's loads can all be in flight.
#pragma once

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/backends/fusion_view.h"
#include "compiler/backends/generated/codegen/elementwise.h"
#include "compiler/backends/generated/codegen/index_emitter.h"
#include "compiler/index/access.h"
#include "compiler/index/chunks.h"

namespace fusor {

class ElementalEmitter {
 public:
  // The view's inputs and then its outputs are these of the kernel's arguments, or else the first.
  ElementalEmitter(IndexEmitter& indices, const FusionView& view,
                   absl::Span<const int> arguments = {});

  IndexEmitter& indices() const { return indices_; }
  KernelBuilder& builder() const { return b_; }

  Value Evaluate(const Instruction* op, const Index& index);

  // Supplies an element that is already at hand.
  void Provide(const Instruction* op, const Index& index, Value value) {
    values_[{op, index}] = value;
  }
  // Supplies the thread's own part of a reduction or a product, the only one that it may read.
  void ProvideResult(const Instruction* op, Value value) { results_[op] = value; }
  Pointer BufferOf(const Instruction* array) const { return buffers_.at(array); }
  // For the inputs with more than `count` elements, from now on.
  void SetLoadPolicy(CachePolicy policy, int64_t count) { load_policy_ = {policy, count}; }

  // Computes an element of an output, and queues its store under `guard`.
  void Output(const Instruction* output, const Index& index, const Guard& guard);
  // Stores an aligned chunk at once, if it lies inside the output.
  void StoreRun(const Instruction* output, const IndexExpr& offset, Value values);
  // Stores what is queued, in chunks as wide as it allows.
  void FlushStores(CachePolicy policy = CachePolicy::kNormal);

 private:
  struct StoreQueue {
    std::vector<Chunk> elements;
    Values values;
  };

  Value Compute(const Instruction& op, const Index& index);
  Value Load(const Instruction& input, const Index& index);
  Value LookUp(const Instruction& op, const Index& index);
  IndexExpr ClampedStart(const Lookup::Start& start);

  IndexEmitter& indices_;
  KernelBuilder& b_;
  const FusionView& view_;
  std::pair<CachePolicy, int64_t> load_policy_ = {CachePolicy::kNormal, 0};
  InstructionMap<Pointer> buffers_;
  InstructionMap<Value> results_;
  // Set while lanes are computed one by one. A reduction's result may have all of them.
  std::optional<int> lone_lane_;
  InstructionMap<StoreQueue> stores_;
  absl::flat_hash_map<std::pair<const Instruction*, Index>, Value> values_;
  absl::flat_hash_map<std::pair<const Instruction*, Chunk>, Value> chunks_;
  absl::flat_hash_map<std::tuple<const Instruction*, Index, int64_t>, IndexExpr> starts_;
};

}  // namespace fusor
