#include "ir/opcode.h"

#include <array>

namespace fusor {
namespace {

constexpr std::array kOpcodes = {
#define FUSOR_ROW(enumerator, spelling, operands, callees, kind) \
  OpcodeInfo{spelling, operands, callees, OpKind::kind},
    FUSOR_OPCODES(FUSOR_ROW)
#undef FUSOR_ROW
};

}  // namespace

const OpcodeInfo& InfoOf(Opcode opcode) { return kOpcodes[static_cast<int>(opcode)]; }

std::optional<Opcode> OpcodeNamed(std::string_view spelling) {
  for (size_t i = 0; i < kOpcodes.size(); ++i) {
    if (kOpcodes[i].spelling == spelling) return static_cast<Opcode>(i);
  }
  return std::nullopt;
}

}  // namespace fusor
