// A plan compiles to a whole program, which can be timed alone or made part of a larger one.
#pragma once

#include <vector>

#include "compiler/backends/fusion_view.h"
#include "proto/executable.pb.h"

namespace fusor {

using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;
using Slices = std::vector<proto::BufferSlice>;

// The start of an argument, a result or another space.
proto::BufferSlice SliceAt(proto::BufferSlice::Space space, int index, int64_t bytes);

// Where a program from the view's inputs to its outputs finds some of those inputs, and the
// outputs.
Slices ArgumentSlices(const FusionView& view, const Instructions& inputs);
Slices ResultSlices(const FusionView& view);

// With that signature, and no thunks.
proto::Executable EmptyProgram(const FusionView& view, const std::string& name,
                               const std::string& arch);
// Appends a thunk that reads those inputs and writes all the outputs.
proto::Thunk& AddThunk(proto::Executable& program, const FusionView& view,
                       const Instructions& inputs);

// A program whose kernels and constants have been added to a larger one.
class Subprogram {
 public:
  Subprogram(const proto::Executable& part, proto::Executable& whole);

  int64_t scratch_bytes() const { return scratch_bytes_; }
  // The thunks of one run of it, all on one stream. `scratch` is its arena.
  Thunks Call(const Slices& inputs, const Slices& outputs, const proto::BufferSlice& scratch) const;

 private:
  proto::Executable* whole_;
  Thunks thunks_;
  int first_kernel_;
  int64_t constants_offset_;
  int64_t scratch_bytes_;
  int64_t barrier_bytes_;
};

}  // namespace fusor
