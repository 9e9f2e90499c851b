#include "compiler/backends/generated/plan/in_place_plans.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "compiler/index/chunks.h"
#include "support/arithmetic.h"

namespace fusor {

ScatterPlan ScatterPlan::For(const Instruction& scatter) {
  const Dims& strides = scatter.get<ScatterRuns>().window_strides;
  if (strides.empty() || strides.back() != 1) return {};
  return {static_cast<int>(std::gcd(scatter.operands.back()->dims().back(),
                                    kMaxChunkBytes / ByteWidth(scatter.type())))};
}

int64_t ScatterPlan::Blocks(const Instruction& scatter) const {
  return CeilDiv(scatter.operands.back()->shape.count() / lanes, kThreads);
}

std::string ScatterPlan::ToString() const { return absl::StrCat("scatter lanes=", lanes); }

SortPlan SortPlan::For(const Instruction& pass) {
  const int thread_bits = pass.get<SortPass>().bits - SortPass::kRegisterBits;
  return {std::max(1 << thread_bits, 64), thread_bits > 0};
}

std::string SortPlan::ToString() const {
  return absl::StrCat("sort ", uses_shared_memory ? "shared" : "registers", " threads=", threads);
}

}  // namespace fusor
