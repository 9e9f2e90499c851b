#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/host/grid_emulator.h"

namespace fusor {

struct LoadedObject {
  HostKernel entry;
  // Keeps the code in memory.
  std::shared_ptr<void> owner;
};

// Links an object file into the process, against the emulated primitives and libm.
absl::StatusOr<LoadedObject> LoadObject(const std::string& object, const std::string& entry);

}  // namespace fusor
