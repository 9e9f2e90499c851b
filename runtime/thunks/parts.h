#pragma once

#include <vector>

#include "proto/executable.pb.h"

namespace fusor {

// A division of a program's thunks, for a caller that wants to allocate each result late and free
// each argument early. A backward pass then writes its gradients where its activations were.
struct Parts {
  // A part ends before it would start on results of more than `min_bytes`, or than a set share of
  // them all.
  static Parts Of(const proto::Executable& program, int64_t min_bytes);

  // The number of the first thunk of each part, and then of all thunks.
  std::vector<int> bounds;
  // For each argument, the last part that uses it. For each result, the first.
  std::vector<int64_t> last_of_argument;
  std::vector<int64_t> first_of_result;
};

}  // namespace fusor
