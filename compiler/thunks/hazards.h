// Keeps thunks that share memory out of each other's way. Both of these look only at slices.
#pragma once

#include "absl/functional/function_ref.h"
#include "proto/executable.pb.h"

namespace fusor {

// Whether a thunk is right even if that output lies where that input does.
using MayOverwrite = absl::FunctionRef<bool(const proto::Thunk&, int output, int input)>;

// A result that would spoil its donated argument too early goes to the arena, and is copied last.
void ProtectDonatedArguments(proto::Executable& executable, MayOverwrite may_overwrite);

// Makes each thunk wait for those of other streams that touch its memory before it, unless both
// only read.
void OrderAcrossStreams(proto::Executable& executable);

}  // namespace fusor
