// The host's functions that executables call by name.
#pragma once

#include "ir/literal.h"
#include "runtime/thunks/thunk.h"

namespace fusor {

// It fills the results, which have their shapes already.
using HostFunction =
    std::function<absl::Status(absl::Span<Literal> arguments, absl::Span<Literal> results)>;

// For the whole process. An empty function removes the name.
void SetCallback(const std::string& name, HostFunction function);

// It looks its function up at each run.
absl::StatusOr<std::unique_ptr<Thunk>> MakeCallbackThunk(const proto::Thunk& description);

}  // namespace fusor
