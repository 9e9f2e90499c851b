#pragma once

#include "absl/functional/function_ref.h"
#include "proto/executable.pb.h"

namespace fusor {

// Visits each thunk, and those of its loops and branches.
inline void ForEachThunk(google::protobuf::RepeatedPtrField<proto::Thunk>& thunks,
                         absl::FunctionRef<void(proto::Thunk&)> visit) {
  for (proto::Thunk& thunk : thunks) {
    visit(thunk);
    if (thunk.has_loop()) {
      ForEachThunk(*thunk.mutable_loop()->mutable_condition(), visit);
      ForEachThunk(*thunk.mutable_loop()->mutable_body(), visit);
    }
    if (!thunk.has_conditional()) continue;
    for (auto& branch : *thunk.mutable_conditional()->mutable_branches())
      ForEachThunk(*branch.mutable_thunks(), visit);
  }
}

}  // namespace fusor
