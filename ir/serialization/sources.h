#pragma once

#include <string>

#include "proto/hlo.pb.h"

namespace fusor {

// The framework's name for an instruction's op, and then the line of the user's that made it, as
// far as the module says. Otherwise the instruction's own name.
std::string SourceOf(const proto::HloInstructionProto& instruction,
                     const proto::StackFrameIndexProto& frames);

}  // namespace fusor
