#include "tools/overwrites.h"

#include <array>
#include <filesystem>
#include <fstream>

#include "compiler/cache/stored_executable.h"
#include "compiler/passes/pass.h"
#include "support/status.h"

namespace fusor {
namespace {

namespace fs = std::filesystem;

bool IsSameFile(const fs::path& a, const fs::path& b) {
  std::error_code one_is_absent;
  return fs::is_regular_file(a, one_is_absent) && fs::equivalent(a, b, one_is_absent);
}

bool IsExecutable(const std::string& path) {
  std::array<char, 16> start = {};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return LooksPacked({start.data(), start.size()});
}

}  // namespace

absl::Status CheckThatInputsSurvive(const Flags& flags, bool compiles) {
  std::vector<fs::path> outputs = {flags.outputs, flags.trace_file};
  // An executable that is compiled again keeps all that it held.
  if (!compiles || flags.emit || !IsSameFile(flags.output_file, flags.module) ||
      !IsExecutable(flags.module))
    outputs.emplace_back(flags.output_file);
  std::error_code has_no_dumps;
  for (const fs::path& file : fs::directory_iterator(flags.dump_directory, has_no_dumps)) {
    if (IsNameOfADump(file.filename().native())) outputs.push_back(file);
  }
  for (const fs::path& output : outputs) {
    const auto is_replaced = [&](const std::string& input) { return IsSameFile(output, input); };
    if (!is_replaced(flags.module) && std::ranges::none_of(flags.inputs, is_replaced)) continue;
    return InvalidArgument(output.native(), ": the output would replace ",
                           is_replaced(flags.module) ? "the module" : "an input",
                           "; name another file");
  }
  return absl::OkStatus();
}

}  // namespace fusor
