#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace fusor {

// Assembles PTX into a cubin with nvJitLink, which needs no GPU and runs on many threads at once.
absl::StatusOr<std::string> AssemblePtx(const std::string& ptx, const std::string& arch);

}  // namespace fusor
