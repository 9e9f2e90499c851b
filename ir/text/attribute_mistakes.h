// An attribute that the parser does not read is skipped, since XLA keeps adding hints. These are
// the cases where that would silently change the result.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "proto/hlo.pb.h"

namespace fusor {

using AttributeNames = absl::flat_hash_set<std::string_view>;

// An attribute that the opcode cannot do without, and that is not `given`.
std::optional<std::string_view> MissingAttribute(std::string_view opcode,
                                                 const AttributeNames& given);

// What is wrong with one of the `given`, if it looks meant for something else.
std::optional<std::string> MistakeIn(std::string_view attribute,
                                     const proto::HloInstructionProto& instruction,
                                     const AttributeNames& given);

}  // namespace fusor
