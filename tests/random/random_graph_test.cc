// Seeded random graphs against the reference evaluator. A failure prints its module.

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "compiler/thunks/thunk_printer.h"
#include "ir/text/printer.h"
#include "runtime/random_arrays.h"
#include "support/status.h"
#include "support/testing.h"
#include "tests/harness.h"
#include "tests/random/graph_writer.h"
#include "tools/reference.h"

namespace fusor {
namespace {

int64_t Setting(const char* name, int64_t fallback) {
  const char* text = std::getenv(name);
  int64_t value = fallback;
  if (text != nullptr && !absl::SimpleAtoi(text, &value))
    ADD_FAILURE() << name << " must be a number";
  return value;
}

absl::Status ExpectEqual(const Leaves& actual, const Leaves& expected) {
  for (size_t k = 0; k < expected.size(); ++k) {
    const Type type = expected[k].type();
    for (int64_t i = 0; i < expected[k].shape().count(); ++i) {
      const Scalar got = actual[k].Get(i);
      const Scalar want = expected[k].Get(i);
      if (IsFloat(type) ? got.real == want.real : got.integer == want.integer) continue;
      return Internal("element ", i, " of out", k, " is ", FormatScalar(type, got), ", not ",
                      FormatScalar(type, want));
    }
  }
  return absl::OkStatus();
}

// cuDNN sums a window by scaling its average, which is not exact.
bool SumsWindows(const Module& module) {
  return std::ranges::any_of(module.computations(), [](const Computation* computation) {
    return std::ranges::any_of(computation->instructions(), [](const Instruction* op) {
      return op->Is(Opcode::kReduceWindow) && AsBinaryOpcode(*op->callees[0]) == Opcode::kAdd;
    });
  });
}

class RandomGraphTest : public DeviceTest {
 protected:
  // Even seeds take the best estimated plans, as `fusor run --autotune=0` does. Odd ones take any
  // plan and, on a GPU, cuDNN.
  absl::Status CheckExactly(const Module& module, int64_t seed) {
    std::vector<Shape> shapes;
    for (const Instruction* parameter : module.entry().Parameters())
      shapes.push_back(parameter->shape);
    const Leaves arguments = RandomArrays(shapes);
    ASSIGN_OR_RETURN(const Leaves expected, EvaluateModule(module, arguments));
    const bool is_odd = seed % 2 != 0;
    dnn_ = is_odd && !device_->description().is_host() && !SumsWindows(module) ? DnnRoute::kCudnn
                                                                               : DnnRoute::kAuto;
    std::mt19937_64 random(seed);
    const auto choose = [&](const Instruction&, const std::vector<EstimatedPlan>& ranked) {
      return ranked[is_odd ? random() % ranked.size() : 0].plan;
    };
    program_.Clear();
    ASSIGN_OR_RETURN(const Leaves actual, Run(ToString(module), arguments, choose));
    return ExpectEqual(actual, expected);
  }
};

TEST_P(RandomGraphTest, MatchesTheReferenceEvaluator) {
  const int64_t first = Setting("FUSOR_FIRST_SEED", 0);
  const int64_t graphs = Setting("FUSOR_RANDOM_GRAPHS", 300);
  for (int64_t seed = first; seed < first + graphs; ++seed) {
    const absl::StatusOr<Module> module = RandomModule(seed);
    ASSERT_OK(module.status()) << "seed " << seed;
    EXPECT_OK(CheckExactly(*module, seed)) << "seed " << seed << "\n"
                                           << ToString(*module) << DescribeThunks(program_);
  }
}

INSTANTIATE_FOR_DEVICES(RandomGraphTest);

}  // namespace
}  // namespace fusor
