// Reads HLO text, in XLA's short style (`a = f32[] add(b, c)`) and its long one (`%a = ...`, with
// signatures, metadata and stack-frame tables).
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "proto/hlo.pb.h"

namespace fusor {

bool LooksLikeHloText(std::string_view bytes);

// What to do with `constant({...})`, which XLA's dumps have in place of large constants.
enum class ElidedConstants : uint8_t { kRefuse, kMakeUp };

// Checks only the syntax and that names are defined, so that text and protos share one importer.
absl::StatusOr<proto::HloModuleProto> ParseHloText(
    std::string_view text, ElidedConstants elided = ElidedConstants::kRefuse);

struct LoneInstruction {
  proto::HloInstructionProto proto;
  // By name, in the order that the opcode takes them.
  std::vector<std::string> callees;
};

// Reads what would follow an instruction's operands, such as `dimensions={0}, to_apply=add`.
absl::StatusOr<LoneInstruction> ParseAttributesOf(std::string_view opcode, std::string_view text);

}  // namespace fusor
