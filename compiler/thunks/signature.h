#pragma once

#include "ir/module.h"
#include "proto/executable.pb.h"

namespace fusor {

// The arrays that a computation takes and gives, with tuples flattened.
struct Signature {
  explicit Signature(const Computation& entry);

  // Passes may since have given the same bytes other types. They may also have added a result to
  // keep effects alive, which moves to the program's arena.
  void WriteTo(proto::Executable& program) const;

  std::vector<Shape> arguments;
  std::vector<Shape> results;
};

}  // namespace fusor
