// What the descriptions of cuDNN's calls share.
#pragma once

#include "compiler/backends/library_plan.h"
#include "ir/serialization/shape_proto.h"
#include "runtime/libraries/cudnn/config.pb.h"

namespace fusor {

inline constexpr int64_t kMaxCudnnElements = 2'000'000'000;

inline bool FitsCudnn(const Shape& array) {
  return array.count() > 0 && array.count() <= kMaxCudnnElements;
}

// Returns whether there is a reason not to use cuDNN, and notes it for the dumps.
inline bool DeclinesCudnn(Module& module, const Instruction& op, std::string_view reason) {
  if (!reason.empty()) module.Note(op, absl::StrCat("not cuDNN: ", reason));
  return !reason.empty();
}

inline LibraryCall CallToCudnn(const proto::CudnnCall& call, std::string_view what) {
  return {"cudnn", call.SerializeAsString(), absl::StrCat("cudnn ", what)};
}

// cuDNN needs two spatial dimensions or more, so these two add one of size 1.
inline Window AtLeastPlanar(Window window) {
  if (window.size() == 1) window.insert(window.begin(), WindowDim{});
  return window;
}

inline void SetImage(Dims dims, bool channels_last,
                     google::protobuf::RepeatedField<int64_t>& field) {
  if (channels_last) std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  if (dims.size() == 3) dims.insert(dims.begin() + 2, 1);
  field.Assign(dims.begin(), dims.end());
}

}  // namespace fusor
