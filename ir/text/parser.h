// Reads HLO text, in XLA's short style (`a = f32[] add(b, c)`) and its long one (`%a = ...`, with
// signatures, metadata and stack-frame tables).
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "proto/hlo.pb.h"

namespace fusor {

bool LooksLikeHloText(std::string_view bytes);

// Checks only the syntax and that names are defined, so that text and protos share one importer.
absl::StatusOr<proto::HloModuleProto> ParseHloText(std::string_view text);

}  // namespace fusor
