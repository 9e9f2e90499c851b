#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace fusor {

// Files named by the digests of their keys, which processes may share. When they outgrow the limit,
// the least recently used go. Nothing here fails: a cache that does not work only costs time.
class DiskCache {
 public:
  DiskCache(std::filesystem::path directory, int64_t max_bytes)
      : directory_(std::move(directory)), max_bytes_(max_bytes) {}

  // Under XDG_CACHE_HOME or the home directory; empty if there is neither.
  static std::string DefaultDirectory();

  std::optional<std::string> Read(std::string_view key) const;
  void Write(std::string_view key, std::string_view contents) const;
  // It lists every file, so call it once after a batch of writes.
  void Trim() const;

 private:
  std::filesystem::path directory_;
  int64_t max_bytes_;
};

}  // namespace fusor
