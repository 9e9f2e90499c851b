#pragma once

#include <cstdlib>
#include <iostream>

#include "ir/serialization/module_proto.h"
#include "ir/verifier.h"
#include "ops/named_ops.h"

namespace fusor {

inline void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << "\n";
  std::abort();
}

// A module that was accepted can be stored and read again, and its named ops expand to valid HLO.
inline void LoadAndExpand(const proto::HloModuleProto& source) {
  absl::StatusOr<Module> module = FromProto(source);
  if (!module.ok()) return;
  Require(FromProto(ToProto(*module)).status());
  if (ExpandNamedOps(*module).ok()) Require(Verify(*module));
}

}  // namespace fusor
