#include "bindings/c/options.h"

#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "ir/op_options.h"
#include "support/file.h"
#include "support/status.h"

namespace fusor {
namespace {

constexpr std::array<std::string_view, 5> kNames = {"autotune", "cache_dir", "dnn", "explain_dir",
                                                    "tf32"};

absl::Status Set(UserOptions& options, std::string_view name, const OpOption& option) {
  const auto* word = std::get_if<std::string>(&option.value);
  const auto* number = std::get_if<double>(&option.value);
  const auto must_be = [&](std::string_view what) {
    return InvalidArgument(name, " must be ", what, "; got ", ToJson(option));
  };
  if (name == "dnn") {
    if (word == nullptr || !DnnRoutes().contains(*word)) return must_be("auto, cudnn or generated");
    options.dnn = DnnRoutes().at(*word);
  } else if (name == "tf32") {
    if (!std::holds_alternative<bool>(option.value)) return must_be("true or false");
    options.allow_tf32 = std::get<bool>(option.value);
  } else if (name == "autotune") {
    if (number == nullptr || *number != std::clamp(std::round(*number), 0.0, 1000.0))
      return must_be("a whole number from 0 to 1000");
    options.autotune.candidates = static_cast<int>(*number);
  } else if (name == "cache_dir") {
    if (word == nullptr) return must_be("a path, or empty for no cache");
    options.autotune.cache_directory = *word;
  } else if (name == "explain_dir") {
    if (word == nullptr) return must_be("a path, or empty for no pages");
    options.explain_directory = ExpandHome(*word);
  } else {
    return InvalidArgument("there is no '", name, "', only ", absl::StrJoin(kNames, ", "));
  }
  return absl::OkStatus();
}

OpOption ReadVariable(std::string_view name, std::string_view text) {
  if (bool flag = false; name == "tf32" && absl::SimpleAtob(text, &flag)) return flag;
  if (double number = 0; name == "autotune" && absl::SimpleAtod(text, &number)) return number;
  return text;
}

}  // namespace

absl::StatusOr<UserOptions> UserOptions::Parse(const char* json) {
  ASSIGN_OR_RETURN(const OpOptions given,
                   At("options", ParseOpOptions(absl::NullSafeStringView(json))));
  UserOptions options;
  for (const std::string_view name : kNames) {
    const std::string variable = "FUSOR_" + absl::AsciiStrToUpper(name);
    const char* text = std::getenv(variable.c_str());
    if (text == nullptr || given.contains(name) || (*text == '\0' && name != "cache_dir")) continue;
    RETURN_IF_ERROR(At(variable, Set(options, name, ReadVariable(name, text))));
  }
  for (const auto& [name, option] : given)
    RETURN_IF_ERROR(At("options", Set(options, name, option)));
  return options;
}

}  // namespace fusor
