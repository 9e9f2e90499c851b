#include "compiler/backends/generated/expansion_plan.h"

#include <cmath>

#include "compiler/backends/costs.h"
#include "compiler/passes/products/products.h"
#include "compiler/passes/products/unfolded_convolutions.h"
#include "ops/named_ops.h"
#include "support/status.h"

namespace fusor {
namespace {

using ConvRule = absl::StatusOr<Instruction*> (*)(const Instruction&, Builder&);

// The named op that a conv stands for.
absl::StatusOr<Instruction*> CallConvolution(const Instruction& op, Builder& b) {
  const auto& conv = op.get<Conv>();
  const auto [x, w, y] = conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims());
  const auto each = [&](int64_t WindowDim::* field) {
    Dims values;
    for (const WindowDim& dim : conv.window) values.push_back(dim.*field);
    return values;
  };
  const int64_t depth = conv.channels_last ? op.shape.rank() - 1 : 1;
  OpOptions options = {{"layout", conv.channels_last ? "NHWC" : "NCHW"},
                       {"groups", x[depth] / w[depth]},
                       {"stride", each(&WindowDim::stride)},
                       {"padding", each(&WindowDim::low)},
                       {"dilation", each(&WindowDim::dilation)}};
  if (conv.result == Conv::Result::kY) return CallOp(b, "convolution", op.operands, options);
  const bool is_x = conv.result == Conv::Result::kX;
  options[is_x ? "input_size" : "filter_size"] =
      Pick(op.dims(), OtherDimensions(op.shape.rank(), {0, depth}));
  return CallOp(b, is_x ? "convolution_data_grad" : "convolution_filter_grad", op.operands,
                options);
}

// Copies a view into a module as its entry, with HLO's own ops for the products.
absl::StatusOr<Computation*> CopyInto(Module& module, const FusionView& view,
                                      const std::string& name, ConvRule rewrite) {
  absl::flat_hash_map<const Computation*, Computation*> callees;
  for (const Instruction* op : view.body) {
    for (const Computation* callee : op->callees) {
      ASSIGN_OR_RETURN(callees[callee],
                       CopyInto(module, FusionView::Of(*callee), callee->name(), rewrite));
    }
  }
  Computation& computation = module.AppendComputation(name);
  Builder b(module, computation);
  InstructionMap<Instruction*> copies;
  for (int64_t i = 0; i < std::ssize(view.inputs); ++i)
    copies[view.inputs[i]] = b.Parameter(i, view.inputs[i]->shape);
  for (const Instruction* op : view.body) {
    Instruction copy = *op;
    for (Instruction*& operand : copy.operands) operand = copies.at(operand);
    for (Computation*& callee : copy.callees) callee = callees.at(callee);
    if (copy.Is(Opcode::kMatmul)) copy.opcode = Opcode::kDot;
    ASSIGN_OR_RETURN(copies[op], copy.Is(Opcode::kConv) ? rewrite(copy, b) : b.Emit(copy));
  }
  Arrays outputs;
  for (const Instruction* output : view.outputs) outputs.push_back(copies.at(output));
  computation.set_root(b.Pack(outputs));
  RETURN_IF_ERROR(b.status());
  return &computation;
}

class ExpansionPlan : public Plan {
 public:
  std::string ToString() const override { return "generated from primitives"; }

  absl::StatusOr<proto::Executable> Compile(const FusionView& view, const std::string& name,
                                            const PlanContext& context) const override {
    Module module(name);
    RETURN_IF_ERROR(CopyInto(module, view, name, CallConvolution).status());
    CompileOptions options = {.device = context.options.device,
                              .dnn = DnnRoute::kGenerated,
                              .is_cancelled = context.options.is_cancelled};
    // The products inside a claimed op may still go to a library.
    options.device.has_libraries = view.library_call != nullptr;
    return context.compile(module, options, context.stage);
  }
};

class UnfoldedPlan : public Plan {
 public:
  std::string ToString() const override { return "unfolded into a matrix product"; }

  absl::StatusOr<proto::Executable> Compile(const FusionView& view, const std::string& name,
                                            const PlanContext& context) const override {
    Module module(name);
    RETURN_IF_ERROR(CopyInto(module, view, name, UnfoldConvolution).status());
    return context.compile(module,
                           {.device = context.options.device,
                            .fuses_epilogues = false,
                            .is_cancelled = context.options.is_cancelled},
                           context.stage);
  }
};

// Infinite where the user asked for the library, which then keeps the step however slow it is.
double EstimateUs(const FusionView& view, const DeviceDescription& device) {
  const Instruction* product = view.FindProduct();
  if (product == nullptr || (product->Is(Opcode::kConv) && !product->get<Conv>().is_adaptable))
    return INFINITY;
  return device.launch_us +
         Overlapped(
             {static_cast<double>(view.Bytes()) / device.bytes_per_us,
              IssueUs(fitted::kExpandedProductInstructions * Multiplications(*product), device)});
}

}  // namespace

std::vector<Candidate> OfferExpansions(const FusionView& view, const DeviceDescription& device) {
  std::vector<Candidate> offers = {{.plan = std::make_shared<ExpansionPlan>(),
                                    .estimated_us = EstimateUs(view, device),
                                    .is_fallback = true}};
  const Instruction* product = view.FindProduct();
  if (const std::optional<double> bytes =
          product != nullptr ? UnfoldedBytes(*product) : std::nullopt) {
    const double unfolding_us = device.launch_us + 2 * *bytes / device.bytes_per_us;
    offers.push_back({.plan = std::make_shared<UnfoldedPlan>(),
                      .estimated_us = LibraryUs(view, device) + unfolding_us,
                      .is_fallback = true});
  }
  return offers;
}

}  // namespace fusor
