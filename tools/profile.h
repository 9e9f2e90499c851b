// The time of each thunk of an executable, in the forms that `fusor bench` writes.
#pragma once

#include <string>
#include <vector>

#include "llvm/Support/JSON.h"
#include "runtime/executable.h"

namespace fusor {

class Profile {
 public:
  Profile(const proto::Executable& program, const Executable& loaded,
          absl::Span<const double> microseconds, double copy_bytes_per_us);

  // The slowest first.
  std::string Table() const;
  // In the order that they run in.
  llvm::json::Array Json() const;
  // Chrome's trace format, which Perfetto opens: the thunks end to end, a track for each stream.
  llvm::json::Object Trace() const;

 private:
  struct Row {
    std::string name;
    std::string work;
    std::vector<std::string> sources;
    int stream;
    int registers;
    int64_t bytes;
    double microseconds;
    double floor_us;
    double arithmetic_us;
    double estimated_us;
  };

  static llvm::json::Object ToJson(const Row& row);

  std::vector<Row> rows_;
};

}  // namespace fusor
