#include "ir/module_proto.h"

#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "ir/attributes_proto.h"
#include "ir/shape_proto.h"
#include "ir/verifier.h"
#include "support/status.h"

namespace fusor {
namespace {

template <typename T>
using ById = absl::flat_hash_map<int64_t, T*>;

std::optional<Opcode> SupportedOpcode(const proto::HloInstructionProto& instruction) {
  const std::optional<Opcode> opcode = OpcodeNamed(instruction.opcode());
  return opcode && !IsInternal(*opcode) ? opcode : std::nullopt;
}

absl::Status CheckOpcodes(const proto::HloModuleProto& module) {
  std::map<std::string, std::string> first_use;
  for (const proto::HloComputationProto& computation : module.computations()) {
    for (const proto::HloInstructionProto& instruction : computation.instructions()) {
      if (SupportedOpcode(instruction)) continue;
      const std::string& target = instruction.custom_call_target();
      first_use.try_emplace(instruction.opcode() + (target.empty() ? "" : " to " + target),
                            instruction.name());
    }
  }
  if (first_use.empty()) return absl::OkStatus();
  return Unimplemented(absl::StrJoin(first_use, "; ", [](std::string* out, const auto& use) {
    absl::StrAppend(out, "instruction ", absl::CHexEscape(use.second), ": opcode ",
                    absl::CHexEscape(use.first), " is not supported");
  }));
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

absl::StatusOr<Instruction*> ImportInstruction(const proto::HloInstructionProto& source,
                                               const ById<Instruction>& instructions,
                                               const ById<Computation>& computations,
                                               Computation& computation) {
  ASSIGN_OR_RETURN(const Shape shape, FromProto(source.shape()));
  Instruction instruction{SupportedOpcode(source).value_or(Opcode::kTuple), shape};
  if (instruction.Is(Opcode::kConstant)) {
    ASSIGN_OR_RETURN(Instruction * constant,
                     ImportConstant(source.literal(), source.name(), computation));
    constant->shape = shape;
    return constant;
  }
  instruction.name = source.name();
  ASSIGN_OR_RETURN(instruction.attributes, ReadAttributes(instruction.opcode, source));
  for (const int64_t id : source.operand_ids()) {
    if (!instructions.contains(id)) return InvalidArgument("no earlier instruction has id ", id);
    instruction.operands.push_back(instructions.at(id));
  }
  for (const int64_t id : source.called_computation_ids()) {
    if (!computations.contains(id)) return InvalidArgument("no earlier computation has id ", id);
    instruction.callees.push_back(computations.at(id));
  }
  return computation.Append(std::move(instruction));
}

absl::Status ImportComputation(const proto::HloComputationProto& source,
                               const ById<Computation>& computations, Computation& computation) {
  ById<Instruction> instructions;
  for (const proto::HloInstructionProto& next : source.instructions()) {
    absl::StatusOr<Instruction*> imported =
        ImportInstruction(next, instructions, computations, computation);
    if (imported.ok() && !instructions.try_emplace(next.id(), *imported).second) {
      imported = InvalidArgument("an earlier instruction also has id ", next.id());
    }
    if (!imported.ok())
      return At("instruction " + absl::CHexEscape(next.name()), imported.status());
  }
  computation.set_root(instructions[source.root_id()]);
  return absl::OkStatus();
}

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
  RETURN_IF_ERROR(CheckOpcodes(module));
  Module result(module.name());
  ById<Computation> computations;
  for (const proto::HloComputationProto& source : module.computations()) {
    Computation& computation = result.AppendComputation(source.name());
    RETURN_IF_ERROR(ImportComputation(source, computations, computation));
    computations[source.id()] = &computation;
    // The entry can call only what precedes it, so what follows is unused.
    if (source.id() == module.entry_computation_id()) {
      RETURN_IF_ERROR(Verify(result));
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
  result.set_name(module.name());
  result.set_entry_computation_name(module.entry().name());
  result.set_entry_computation_id(ids[&module.entry()]);
  *result.mutable_host_program_shape() = SignatureOf(module.entry());
  return result;
}

}  // namespace fusor
