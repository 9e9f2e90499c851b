// Keeps thunks that share memory out of each other's way. Both of these look only at slices.
#pragma once

#include "absl/functional/function_ref.h"
#include "proto/executable.pb.h"

namespace fusor {

// Whether a thunk is right even if the result lies where its donated argument does.
using MayOverwrite = absl::FunctionRef<bool(const proto::Thunk&, const proto::DonatedArgument&)>;

// A result that would spoil its donated argument too early goes to the arena, and is copied last.
void ProtectDonatedArguments(proto::Executable& executable, MayOverwrite may_overwrite);

// Makes each thunk wait for those of other streams that touch its memory before it, unless both
// only read.
void OrderAcrossStreams(proto::Executable& executable);

}  // namespace fusor
