#pragma once

#include "ir/module.h"
#include "proto/executable.pb.h"

namespace fusor {

// Sets the program's totals of operations and of bytes accessed, from its optimized module.
void CountWork(const Module& module, proto::Executable& program);

}  // namespace fusor
