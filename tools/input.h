// From the file that a command names to a program for its device.
#pragma once

#include <memory>
#include <optional>

#include "ir/module_file.h"
#include "proto/stored.pb.h"
#include "tools/commands.h"

namespace fusor {

// A module, perhaps out of an executable.
struct Input {
  static absl::StatusOr<Input> Read(const std::string& path);

  // The flags' options, where they say anything, and otherwise the executable's.
  CompileOptions Options(const DeviceDescription& target, const Flags& flags) const;
  // If there is one that suits the options. Otherwise this says why on standard error.
  std::optional<proto::Executable> StoredProgram(const CompileOptions& options,
                                                 const Flags& flags) const;
  // That, or else this compiles, which changes the module.
  absl::StatusOr<proto::Executable> ProgramFor(Device& device, const Flags& flags);

  ModuleFile file;
  std::optional<proto::StoredExecutable> stored;
};

// "auto" takes the GPU if there is one, and says on standard error which it took.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const std::string& name);

}  // namespace fusor
