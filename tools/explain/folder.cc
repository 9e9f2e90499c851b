#include "tools/explain/folder.h"

#include <filesystem>
#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "compiler/cache/digest.h"
#include "compiler/compiler.h"
#include "ir/serialization/module_proto.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/explain/report.h"

namespace fusor {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPageSuffix = ".fusor.html";
constexpr std::string_view kTitle = "<title>Fusor's executables</title>";
constexpr std::string_view kIndexHead = R"(
<style>
body { font: 16px/1.6 system-ui, sans-serif; margin: 2rem auto; max-width: 60rem; padding: 0 1rem }
td, th { padding: 0 2rem 0 0; text-align: left }
</style>
<h1>Fusor's executables</h1>
<table>
<tr><th>Page, the latest first<th>Compiled (UTC)<th>Module
)";

// Such a name is safe in a page and in a link.
bool IsPlain(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.'; }

absl::Status WriteIndex(const fs::path& folder) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::multimap<fs::file_time_type, std::string, std::greater<>> pages;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); file != fs::end(file); file.increment(error)) {
    const std::string name = file->path().filename();
    if (name.ends_with(kPageSuffix) && std::ranges::all_of(name, IsPlain))
      pages.emplace(file->last_write_time(error), absl::StripSuffix(name, kPageSuffix));
  }
  std::string index =
      absl::StrCat(R"(<!doctype html><html lang="en"><meta charset="utf-8">)", kTitle, kIndexHead);
  for (const auto& [time, stem] : pages) {
    const absl::Time written = absl::FromChrono(
        std::chrono::time_point_cast<std::chrono::seconds>(std::chrono::file_clock::to_sys(time)));
    absl::StrAppend(&index, "<tr><td><a href=\"", stem, kPageSuffix, "\">", stem, "</a><td>",
                    absl::FormatTime("%F %T", written, absl::UTCTimeZone()), "<td><a href=\"", stem,
                    ".pb\">HLO</a>\n");
  }
  return WriteFile(folder / "index.html", index + "</table>\n</html>\n");
}

}  // namespace

absl::StatusOr<std::string> ExplainModule(Module& module, CompileOptions options) {
  if (options.device.is_host()) options.device = {};
  Report report(module);
  options.listener = &report;
  ASSIGN_OR_RETURN(const proto::Executable program, Compile(module, options, Stage::kAssembly));
  return std::move(report).Page(module, program, options.device);
}

absl::Status AddToFolder(const std::string& folder, const proto::HloModuleProto& module,
                         const CompileOptions& options) {
  const std::string index_path = fs::path(folder) / "index.html";
  if (const auto index = ReadFile(index_path); index.ok() && !absl::StrContains(*index, kTitle))
    return InvalidArgument(index_path,
                           " is not Fusor's, and would be replaced; name another folder");
  ASSIGN_OR_RETURN(Module copy, FromProto(module));
  const std::string bytes = module.SerializeAsString();
  const fs::path stem =
      fs::path(folder) / absl::StrCat(copy.name().substr(0, 80), "-", Digest(bytes).substr(0, 12));
  std::error_code reported_by_the_write;
  fs::create_directories(folder, reported_by_the_write);
  RETURN_IF_ERROR(WriteFile(stem.string() + ".pb", bytes));
  ASSIGN_OR_RETURN(const std::string page, ExplainModule(copy, options));
  RETURN_IF_ERROR(WriteFile(absl::StrCat(stem.string(), kPageSuffix), page));
  return WriteIndex(folder);
}

}  // namespace fusor
