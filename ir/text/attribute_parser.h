#pragma once

#include <string_view>

#include "ir/text/scanner.h"
#include "proto/hlo.pb.h"

namespace fusor {

// Reads the value of the attribute `name` into its field. Attributes that mean nothing on one
// device (metadata, sharding and the like) are skipped.
void ParseAttribute(Scanner& scanner, std::string_view name, proto::HloInstructionProto& target);

}  // namespace fusor
