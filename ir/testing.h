// Short ways for tests to write modules.
#pragma once

#include "absl/strings/str_replace.h"
#include "ir/serialization/module_file.h"
#include "support/testing.h"

namespace fusor {

// A module whose entry has this body, and that may call add, maximum, ge and `computations`.
// Each `T` that starts a shape stands for the type.
inline std::string ModuleWith(std::string_view body, std::string_view type = "f32",
                              std::string_view computations = "") {
  const auto function = [](std::string_view name, std::string_view root) {
    return absl::StrCat(name, " {\n a = T[] parameter(0)\n b = T[] parameter(1)\n ROOT c = ", root,
                        "\n}\n");
  };
  const std::string text = absl::StrCat("HloModule test\n", function("add", "T[] add(a, b)"),
                                        function("maximum", "T[] maximum(a, b)"),
                                        function("ge", "pred[] compare(a, b), direction=GE"),
                                        computations, "\nENTRY main {\n", body, "\n}\n");
  return absl::StrReplaceAll(text, {{"T[", absl::StrCat(type, "[")}});
}

}  // namespace fusor
