#include "compiler/buffer_assignment.h"

#include "absl/algorithm/container.h"
#include "runtime/device.h"
#include "support/arithmetic.h"

namespace fusor {

using proto::BufferSlice;

int64_t ArenaPlanner::Allocate(int64_t bytes) {
  bytes = RoundUp(std::max<int64_t>(bytes, 1), kBufferAlignment);
  int64_t offset = 0;
  for (const auto& [start, size] : sizes_) {
    if (start - offset >= bytes) break;
    offset = start + size;
  }
  sizes_[offset] = bytes;
  peak_bytes_ = std::max(peak_bytes_, offset + bytes);
  return offset;
}

BufferAssignment::BufferAssignment(const Computation& computation,
                                   const InstructionMap<int64_t>& scratch_bytes) {
  for (const Instruction* op : computation.instructions()) DefineArrays(*op);
  int argument = 0;
  for (const Instruction* parameter : computation.Parameters()) {
    for (const int array : arrays_of_[parameter]) arrays_[array].slice.set_index(argument++);
  }
  int result = 0;
  for (const int array : arrays_of_[computation.root()]) {
    if (BufferSlice& slice = arrays_[array].slice; slice.space() == BufferSlice::ARENA) {
      slice.set_space(BufferSlice::RESULT);
      slice.set_index(result);
    }
    ++result;
  }
  PlaceInArena(computation, scratch_bytes);
}

void BufferAssignment::DefineArrays(const Instruction& op) {
  std::vector<int> used;
  for (const Instruction* operand : op.operands)
    absl::c_copy(arrays_of_[operand], std::back_inserter(used));
  std::vector<int>& arrays = arrays_of_[&op];
  if (op.Is(Opcode::kTuple)) {
    arrays = used;
    return;
  }
  if (op.Is(Opcode::kGetTupleElement)) {
    auto first = used.begin();
    for (int64_t i = 0; i < op.position(); ++i)
      first += std::ssize(op.operand(0)->shape.elements()[i].Leaves());
    arrays.assign(first, first + std::ssize(op.shape.Leaves()));
    return;
  }
  for (const int array : used) arrays_[array].last_use = &op;
  for (const Shape& leaf : op.shape.Leaves()) {
    BufferSlice slice;
    slice.set_size(leaf.bytes());
    slice.set_space(DoesWork(op)               ? BufferSlice::ARENA
                    : op.Is(Opcode::kConstant) ? BufferSlice::CONSTANTS
                                               : BufferSlice::ARGUMENT);
    if (op.Is(Opcode::kConstant)) {
      constants_.resize(RoundUp(std::ssize(constants_), kBufferAlignment));
      slice.set_offset(std::ssize(constants_));
      constants_ += op.get<Literal>().bytes();
    }
    arrays.push_back(static_cast<int>(arrays_.size()));
    arrays_.push_back({slice, &op});
  }
}

void BufferAssignment::PlaceInArena(const Computation& computation,
                                    const InstructionMap<int64_t>& scratch_bytes) {
  InstructionMap<std::vector<int64_t>> freed_after;
  for (const Instruction* op : computation.instructions()) {
    if (!DoesWork(*op)) continue;
    const auto place = [&](BufferSlice& slice, const Instruction* last_use) {
      slice.set_offset(freed_after[last_use].emplace_back(arena_.Allocate(slice.size())));
    };
    for (const int number : arrays_of_[op]) {
      Array& array = arrays_[number];
      if (array.slice.space() == BufferSlice::ARENA) place(array.slice, array.last_use);
    }
    if (const auto bytes = scratch_bytes.find(op);
        bytes != scratch_bytes.end() && bytes->second > 0) {
      BufferSlice& scratch = scratch_[op];
      scratch.set_space(BufferSlice::ARENA);
      scratch.set_size(bytes->second);
      place(scratch, op);
    }
    for (const int64_t offset : freed_after[op]) arena_.Free(offset);
  }
}

BufferAssignment::Slices BufferAssignment::SlicesOf(const Instruction& op) const {
  Slices slices;
  for (const int array : arrays_of_.at(&op)) slices.push_back(arrays_[array].slice);
  return slices;
}

}  // namespace fusor
