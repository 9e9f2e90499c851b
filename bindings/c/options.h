#pragma once

#include <optional>
#include <string>

#include "compiler/jit.h"

namespace fusor {

// The `options` of fusor_compile. For each that the JSON leaves out, a variable such as FUSOR_DNN
// may have it.
struct UserOptions {
  static absl::StatusOr<UserOptions> Parse(const char* json);

  std::optional<DnnRoute> dnn;
  bool allow_tf32 = true;
  AutotuneOptions autotune;
  // Empty for no pages.
  std::string explain_directory;
};

}  // namespace fusor
