#pragma once

#include "ir/module.h"

namespace fusor {

// What follows the operands in HLO text, apart from the callees: ", name=value" for each attribute.
std::string AttributesToString(const Instruction& op);

}  // namespace fusor
