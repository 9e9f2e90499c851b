#include "ir/serialization/module_proto.h"

#include <map>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ir/donations.h"
#include "ir/serialization/attributes_proto.h"
#include "ir/serialization/dialects.h"
#include "ir/serialization/limits.h"
#include "ir/serialization/shape_proto.h"
#include "ir/serialization/sources.h"
#include "ir/verifier.h"
#include "support/status.h"

namespace fusor {
namespace {

template <typename T>
using ById = absl::flat_hash_map<int64_t, T*>;

std::optional<Opcode> SupportedOpcode(const proto::HloInstructionProto& instruction) {
  const std::optional<Opcode> opcode = OpcodeNamed(instruction.opcode());
  if (opcode == Opcode::kCustomCall &&
      !instruction.custom_call_target().starts_with(NamedOp::kPrefix))
    return std::nullopt;
  return opcode && !IsInternal(*opcode) ? opcode : std::nullopt;
}

// Maps each thing that Fusor lacks to the first instruction that has it.
using Gaps = std::map<std::string, std::string>;

void FindGaps(const proto::ShapeProto& shape, const std::string& owner, Gaps& gaps) {
  for (const proto::ShapeProto& element : shape.tuple_shapes()) FindGaps(element, owner, gaps);
  if (absl::c_linear_search(shape.is_dynamic_dimension(), true))
    gaps.try_emplace("a dynamic shape", owner);
  if (shape.element_type() != proto::TUPLE && shape.element_type() != proto::TOKEN &&
      absl::IsUnimplemented(FromProto(shape.element_type()).status())) {
    gaps.try_emplace(
        "element type " + absl::AsciiStrToLower(proto::PrimitiveType_Name(shape.element_type())),
        owner);
  }
}

// JAX has such calls only where it lowers for the CPU or for XLA's GPUs.
bool IsForAnotherPlatform(std::string_view gap) {
  return absl::ConsumePrefix(&gap, "custom call ") &&
         absl::c_any_of(std::array{"blas_", "cu_", "cublas_", "cusolver_", "cusparse_", "lapack_",
                                   "xla_ffi_python_", "xla_python_"},
                        [&](std::string_view prefix) { return gap.starts_with(prefix); });
}

absl::Status CheckSupported(const proto::HloModuleProto& module) {
  Gaps gaps;
  for (const proto::HloComputationProto& computation : module.computations()) {
    for (const proto::HloInstructionProto& instruction : computation.instructions()) {
      FindGaps(instruction.shape(), instruction.name(), gaps);
      if (SupportedOpcode(instruction) || NeedsTranslation(instruction)) continue;
      const std::string& target = instruction.custom_call_target();
      gaps.try_emplace(target.empty() ? "opcode " + instruction.opcode() : "custom call " + target,
                       instruction.name());
    }
  }
  if (gaps.empty()) return absl::OkStatus();
  const char* separator = gaps.size() == 1 ? "" : "\n  ";
  std::string message =
      gaps.size() == 1 ? "" : absl::StrCat(gaps.size(), " things that it uses are not supported:");
  for (const auto& [gap, owner] : gaps) {
    absl::StrAppend(&message, separator, "instruction ", absl::CHexEscape(owner), ": ",
                    absl::CHexEscape(gap), gaps.size() == 1 ? " is not supported" : "");
  }
  if (std::ranges::any_of(gaps | std::views::keys, IsForAnotherPlatform)) {
    message +=
        "\nIt was lowered for another platform. To lower it for Fusor, import fusor.jax and call "
        "jax.jit(f).trace(*arguments).lower(lowering_platforms=(\"fusor\",))";
  }
  return absl::UnimplementedError(message);
}

// Literals are arrays, so a tuple constant becomes a tuple of constants.
absl::StatusOr<Instruction*> ImportConstant(const proto::LiteralProto& source,
                                            const std::string& name, Computation& computation) {
  Instruction constant{.opcode = Opcode::kTuple, .name = name};
  ASSIGN_OR_RETURN(constant.shape, FromProto(source.shape()));
  if (!constant.shape.is_tuple()) {
    constant.opcode = Opcode::kConstant;
    ASSIGN_OR_RETURN(constant.attributes, FromProto(source));
  }
  for (const proto::LiteralProto& element : source.tuple_literals()) {
    ASSIGN_OR_RETURN(constant.operands.emplace_back(),
                     ImportConstant(element, name + ".element", computation));
  }
  return computation.Append(std::move(constant));
}

class ComputationImporter {
 public:
  ComputationImporter(Module& module, Computation& computation, const ById<Computation>& callees,
                      const proto::StackFrameIndexProto& frames)
      : computation_(computation),
        builder_(module, computation),
        callees_(callees),
        frames_(frames) {}

  absl::Status Import(const proto::HloComputationProto& source) {
    for (const proto::HloInstructionProto& next : source.instructions()) {
      ASSIGN_OR_RETURN(instructions_[next.id()],
                       At("instruction " + absl::CHexEscape(next.name()), Import(next)));
    }
    computation_.set_root(instructions_[source.root_id()]);
    if (computation_.root() == nullptr)
      return InvalidArgument("computation ", computation_.name(), " has no root");
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Instruction*> Import(const proto::HloInstructionProto& source) {
    ASSIGN_OR_RETURN(const Shape shape, FromProto(source.shape()));
    Instruction instruction{.opcode = SupportedOpcode(source).value_or(Opcode::kTuple),
                            .shape = shape,
                            .name = source.name(),
                            .source = SourceOf(source, frames_)};
    std::vector<const proto::ShapeProto*> operand_shapes;
    for (const int64_t id : source.operand_ids()) {
      if (!shapes_.contains(id)) return InvalidArgument("no earlier instruction has id ", id);
      instruction.operands.push_back(instructions_.at(id));
      operand_shapes.push_back(shapes_.at(id));
    }
    for (const int64_t id : source.called_computation_ids()) {
      if (!callees_.contains(id)) return InvalidArgument("no earlier computation has id ", id);
      instruction.callees.push_back(callees_.at(id));
    }
    if (!shapes_.try_emplace(source.id(), &source.shape()).second)
      return InvalidArgument("an earlier instruction also has id ", source.id());

    if (NeedsTranslation(source))
      return Translate(source, std::move(instruction), operand_shapes, builder_);
    if (instruction.Is(Opcode::kConstant)) {
      ASSIGN_OR_RETURN(Instruction * constant,
                       ImportConstant(source.literal(), source.name(), computation_));
      constant->shape = shape;
      return constant;
    }
    ASSIGN_OR_RETURN(instruction.attributes, ReadAttributes(instruction.opcode, source));
    SplitStartVector(instruction, builder_);
    return computation_.Append(std::move(instruction));
  }

  Computation& computation_;
  Builder builder_;
  const ById<Computation>& callees_;
  const proto::StackFrameIndexProto& frames_;
  ById<Instruction> instructions_;
  ById<const proto::ShapeProto> shapes_;
};

proto::ProgramShapeProto SignatureOf(const Computation& computation) {
  proto::ProgramShapeProto signature;
  for (const Instruction* parameter : computation.Parameters()) {
    *signature.add_parameters() = ToProto(parameter->shape);
    signature.add_parameter_names(parameter->name);
  }
  *signature.mutable_result() = ToProto(computation.root()->shape);
  return signature;
}

}  // namespace

absl::StatusOr<Module> FromProto(const proto::HloModuleProto& module) {
  RETURN_IF_ERROR(CheckSupported(module));
  Module result(module.name());
  ById<Computation> computations;
  for (const proto::HloComputationProto& source : module.computations()) {
    Computation& computation = result.AppendComputation(source.name());
    RETURN_IF_ERROR(
        ComputationImporter(result, computation, computations, module.stack_frame_index())
            .Import(source));
    computations[source.id()] = &computation;
    // The entry can call only what precedes it, so what follows is unused.
    if (source.id() == module.entry_computation_id()) {
      RETURN_IF_ERROR(Verify(result));
      RETURN_IF_ERROR(CheckCallTree(result));
      // Donations only save memory, so a module runs without those that do not fit it.
      const absl::StatusOr<std::vector<Donation>> donations = ReadDonations(module, computation);
      result.set_donations(donations.value_or(std::vector<Donation>()));
      if (!donations.ok())
        result.Note(*computation.root(),
                    absl::StrCat("nothing is donated: ", donations.status().message()));
      return result;
    }
  }
  return InvalidArgument("the module has no entry computation; is the file cut short?");
}

proto::HloModuleProto ToProto(const Module& module) {
  proto::HloModuleProto result;
  absl::flat_hash_map<const void*, int64_t> ids;
  for (const Computation* computation : module.computations()) {
    proto::HloComputationProto& body = *result.add_computations();
    body.set_name(computation->name());
    body.set_id(ids[computation] = result.computations_size());
    for (const Instruction* instruction : computation->instructions()) {
      proto::HloInstructionProto& out = *body.add_instructions();
      out.set_name(instruction->name);
      if (instruction->source != instruction->name)
        out.mutable_metadata()->set_op_name(instruction->source);
      out.set_opcode(NameOf(instruction->opcode));
      out.set_id(ids[instruction] = body.id() << 32 | body.instructions_size());
      *out.mutable_shape() = ToProto(instruction->shape);
      for (const Instruction* operand : instruction->operands) out.add_operand_ids(ids[operand]);
      for (const Computation* callee : instruction->callees) {
        out.add_called_computation_ids(ids[callee]);
      }
      WriteAttributes(instruction->attributes, out);
    }
    body.set_root_id(ids[computation->root()]);
    *body.mutable_program_shape() = SignatureOf(*computation);
  }
  for (const DonationPaths& paths : PathsOfDonations(module)) {
    auto& alias = *result.mutable_input_output_alias()->add_entries();
    alias.set_parameter_number(paths.parameter);
    alias.mutable_parameter_shape_index()->Assign(paths.in_parameter.begin(),
                                                  paths.in_parameter.end());
    alias.mutable_output_shape_index()->Assign(paths.in_result.begin(), paths.in_result.end());
    alias.set_kind(proto::HloInputOutputAliasProto::MAY_ALIAS);
  }
  result.set_name(module.name());
  result.set_entry_computation_name(module.entry().name());
  result.set_entry_computation_id(ids[&module.entry()]);
  *result.mutable_host_program_shape() = SignatureOf(module.entry());
  return result;
}

}  // namespace fusor
