// The compiler's entry point:
//
//   module -> HLO passes and fusion -> the backends' plans -> tuning -> buffers, thunks and streams
#pragma once

#include "compiler/options.h"
#include "compiler/tuning/tuner.h"

namespace fusor {

// Optimizes `module` in place and compiles it. Short of Stage::kImage, the kernels hold that
// stage's text and cannot run.
absl::StatusOr<proto::Executable> Compile(Module& module, const CompileOptions& options,
                                          Tuner& tuner, Stage stage = Stage::kImage);

// By estimates alone, which needs no device.
inline absl::StatusOr<proto::Executable> Compile(Module& module, const CompileOptions& options,
                                                 Stage stage = Stage::kImage) {
  Tuner estimates;
  return Compile(module, options, estimates, stage);
}

}  // namespace fusor
