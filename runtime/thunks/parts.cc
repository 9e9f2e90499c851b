#include "runtime/thunks/parts.h"

#include <map>

namespace fusor {
namespace {

using proto::BufferSlice;

// The bytes of each result that the thunk is the first to write. They join `started`.
std::map<int, int64_t> StartResults(const proto::Thunk& thunk, std::vector<bool>& started) {
  std::map<int, int64_t> sizes;
  for (const BufferSlice& slice : thunk.outputs()) {
    if (slice.space() != BufferSlice::RESULT || started[slice.index()]) continue;
    started[slice.index()] = true;
    sizes[slice.index()] = slice.size();
  }
  return sizes;
}

}  // namespace

Parts Parts::Of(const proto::Executable& program, int64_t min_bytes) {
  constexpr int64_t kMostParts = 12;
  std::vector<bool> started(program.results_size());
  std::vector<std::map<int, int64_t>> new_results;
  int64_t total = 0;
  for (const proto::Thunk& thunk : program.thunks()) {
    for (const auto& [result, bytes] : new_results.emplace_back(StartResults(thunk, started)))
      total += bytes;
  }

  Parts parts = {{0},
                 std::vector<int64_t>(program.arguments_size()),
                 std::vector<int64_t>(program.results_size())};
  int64_t part_bytes = 0;
  for (int number = 0; number < program.thunks_size(); ++number) {
    int64_t more = 0;
    for (const auto& [result, bytes] : new_results[number]) more += bytes;
    if (more > 0 && part_bytes + more > std::max(min_bytes, total / kMostParts) &&
        number > parts.bounds.back()) {
      parts.bounds.push_back(number);
      part_bytes = 0;
    }
    part_bytes += more;
    const int64_t part = std::ssize(parts.bounds) - 1;
    for (const auto& [result, bytes] : new_results[number]) parts.first_of_result[result] = part;
    for (const BufferSlice& slice : program.thunks(number).inputs()) {
      if (slice.space() == BufferSlice::ARGUMENT) parts.last_of_argument[slice.index()] = part;
    }
  }
  parts.bounds.push_back(program.thunks_size());
  return parts;
}

}  // namespace fusor
