#pragma once

#include <vector>

#include "compiler/schedule/dataflow.h"
#include "proto/executable.pb.h"

namespace fusor {

// How an output of an instruction stands to one of its inputs. Tuples are flattened on both sides.
struct Reuse {
  enum class Kind : uint8_t {
    // The output is the input.
    kUnchanged,
    // The output may take the input's memory.
    kOverwrites,
    // The output must start with the input's contents: in the same memory, or else as a copy.
    kUpdates,
    // The same, but the instruction also reads the input, which must stay as it is.
    kUpdatesCopy,
  };

  Kind kind;
  int output;
  int input;
};

struct BufferNeeds {
  // Needed only while the instruction runs.
  int64_t scratch_bytes = 0;
  std::vector<Reuse> reuses;
  // On another stream. Its arrays then get their memory a few steps early and keep it a few steps
  // longer, so that the steps around it need not wait for that memory.
  bool runs_aside = false;
};

// Gives every array of a scheduled computation its place. A result is computed where the caller
// wants it; other arrays share the arena, each from its writer to its last reader.
class BufferAssignment {
 public:
  using Slices = std::vector<proto::BufferSlice>;

  // Appends the computation's constants to `constants`. A loop's body may update an argument in
  // place, if that is how it makes the same result.
  BufferAssignment(const Computation& computation, InstructionMap<BufferNeeds> needs,
                   std::string& constants, bool is_loop_body = false);

  // One for each array of the instruction's value.
  Slices SlicesOf(const Instruction& op) const { return SlicesOf(arrays_of_.at(&op)); }
  Slices InputsOf(const Instruction& op) const { return SlicesOf(InputArrays(op)); }
  const proto::BufferSlice& ScratchOf(const Instruction& op) const { return scratch_.at(&op); }
  const std::vector<Reuse>& ReusesOf(const Instruction& op) const { return needs_.at(&op).reuses; }
  bool UpdatesArgument(int index) const { return arrays_[arguments_[index]].heir != kNone; }
  int64_t arena_bytes() const { return arena_bytes_; }

 private:
  static constexpr int kNone = -1;

  struct Array {
    proto::BufferSlice slice;
    // Null once the array has its place.
    const Instruction* writer;
    // Null for a result.
    const Instruction* last_use;
    // The array that takes over this one's memory.
    int heir = kNone;
    // The number of the last step that should keep off its memory.
    int busy_until = 0;
  };

  std::vector<int> InputArrays(const Instruction& op) const;
  Slices SlicesOf(const std::vector<int>& arrays) const;
  void DefineArrays(const Instruction& op, std::string& constants);
  void FindHeirs(const Instruction& op);
  int LastHeir(int array) const;
  void Bequeath(int array);
  void PlaceInArena(const Computation& computation);

  InstructionMap<BufferNeeds> needs_;
  std::vector<Array> arrays_;
  std::vector<int> arguments_;
  InstructionMap<std::vector<int>> arrays_of_;
  InstructionMap<proto::BufferSlice> scratch_;
  int64_t arena_bytes_ = 0;
};

}  // namespace fusor
