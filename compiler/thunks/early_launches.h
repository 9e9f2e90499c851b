#pragma once

#include "proto/executable.pb.h"

namespace fusor {

// Lets each kernel that waits for its stream start early, if the step before it is shorter than
// `short_us` and writes nothing that the kernel reads before its wait. Behind a long step it would
// only sit on a multiprocessor.
void AllowEarlyLaunches(proto::Executable& executable, double short_us);

}  // namespace fusor
