#include "ir/opcode.h"

#include <algorithm>

namespace fusor {

std::optional<Opcode> OpcodeNamed(std::string_view spelling) {
  const auto* found = std::ranges::find(kOpcodes, spelling, &OpcodeInfo::spelling);
  return found != kOpcodes.end() ? std::optional(found->opcode) : std::nullopt;
}

bool IsElementwise(Opcode opcode) {
  switch (opcode) {
    FUSOR_CASES(ELEMENTWISE) return true;
    FUSOR_CASES(ARRAY) break;
  }
  return false;
}

}  // namespace fusor
