// The thunks that run other thunks. These alone may wait for the device.

#pragma once

#include "runtime/thunks/thunk_sequence.h"

namespace fusor {

std::unique_ptr<Thunk> MakeWhileThunk(const proto::Thunk& description, ThunkSequence condition,
                                      ThunkSequence body);
std::unique_ptr<Thunk> MakeConditionalThunk(const proto::Thunk& description,
                                            std::vector<ThunkSequence> branches);

}  // namespace fusor
