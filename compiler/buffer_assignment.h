#pragma once

#include <map>
#include <vector>

#include "ir/module.h"
#include "proto/executable.pb.h"

namespace fusor {

// First-fit allocation of offsets in one buffer, which grows as needed.
class ArenaPlanner {
 public:
  int64_t Allocate(int64_t bytes);
  void Free(int64_t offset) { sizes_.erase(offset); }
  int64_t peak_bytes() const { return peak_bytes_; }

 private:
  std::map<int64_t, int64_t> sizes_;  // By offset.
  int64_t peak_bytes_ = 0;
};

// Gives every array of a scheduled computation its place. A result is computed where the caller
// wants it; other arrays share the arena, each from its writer to its last reader.
class BufferAssignment {
 public:
  using Slices = std::vector<proto::BufferSlice>;

  // `scratch_bytes` is what an instruction needs only while it runs.
  BufferAssignment(const Computation& computation, const InstructionMap<int64_t>& scratch_bytes);

  // One for each array of the instruction's value.
  Slices SlicesOf(const Instruction& op) const;
  const proto::BufferSlice& ScratchOf(const Instruction& op) const { return scratch_.at(&op); }
  int64_t arena_bytes() const { return arena_.peak_bytes(); }
  const std::string& constants() const { return constants_; }

 private:
  struct Array {
    proto::BufferSlice slice;
    const Instruction* last_use;
  };

  void DefineArrays(const Instruction& op);
  void PlaceInArena(const Computation& computation, const InstructionMap<int64_t>& scratch_bytes);

  std::vector<Array> arrays_;
  InstructionMap<std::vector<int>> arrays_of_;
  InstructionMap<proto::BufferSlice> scratch_;
  ArenaPlanner arena_;
  std::string constants_;
};

// Whether the instruction becomes a thunk, as opposed to naming arrays that exist.
inline bool DoesWork(const Instruction& op) {
  return op.Is(Opcode::kFusion) || op.kind() == OpKind::kLibrary;
}

}  // namespace fusor
