#pragma once

#include "compiler/cache/disk_cache.h"
#include "compiler/tuning/tuner.h"

namespace fusor {

// Leaves the choices to another tuner, and keeps them: in the process's memory, and on disk. So a
// module compiles only the steps that no earlier module had.
class CachingTuner : public Tuner {
 public:
  // `context` has all else that a choice depends on.
  CachingTuner(Tuner& inner, const DiskCache& disk, const CompileOptions& options,
               std::string context, bool recalls)
      : inner_(inner),
        disk_(disk),
        options_(options),
        context_(std::move(context)),
        recalls_(recalls) {}

  void Narrow(absl::Span<Choice> choices) override { inner_.Narrow(choices); }
  absl::StatusOr<Contender> Choose(std::vector<Contender> contenders) override {
    return inner_.Choose(std::move(contenders));
  }
  std::optional<TunedStep> Recall(const std::string& key) const override;
  void Remember(const std::string& key, const TunedStep& step) override;

 private:
  Tuner& inner_;
  const DiskCache& disk_;
  const CompileOptions& options_;
  std::string context_;
  bool recalls_;
};

}  // namespace fusor
