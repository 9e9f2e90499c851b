#pragma once

#include <string_view>

#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Hears why the compiler decides as it does.
class Listener {
 public:
  virtual ~Listener() = default;

  // Who computes an op that a library could.
  virtual void OnRoute(const Instruction& op, std::string_view decision) = 0;
  virtual void BeforeFusion(const Module& module) = 0;
  // Why a kernel holds what it does, and no more.
  virtual void OnKernel(const Computation& fused, std::string_view reason) = 0;
};

inline void ExplainRoute(const CompileOptions& options, const Instruction& op,
                         std::string_view decision) {
  if (options.listener != nullptr) options.listener->OnRoute(op, decision);
}

}  // namespace fusor
