#include "compiler/cache/disk_cache.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/cache/digest.h"
#include "support/file.h"

namespace fusor {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".cached";
// Every compile lists them all.
constexpr int kMaxFiles = 8192;

// The directory may hold the user's files too. What a killed writer left counts as ours.
bool IsOurs(std::string_view name) {
  return name.size() > kDigestLength && name.substr(kDigestLength).starts_with(kExtension) &&
         std::ranges::all_of(name.substr(0, kDigestLength), absl::ascii_isxdigit);
}

}  // namespace

std::string DiskCache::DefaultDirectory() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0')
    return absl::StrCat(cache, "/fusor/executables");
  const char* home = std::getenv("HOME");
  return home != nullptr ? absl::StrCat(home, "/.cache/fusor/executables") : "";
}

std::optional<std::string> DiskCache::Read(std::string_view key) const {
  const fs::path path = directory_ / absl::StrCat(Digest(key), kExtension);
  absl::StatusOr<std::string> contents = ReadFile(path);
  if (!contents.ok()) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return *std::move(contents);
}

void DiskCache::Write(std::string_view key, std::string_view contents) const {
  std::error_code ignored;
  fs::create_directories(directory_, ignored);
  if (std::ssize(contents) <= max_bytes_)
    WriteFile(directory_ / absl::StrCat(Digest(key), kExtension), contents).IgnoreError();
}

void DiskCache::Trim() const {
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (fs::directory_iterator file(directory_, error); file != fs::end(file);
       file.increment(error)) {
    if (IsOurs(file->path().filename().native()))
      entries.emplace_back(file->last_write_time(error), file->path());
  }
  std::ranges::sort(entries, std::greater());
  int64_t kept_bytes = 0;
  int kept_files = 0;
  for (const auto& [time, path] : entries) {
    const uintmax_t bytes = fs::file_size(path, error);
    if (!error) kept_bytes += static_cast<int64_t>(bytes);
    if (++kept_files > kMaxFiles || kept_bytes > max_bytes_) fs::remove(path, error);
  }
}

}  // namespace fusor
