// Runs modules on a device and compares them with the reference evaluator.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "compiler/backends/generated/generated_backend.h"
#include "compiler/compiler.h"
#include "ir/evaluator/evaluator.h"
#include "ir/testing.h"
#include "runtime/device.h"
#include "support/testing.h"

namespace fusor {

// The elements of several arrays, whose shapes a module gives.
using Numbers = std::vector<std::vector<double>>;

// Picks one of a kernel's plans, which come best first.
using PlanChooser =
    std::function<KernelPlan(const Instruction&, const std::vector<EstimatedPlan>&)>;

// A test that runs once for each device. Without a GPU, the "cuda" one is skipped.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  // Compiles, runs, and keeps the executable in `program_`.
  absl::StatusOr<Leaves> Run(std::string_view hlo, const Leaves& arguments,
                             const PlanChooser& choose = nullptr);
  // Uses seeded random arguments if there are none.
  absl::Status Check(std::string_view hlo, Leaves arguments = {},
                     const PlanChooser& choose = nullptr);
  // Runs a module on the device and on the reference evaluator. Both must give exactly `expected`.
  void ExpectResults(std::string_view hlo, const Numbers& arguments, const Numbers& expected);
  // Checks one plan of every kind, and records the kinds in `kinds_run_`.
  void CheckEveryKindOfPlan(std::string_view hlo);

  std::unique_ptr<Device> device_;
  // What the compiler is told of it, if not the truth.
  std::optional<DeviceDescription> planned_for_;
  DnnRoute dnn_ = DnnRoute::kAuto;
  proto::Executable program_;
  std::set<std::string> kinds_run_;
};

#define INSTANTIATE_FOR_DEVICES(suite)                                 \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values("host", "cuda"), \
                           [](const auto& test) { return test.param; })

// The L2 norm of their difference.
double Distance(const Literal& a, const Literal& b);

std::set<int> StreamsOf(const proto::Executable& program);

// The folder's files, by path.
std::map<std::string, std::string> ReadCases(const std::string& folder = "tests/cases");

}  // namespace fusor
