// From the file that a command names to a program for its device.
#pragma once

#include <memory>
#include <optional>

#include "compiler/source.h"
#include "tools/commands.h"

namespace fusor {

struct Input : Source {
  static absl::StatusOr<Input> Read(const std::string& path,
                                    ElidedConstants elided = ElidedConstants::kRefuse);

  CompileOptions Options(const DeviceDescription& target, const Flags& flags) const;
  // If there is one that suits the options. Otherwise this says why on standard error.
  std::optional<proto::Executable> StoredProgram(const CompileOptions& options,
                                                 const Flags& flags) const;
  // That, or else this compiles, which changes the module.
  absl::StatusOr<proto::Executable> ProgramFor(Device& device, const Flags& flags);
};

// "auto" takes the GPU if there is one, and says on standard error which it took.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const std::string& name);

}  // namespace fusor
