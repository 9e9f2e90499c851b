#include "compiler/backends/generated/generated_backend.h"

#include "absl/strings/str_format.h"
#include "compiler/backends/costs.h"
#include "compiler/backends/generated/codegen/bundle_emitter.h"
#include "compiler/backends/generated/codegen/loop_emitter.h"
#include "compiler/backends/generated/codegen/product_emitter.h"
#include "compiler/backends/generated/codegen/reduction_emitter.h"
#include "compiler/backends/generated/codegen/scatter_emitter.h"
#include "compiler/backends/generated/codegen/sort_emitter.h"
#include "compiler/backends/generated/expansion_plan.h"
#include "compiler/backends/generated/target/target.h"
#include "compiler/backends/programs.h"
#include "compiler/passes/products/products.h"
#include "support/status.h"

namespace fusor {
namespace {

class OneKernel : public Plan {
 public:
  explicit OneKernel(EstimatedPlan kernel)
      : plan_(std::move(kernel.plan)), estimated_us_(kernel.estimated_us), terms_(kernel.terms) {}

  std::string ToString() const override { return fusor::ToString(plan_); }
  std::string Basis() const override {
    return absl::StrFormat(" [serial=%.2f memory=%.2f caches=%.2f issue=%.2f latency=%.2f]",
                           terms_.serial, terms_.memory, terms_.caches, terms_.issue,
                           terms_.latency);
  }
  Dims Traits() const override { return TraitsOf(plan_); }

  absl::StatusOr<proto::Executable> Compile(const FusionView& view, const std::string& name,
                                            const PlanContext& context) const override {
    ASSIGN_OR_RETURN(
        EmittedKernel emitted,
        std::visit([&](const auto& chosen) { return EmitKernel(name, view, chosen); }, plan_));
    if (emitted.launch.blocks() > INT32_MAX)
      return Unimplemented("the kernel needs more than 2^31 blocks");

    const DeviceDescription& device = context.options.device;
    emitted.launch.set_waits_for_stream(device.has_dependent_launch() &&
                                        !emitted.launch.cooperative() &&
                                        estimated_us_ < EarlyLaunchUs(device));

    proto::Executable program = EmptyProgram(view, name, device.arch);
    program.set_arena_bytes(emitted.scratch_bytes);
    program.set_barrier_bytes(emitted.barrier_bytes);
    proto::Thunk& thunk = AddThunk(program, view, view.inputs);
    thunk.mutable_kernel();
    thunk.set_estimated_us(static_cast<float>(estimated_us_));
    if (view.FindProduct() != nullptr)
      thunk.set_arithmetic_us(static_cast<float>(ArithmeticUs(view, device)));
    if (emitted.barrier_bytes > 0) {
      *thunk.add_scratch() = SliceAt(proto::BufferSlice::ARENA, 0, emitted.scratch_bytes);
      *thunk.add_scratch() = SliceAt(proto::BufferSlice::BARRIERS, 0, emitted.barrier_bytes);
    }
    proto::Kernel& kernel = *program.add_kernels();
    kernel.set_name(name);
    kernel.set_plan(ToString());
    kernel.set_uses_tf32(view.FindProduct() != nullptr && UsesTf32(*view.FindProduct()));
    *kernel.mutable_launch() = emitted.launch;
    ASSIGN_OR_RETURN(*kernel.mutable_image(), Lower(emitted, name, program.arch(), context.stage));
    return program;
  }

 private:
  KernelPlan plan_;
  double estimated_us_;
  fitted::TimeTerms terms_;
};

class Generated : public Backend {
 public:
  absl::StatusOr<std::vector<Candidate>> Offer(const FusionView& view,
                                               const CompileOptions& options) const override {
    if (view.library_call != nullptr && view.library_call->is_irreplaceable)
      return Unimplemented("it would draw other random numbers");
    if (view.library_call != nullptr) return OfferExpansions(view, options.device);
    absl::StatusOr<std::vector<EstimatedPlan>> plans = PlanKernel(view, options.device);
    std::vector<Candidate> candidates;
    if (view.FindProduct() != nullptr) candidates = OfferExpansions(view, options.device);
    if (!plans.ok())
      return candidates.empty() ? absl::StatusOr<std::vector<Candidate>>(plans.status())
                                : candidates;
    for (EstimatedPlan& plan : *plans) candidates.push_back(OfferKernel(std::move(plan)));
    return candidates;
  }
};

}  // namespace

const Backend& GeneratedBackend() {
  static const auto* const kBackend = new Generated;
  return *kBackend;
}

Candidate OfferKernel(EstimatedPlan kernel) {
  const double estimated_us = kernel.estimated_us;
  return {std::make_shared<OneKernel>(std::move(kernel)), estimated_us};
}

}  // namespace fusor
