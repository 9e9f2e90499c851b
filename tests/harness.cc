#include "tests/harness.h"

#include <cmath>
#include <deque>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "compiler/thunks/thunk_printer.h"
#include "ir/serialization/module_file.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/executable.h"
#include "runtime/host/host_device.h"
#include "runtime/random_arrays.h"
#include "support/arithmetic.h"
#include "support/file.h"
#include "tools/compare.h"
#include "tools/reference.h"

namespace fusor {
namespace {

class ForcedPlans : public Tuner {
 public:
  ForcedPlans(DeviceDescription device, PlanChooser choose)
      : device_(std::move(device)), choose_(std::move(choose)) {}

  void Narrow(absl::Span<Choice> choices) override {
    for (Choice& choice : choices) {
      const FusionView view = FusionView::Of(*choice.fusion);
      if (!choose_ || view.library_call != nullptr) continue;
      const absl::StatusOr<std::vector<EstimatedPlan>> ranked = PlanKernel(view, device_);
      if (!ranked.ok()) continue;
      choice.candidates = {
          OfferKernel({choose_(*choice.fusion, *ranked), ranked->front().estimated_us})};
    }
    Tuner::Narrow(choices);
  }

 private:
  DeviceDescription device_;
  PlanChooser choose_;
};

// Plans of one kind go through the same paths of their emitter.
std::string KindOfPlan(const KernelPlan& chosen, const FusionView& view) {
  if (const auto* plan = std::get_if<LoopPlan>(&chosen)) {
    const int64_t vectors = Product(plan->tile) / plan->lanes;
    return absl::StrCat("loop", plan->lanes > 1 ? " lanes" : "", vectors > 1 ? " tile" : "",
                        plan->patch.empty() ? "" : " patch", plan->repeat > 1 ? " repeat" : "",
                        plan->stages_stores ? " staged" : "");
  }
  if (const auto* plan = std::get_if<ProductPlan>(&chosen)) {
    const ProductDomain domain = *ProductDomain::Of(view);
    return absl::StrCat(plan->by_warpgroup ? "wgmma" : "mma", plan->warpgroups > 1 ? " groups" : "",
                        plan->splits > 1 ? " split" : "",
                        plan->StagingRounds(domain) > 1 ? " halves" : "");
  }
  if (!std::holds_alternative<ReductionPlan>(chosen)) return ToString(chosen);
  const auto& plan = std::get<ReductionPlan>(chosen);
  const ReductionDomain domain = ReductionDomain::Of(view)->InPatches(plan.patch);
  const int64_t unkept = plan.Steps(domain) - plan.register_steps - plan.shared_steps;
  const std::string text = plan.ToString();
  if (!domain.column_folds().empty()) {
    return absl::StrCat("column folds", plan.position_threads < kWarpSize ? " narrow" : "",
                        plan.BlockParts() > 1 ? " wide" : "", plan.waves > 1 ? " waves" : "",
                        plan.register_steps > 1 ? " steps" : "");
  }
  return absl::StrCat(text.substr(0, text.find(" splits")), plan.waves > 1 ? " waves" : "",
                      plan.patch.empty() ? "" : " patch",
                      unkept > 0              ? " memory"
                      : plan.shared_steps > 0 ? " shared"
                                              : " registers");
}

// One order that the streams allow: whenever `hasty` can go on, it does.
proto::Executable OnOneStream(const proto::Executable& program, int hasty) {
  std::map<int, std::deque<int>> queues;
  for (int i = 0; i < program.thunks_size(); ++i) queues[program.thunks(i).stream()].push_back(i);
  proto::Executable serial = program;
  serial.clear_thunks();
  std::vector<bool> is_done(program.thunks_size());
  const auto run_next = [&](const auto& self, int stream) -> void {
    const int next = queues[stream].front();
    for (const int earlier : program.thunks(next).waits_for()) {
      while (!is_done[earlier]) self(self, program.thunks(earlier).stream());
    }
    queues[stream].pop_front();
    is_done[next] = true;
    proto::Thunk& thunk = *serial.add_thunks() = program.thunks(next);
    thunk.clear_stream();
    thunk.clear_waits_for();
  };
  while (!queues[hasty].empty()) run_next(run_next, hasty);
  for (const auto& [stream, queue] : queues) {
    while (!queue.empty()) run_next(run_next, stream);
  }
  return serial;
}

}  // namespace

double Distance(const Literal& a, const Literal& b) {
  double squares = 0;
  for (int64_t i = 0; i < a.shape().count(); ++i)
    squares += std::pow(a.GetNumber(i) - b.GetNumber(i), 2);
  return std::sqrt(squares);
}

std::set<int> StreamsOf(const proto::Executable& program) {
  std::set<int> streams;
  for (const proto::Thunk& thunk : program.thunks()) streams.insert(thunk.stream());
  return streams;
}

void DeviceTest::SetUp() {
  absl::StatusOr<std::unique_ptr<Device>> device =
      GetParam() == "host" ? OpenHostDevice() : OpenCudaDevice();
  if (!device.ok()) GTEST_SKIP() << "no GPU: " << device.status().message();
  device_ = *std::move(device);
}

absl::StatusOr<Leaves> DeviceTest::Run(std::string_view hlo, const Leaves& arguments,
                                       const PlanChooser& choose) {
  ASSIGN_OR_RETURN(Module module, ParseModule(hlo));
  const DeviceDescription target = planned_for_.value_or(device_->description());
  ForcedPlans tuner(target, choose);
  ASSIGN_OR_RETURN(program_, Compile(module, {target, dnn_}, tuner));
  ASSIGN_OR_RETURN(Executable executable, Executable::Load(*device_, program_));
  ASSIGN_OR_RETURN(Leaves results, executable.Run(arguments));
  ASSIGN_OR_RETURN(const Leaves again, executable.Run(arguments));
  if (again != results) return Internal("a second run gave other bits");
  // A missing wait seldom shows by itself, and on the host never.
  const std::set<int> streams = StreamsOf(program_);
  for (const int hasty : streams.size() > 1 ? streams : std::set<int>()) {
    ASSIGN_OR_RETURN(Executable serial, Executable::Load(*device_, OnOneStream(program_, hasty)));
    ASSIGN_OR_RETURN(const Leaves reordered, serial.Run(arguments));
    if (reordered != results) return Internal("the bits change when stream ", hasty, " runs ahead");
  }
  return results;
}

absl::Status DeviceTest::Check(std::string_view hlo, Leaves arguments, const PlanChooser& choose) {
  ASSIGN_OR_RETURN(const Module module, ParseModule(hlo));
  if (arguments.empty()) {
    std::vector<Shape> shapes;
    for (const Instruction* parameter : module.entry().Parameters())
      shapes.push_back(parameter->shape);
    arguments = RandomArrays(Shape::Tuple(shapes).Leaves());
  }
  ASSIGN_OR_RETURN(const Leaves expected, EvaluateModule(module, arguments));
  ASSIGN_OR_RETURN(const Leaves actual, Run(hlo, arguments, choose));
  return CompareArrays(actual, expected);
}

void DeviceTest::ExpectResults(std::string_view hlo, const Numbers& arguments,
                               const Numbers& expected) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseModule(hlo));
  Leaves inputs;
  for (const Instruction* parameter : module.entry().Parameters()) {
    inputs.push_back(Literal::OfNumbers(parameter->shape, arguments.at(inputs.size())));
  }
  ASSERT_OK_AND_ASSIGN(const Leaves evaluated, EvaluateModule(module, inputs));
  ASSERT_OK_AND_ASSIGN(const Leaves computed, Run(hlo, inputs));
  for (const Leaves* results : {&evaluated, &computed}) {
    SCOPED_TRACE(results == &evaluated ? "the reference evaluator" : DescribeThunks(program_));
    ASSERT_EQ(results->size(), expected.size());
    for (size_t k = 0; k < expected.size(); ++k) {
      std::vector<double> numbers((*results)[k].shape().count());
      for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = (*results)[k].GetNumber(i);
      EXPECT_THAT(numbers, testing::Pointwise(testing::NanSensitiveDoubleEq(), expected[k]))
          << "out" << k;
    }
  }
}

void DeviceTest::CheckEveryKindOfPlan(std::string_view hlo) {
  std::set<std::string> tried;
  for (bool found_new = true; found_new;) {
    found_new = false;
    std::string plans;
    const absl::Status status =
        Check(hlo, {}, [&](const Instruction& fusion, const std::vector<EstimatedPlan>& ranked) {
          const FusionView view = FusionView::Of(*fusion.callees[0]);
          for (const EstimatedPlan& candidate : ranked) {
            const std::string kind = KindOfPlan(candidate.plan, view);
            if (!tried.insert(fusion.name + kind).second) continue;
            kinds_run_.insert(kind);
            found_new = true;
            absl::StrAppend(&plans, ToString(candidate.plan), "\n");
            return candidate.plan;
          }
          return ranked[0].plan;
        });
    EXPECT_OK(status) << plans << hlo;
  }
}

std::map<std::string, std::string> ReadCases(const std::string& folder) {
  std::map<std::string, std::string> cases;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    cases[file.path()] = ReadFile(file.path()).value_or("");
  }
  return cases;
}

}  // namespace fusor
