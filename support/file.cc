#include "support/file.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "support/status.h"

namespace fusor {
namespace {

namespace fs = std::filesystem;

bool WriteAll(const std::string& path, std::string_view contents,
              fs::perms permissions = fs::perms::unknown) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return false;
  // Some file systems have none to set.
  if (permissions != fs::perms::unknown) fchmod(fileno(file), static_cast<mode_t>(permissions));
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  return std::fclose(file) == 0 && written;
}

}  // namespace

std::string ExpandHome(std::string_view path) {
  if (!path.starts_with('~')) return std::string(path);
  const std::string start(path.substr(0, path.find('/')));
  glob_t found = {};
  const bool is_known =
      glob(start.c_str(), GLOB_TILDE | GLOB_NOCHECK | GLOB_NOESCAPE, nullptr, &found) == 0 &&
      found.gl_pathv[0][0] == '/';
  const std::string home = is_known ? found.gl_pathv[0] : start;
  globfree(&found);
  return absl::StrCat(home, path.substr(start.size()));
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  const absl::Status too_large =
      InvalidArgument(path, ": it is over the limit of ", max_bytes, " bytes");
  std::error_code has_no_size;
  const uintmax_t size = std::filesystem::file_size(path, has_no_size);
  if (!has_no_size && size > max_bytes) return too_large;

  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  std::string contents;
  contents.reserve(has_no_size ? 0 : size);
  std::array<char, 1 << 16> chunk;
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    contents.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (contents.size() > max_bytes) return too_large;
  }
  if (!file || std::ferror(file.get()) != 0) {
    return InvalidArgument(path, ": cannot read: ", std::strerror(errno));
  }
  return contents;
}

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  const auto failure = [&] {
    return absl::UnavailableError(absl::StrCat(path, ": cannot write: ", std::strerror(errno)));
  };
  // A rename would replace a link, a pipe or a device instead of writing to it.
  std::error_code ignored;
  const bool is_file = fs::is_regular_file(path, ignored);
  const std::string target = is_file ? fs::canonical(path, ignored).string() : path;
  // /dev/stdout may lead to a file too, which others have open.
  if (target.empty() || path.starts_with("/dev/fd/") || path == "/dev/stdout" ||
      (!is_file && fs::exists(fs::symlink_status(path, ignored)))) {
    return WriteAll(path, contents) ? absl::OkStatus() : failure();
  }
  if (is_file && access(target.c_str(), W_OK) != 0) return failure();
  static std::atomic<int64_t> drafts = 0;
  const std::string draft = absl::StrCat(target, ".", getpid(), ".", drafts++, ".part");
  if (WriteAll(draft, contents, fs::status(target, ignored).permissions()) &&
      std::rename(draft.c_str(), target.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status status = failure();
  std::filesystem::remove(draft, ignored);
  return status;
}

}  // namespace fusor
