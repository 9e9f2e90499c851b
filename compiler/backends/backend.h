// After fusion, every step of a module is a fusion or control flow. Each backend offers plans for a
// fusion, with estimated times. Fusion goes by the best estimate, and the tuner may time several.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/fusion_view.h"
#include "compiler/backends/stage.h"
#include "compiler/options.h"
#include "proto/executable.pb.h"

namespace fusor {

struct PlanContext {
  const CompileOptions& options;
  Stage stage;
  // The whole compiler, for a plan that is a module of its own.
  absl::StatusOr<proto::Executable> (*compile)(Module&, const CompileOptions&, Stage);
};

// One way to run a fusion.
class Plan {
 public:
  virtual ~Plan() = default;

  virtual std::string ToString() const = 0;
  // What its estimate was made from, for the tuner's log.
  virtual std::string Basis() const { return ""; }
  // The choices that make it what it is. Plans that share most of them take much the same time.
  virtual Dims Traits() const { return {}; }
  // A program from the view's inputs to its outputs. It needs no device. `name` is safe in PTX.
  virtual absl::StatusOr<proto::Executable> Compile(const FusionView& view, const std::string& name,
                                                    const PlanContext& context) const = 0;
};

// Which of the kernels that a plan's library suggests to use.
enum class LibrarySearch : uint8_t {
  kNoLibrary,
  kFirst,
  // The fastest of as many as the tuner likes.
  kTuned,
  // The same of more, even of those that take long to set up.
  kWide,
  // The user asked for them to be timed, even with tuning off.
  kRequested,
};

struct Candidate {
  std::shared_ptr<const Plan> plan;
  double estimated_us = 0;
  LibrarySearch search = LibrarySearch::kNoLibrary;
  // Its library may have only slow kernels, or ones that lose NaNs, so it must be tried before use.
  bool needs_trial = false;
  // It is slow to compile, and is wanted only if the others fail or take far longer than estimated.
  bool is_fallback = false;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Its plans, the most promising first, or the reason for refusing. Needs no device.
  virtual absl::StatusOr<std::vector<Candidate>> Offer(const FusionView& view,
                                                       const CompileOptions& options) const = 0;

  // If the call is its library's: an output, and an input whose memory that may take.
  virtual std::optional<std::pair<int, int>> Overwrite(const LibraryCall&) const {
    return std::nullopt;
  }

  // The rest keep ops from being expanded into primitives, which no library would recognise.

  // Whether it will offer for this dot or convolution, once that is a matmul or a conv.
  virtual bool TakesProduct(Module& /*module*/, const Instruction& /*op*/,
                            const CompileOptions& /*options*/) const {
    return false;
  }
  // Passes that wrap the ops that it wants in fusions with a LibraryCall. The first sees the named
  // ops, the second the opcodes while they still have complex and packed types, and the third the
  // simplified opcodes.
  virtual absl::StatusOr<bool> ClaimNamedOps(Module&, const CompileOptions&) const { return false; }
  virtual absl::StatusOr<bool> ClaimBeforeLowering(Module&, const CompileOptions&) const {
    return false;
  }
  virtual absl::StatusOr<bool> ClaimOpcodes(Module&, const CompileOptions&) const { return false; }
};

}  // namespace fusor
