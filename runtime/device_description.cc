#include "runtime/device_description.h"

#include <array>

#include "absl/strings/str_join.h"
#include "support/status.h"

namespace fusor {

absl::StatusOr<DeviceDescription> DescribeArch(std::string_view arch) {
  const auto known = std::to_array<DeviceDescription>({
      {"host", "host", 4, 256, 512, 32 << 10, 16 << 10, 0, 4, 256 << 10, 2.0e4, false},
      {"NVIDIA A100", "sm_80", 108, 1024, 2048, 64 << 10, 164 << 10, 1 << 10, 1, 40 << 20, 1.4e6},
      {"NVIDIA A10", "sm_86", 72, 1024, 1536, 64 << 10, 100 << 10, 1 << 10, 1, 6 << 20, 0.5e6},
      {"NVIDIA L4", "sm_89", 58, 1024, 1536, 64 << 10, 100 << 10, 1 << 10, 1, 48 << 20, 0.25e6},
      {},
  });
  std::vector<std::string_view> names;
  for (const DeviceDescription& description : known) {
    if (description.arch == arch) return description;
    names.push_back(description.arch);
  }
  return InvalidArgument("unknown architecture '", arch, "'; choose from ",
                         absl::StrJoin(names, ", "));
}

}  // namespace fusor
