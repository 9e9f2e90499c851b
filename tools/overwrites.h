#pragma once

#include "tools/commands.h"

namespace fusor {

// Refuses a command that would write over a file that it reads, under whatever name.
absl::Status CheckThatInputsSurvive(const Flags& flags, bool compiles);

}  // namespace fusor
