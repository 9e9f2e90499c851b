// What a user hands to the compiler.
#pragma once

#include <optional>

#include "compiler/options.h"
#include "ir/serialization/module_file.h"
#include "proto/stored.pb.h"

namespace fusor {

// A module, perhaps out of a stored executable.
struct Source {
  static absl::StatusOr<Source> Parse(std::string_view bytes,
                                      ElidedConstants elided = ElidedConstants::kRefuse);

  // The user's options, where they say anything, and otherwise the executable's.
  CompileOptions Options(const DeviceDescription& target, std::optional<DnnRoute> dnn,
                         bool allow_tf32) const;

  ModuleFile file;
  std::optional<proto::StoredExecutable> stored;
};

}  // namespace fusor
