#include "compiler/backends/library_plan.h"

#include "compiler/backends/costs.h"
#include "compiler/backends/programs.h"
#include "compiler/passes/products/products.h"
#include "support/status.h"

namespace fusor {
namespace {

class LibraryPlan : public Plan {
 public:
  LibraryPlan(proto::LibraryThunk call, Instructions inputs)
      : call_(std::move(call)), inputs_(std::move(inputs)) {}

  std::string ToString() const override { return call_.description(); }

  absl::StatusOr<proto::Executable> Compile(const FusionView& view, const std::string& name,
                                            const PlanContext& context) const override {
    proto::Executable program = EmptyProgram(view, name, context.options.device.arch);
    proto::Thunk& thunk = AddThunk(program, view, inputs_);
    *thunk.mutable_library() = call_;
    thunk.set_estimated_us(static_cast<float>(LibraryUs(view, context.options.device)));
    thunk.set_arithmetic_us(static_cast<float>(ArithmeticUs(view, context.options.device)));
    return program;
  }

 private:
  proto::LibraryThunk call_;
  Instructions inputs_;
};

}  // namespace

Candidate OfferCall(const FusionView& view, const DeviceDescription& device,
                    const LibraryCall& call, Instructions inputs, LibrarySearch search) {
  proto::LibraryThunk thunk;
  thunk.set_library(call.library);
  thunk.set_config(call.config);
  thunk.set_description(call.description);
  thunk.set_uses_tf32(view.FindProduct() != nullptr && UsesTf32(*view.FindProduct()));
  thunk.set_wants_timing(search == LibrarySearch::kRequested);
  return {std::make_shared<LibraryPlan>(std::move(thunk), std::move(inputs)),
          LibraryUs(view, device), search};
}

absl::StatusOr<std::vector<Candidate>> OfferClaimedCall(std::string_view library,
                                                        const FusionView& view,
                                                        const DeviceDescription& device) {
  if (view.library_call == nullptr || view.library_call->library != library)
    return Unimplemented(library, " has not claimed it");
  return std::vector{
      OfferCall(view, device, *view.library_call, view.inputs, LibrarySearch::kFirst)};
}

Instruction* Interleave(Builder& b, Instruction* x) {
  if (!IsComplex(x->type())) return x;
  const Dims column = {x->shape.count(), 1};
  return b.Concatenate({b.Reshape(b.Real(x), column), b.Reshape(b.Imag(x), column)}, 1);
}

Instruction* Deinterleave(Builder& b, Instruction* x, const Shape& shape) {
  if (!IsComplex(shape.type())) return x;
  const auto part = [&](int64_t i) {
    return b.Reshape(b.SliceAlong(x, 1, {i, i + 1}), shape.dims());
  };
  Instruction* real = part(0);
  return b.Complex(real, part(1));
}

Instruction* EmitLibraryCall(Builder& b, LibraryCall call, const std::string& name,
                             const Arrays& operands, Builder::Branch body) {
  std::vector<Shape> shapes;
  for (const Instruction* operand : operands) shapes.push_back(operand->shape);
  Computation* expansion = b.Function("expansion", shapes, [&](Builder& inner, const Arrays& in) {
    return inner.Pack(inner.Unpack(body(inner, in)));
  });
  return b.Emit({.opcode = Opcode::kFusion,
                 .operands = operands,
                 .attributes = std::move(call),
                 .callees = {expansion},
                 .name = name});
}

}  // namespace fusor
