#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "proto/executable.pb.h"

namespace fusor {

// What runs each fusion of a module.
struct Implementations {
  std::vector<proto::Executable> programs;
  InstructionMap<int> program_of;
  // For the entry's instructions that are not on stream 0.
  InstructionMap<int> stream_of;
};

// Turns a scheduled computation into an executable.
proto::Executable EmitThunks(const Computation& entry, absl::Span<const Donation> donations,
                             const Implementations& chosen, const std::string& arch);

// The name of the instruction whose work a thunk does, alone or with those beside it.
std::string_view InstructionNameOf(const proto::Thunk& thunk);

}  // namespace fusor
