#pragma once

#include <string>

#include "proto/executable.pb.h"

namespace fusor {

// Each thunk, with its buffers and its plan. Nested thunks are indented.
std::string DescribeThunks(const proto::Executable& executable);

// What one thunk runs, in a line.
std::string DescribeWork(const proto::Executable& executable, const proto::Thunk& thunk);

}  // namespace fusor
