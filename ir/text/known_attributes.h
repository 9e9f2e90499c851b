// The attributes that text may have: those that Fusor reads, and those that XLA writes and that
// cannot change a result on one device. Skipping any other might give a wrong answer.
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

// Why the instruction cannot have this attribute. Nothing if it can, or if Fusor lacks the
// instruction altogether, which the importer reports.
std::optional<std::string> WhyUnknown(std::string_view attribute,
                                      const proto::HloInstructionProto& instruction);

bool IsIgnoredOnAModule(std::string_view attribute);
bool IsIgnoredOnAComputation(std::string_view attribute);

}  // namespace fusor
