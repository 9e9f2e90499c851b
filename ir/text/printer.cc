#include "ir/text/printer.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/donations.h"
#include "ir/text/attribute_printer.h"

namespace fusor {
namespace {

using absl::StrAppend;
using absl::StrCat;

void AppendElements(const Literal& literal, int dim, int64_t& next, std::string& out) {
  if (dim == literal.shape().rank()) {
    out += FormatScalar(literal.type(), literal.Get(next++));
    return;
  }
  out += "{";
  for (int64_t i = 0; i < literal.shape().dim(dim); ++i) {
    if (i > 0) out += ", ";
    AppendElements(literal, dim + 1, next, out);
  }
  out += "}";
}

std::string_view CalleeAttribute(Opcode opcode, size_t slot) {
  if (opcode == Opcode::kSelectAndScatter) return slot == 0 ? "select" : "scatter";
  if (opcode == Opcode::kConditional) return slot == 0 ? "true_computation" : "false_computation";
  if (opcode == Opcode::kWhile) return slot == 0 ? "body" : "condition";
  return opcode == Opcode::kFusion ? "calls" : "to_apply";
}

std::string Print(const Instruction& op, absl::FunctionRef<std::string(const Instruction*)> name_of,
                  absl::FunctionRef<std::string(const Computation&)> callee_text) {
  const std::string arguments =
      op.Is(Opcode::kParameter) ? StrCat(op.position())
      : op.Is(Opcode::kConstant)
          ? ToString(op.get<Literal>())
          : absl::StrJoin(op.operands, ", ", [&](std::string* out, const Instruction* operand) {
              *out += name_of(operand);
            });
  std::string text = StrCat(name_of(&op), " = ", op.shape, " ", NameOf(op.opcode), "(", arguments,
                            ")", AttributesToString(op));
  if (op.component) StrAppend(&text, ", component=", *op.component);
  if (op.Is(Opcode::kConditional)) {
    const auto format = [&](std::string* out, const Computation* branch) {
      *out += callee_text(*branch);
    };
    if (op.operand(0)->type() != Type::kPred)
      return StrCat(text, ", branch_computations={", absl::StrJoin(op.callees, ", ", format), "}");
  }
  for (size_t i = 0; i < op.callees.size(); ++i) {
    StrAppend(&text, ", ", CalleeAttribute(op.opcode, i), "=", callee_text(*op.callees[i]));
  }
  return text;
}

std::string DonationsToString(const Module& module) {
  const auto format = [](std::string* out, const DonationPaths& paths) {
    StrAppend(out, "{", absl::StrJoin(paths.in_result, ","), "}: (", paths.parameter, ", {",
              absl::StrJoin(paths.in_parameter, ","), "}, may-alias)");
  };
  if (module.donations().empty()) return "";
  return StrCat(", input_output_alias={ ", absl::StrJoin(PathsOfDonations(module), ", ", format),
                " }");
}

}  // namespace

std::string ToString(const Literal& literal) {
  std::string text;
  int64_t next = 0;
  AppendElements(literal, 0, next, text);
  return text;
}

std::string ToString(const Instruction& instruction) {
  return Print(
      instruction, [](const Instruction* named) { return named->name; },
      [](const Computation& callee) { return callee.name(); });
}

std::string ToString(const Computation& computation) {
  std::string text = computation.name() + " {\n";
  for (const Instruction* op : computation.instructions())
    StrAppend(&text, op == computation.root() ? "  ROOT " : "  ", ToString(*op), "\n");
  return text + "}\n";
}

std::string ToString(const Module& module) {
  std::string text = StrCat("HloModule ", module.name(), DonationsToString(module), "\n");
  for (const std::string& note : module.notes()) StrAppend(&text, "// ", note, "\n");
  for (const Computation* computation : module.computations()) {
    StrAppend(&text, computation == &module.entry() ? "\nENTRY " : "\n", ToString(*computation));
  }
  return text;
}

std::string ToCanonicalString(const Computation& computation) {
  return ToCanonicalString({}, computation.instructions(), {computation.root()});
}

std::string ToCanonicalString(absl::Span<const Instruction* const> inputs,
                              absl::Span<const Instruction* const> body,
                              absl::Span<const Instruction* const> outputs) {
  InstructionMap<size_t> numbers;
  const auto number_of = [&](const Instruction* op) {
    return StrCat("v", numbers.try_emplace(op, numbers.size()).first->second);
  };
  const auto inline_text = [](const Computation& callee) { return ToCanonicalString(callee); };
  std::string text = "{";
  for (const Instruction* input : inputs) StrAppend(&text, number_of(input), input->shape, " ");
  for (const Instruction* op : body) {
    // A large constant would take seconds to print.
    if (op->Is(Opcode::kConstant) && op->shape.rank() > 0) {
      StrAppend(&text, number_of(op), op->shape, op->get<Literal>().bytes());
    } else {
      StrAppend(&text, Print(*op, number_of, inline_text), "\n");
    }
  }
  for (const Instruction* output : outputs) text += number_of(output);
  return text + "}";
}

}  // namespace fusor
