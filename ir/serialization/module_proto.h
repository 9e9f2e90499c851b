// Modules to and from XLA's HloModuleProto.
#pragma once

#include "ir/module.h"
#include "proto/hlo.pb.h"

namespace fusor {

// The result has been verified. All that is not supported is listed in one error.
absl::StatusOr<Module> FromProto(const proto::HloModuleProto& module);

proto::HloModuleProto ToProto(const Module& module);

}  // namespace fusor
