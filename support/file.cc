#include "support/file.h"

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

bool WriteAll(const std::string& path, std::string_view contents) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return false;
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  return std::fclose(file) == 0 && written;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  std::string contents;
  std::array<char, 1 << 16> chunk;
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    contents.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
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
  const auto existing = std::filesystem::symlink_status(path, ignored);
  if (std::filesystem::exists(existing) && !std::filesystem::is_regular_file(existing)) {
    return WriteAll(path, contents) ? absl::OkStatus() : failure();
  }
  static std::atomic<int64_t> drafts = 0;
  const std::string draft = absl::StrCat(path, ".", getpid(), ".", drafts++, ".part");
  if (WriteAll(draft, contents) && std::rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status status = failure();
  std::filesystem::remove(draft, ignored);
  return status;
}

}  // namespace fusor
