#include "ir/text/printer.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace fusor {
namespace {

using absl::StrAppend;
using absl::StrCat;

template <typename Range, typename Format>
std::string Join(const Range& range, std::string_view separator, Format format) {
  return absl::StrJoin(range, separator,
                       [&](std::string* out, const auto& item) { StrAppend(out, format(item)); });
}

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

struct AttributePrinter {
  Opcode opcode;

  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(const Literal&) const { return ""; }
  std::string operator()(const Position& position) const {
    return opcode == Opcode::kParameter ? "" : StrCat(", index=", position.value);
  }
  std::string operator()(const Dims& dims) const {
    if (opcode == Opcode::kIota) return StrCat(", iota_dimension=", dims[0]);
    return StrCat(", dimensions={", absl::StrJoin(dims, ","), "}");
  }
  std::string operator()(const Comparison& comparison) const {
    return StrCat(", direction=", kDirectionNames[static_cast<int>(comparison.direction)],
                  comparison.total_order ? ", type=TOTALORDER" : "");
  }
  std::string operator()(const Slice& slice) const {
    const auto format = [](const SliceDim& dim) {
      return StrCat("[", dim.start, ":", dim.limit, dim.stride == 1 ? "" : StrCat(":", dim.stride),
                    "]");
    };
    return StrCat(", slice={", Join(slice, ", ", format), "}");
  }
  std::string operator()(const Padding& padding) const {
    const auto format = [](const PaddingDim& dim) {
      return StrCat(dim.low, "_", dim.high, dim.interior == 0 ? "" : StrCat("_", dim.interior));
    };
    return padding.empty() ? "" : ", padding=" + Join(padding, "x", format);
  }
  std::string operator()(const Window& window) const {
    if (window.empty()) return "";
    const auto field = [&](std::string_view name, auto format) {
      const auto is_default = [&](const WindowDim& dim) { return format(dim) == format({}); };
      return absl::c_all_of(window, is_default) ? "" : StrCat(name, Join(window, "x", format));
    };
    using Dim = const WindowDim&;
    return StrCat(", window={size=", absl::StrJoin(SizesOf(window), "x"),
                  field(" stride=", [](Dim dim) { return dim.stride; }),
                  field(" pad=", [](Dim dim) { return StrCat(dim.low, "_", dim.high); }),
                  field(" lhs_dilate=", [](Dim dim) { return dim.base_dilation; }),
                  field(" rhs_dilate=", [](Dim dim) { return dim.dilation; }), "}");
  }
  std::string operator()(const BatchNorm& norm) const {
    return StrCat(", epsilon=", FormatScalar(Type::kF32, Scalar::Real(norm.epsilon)),
                  ", feature_index=", norm.feature_index);
  }
  std::string operator()(const FloatFormat& format) const {
    return StrCat(", exponent_bits=", format.exponent_bits,
                  ", mantissa_bits=", format.mantissa_bits);
  }
};

std::string_view CalleeAttribute(Opcode opcode, size_t slot) {
  if (opcode == Opcode::kSelectAndScatter) return slot == 0 ? "select" : "scatter";
  return opcode == Opcode::kFusion ? "calls" : "to_apply";
}

std::string Print(const Instruction& op, absl::FunctionRef<std::string(const Instruction*)> name_of,
                  absl::FunctionRef<std::string(const Computation&)> callee_text) {
  const std::string arguments = op.Is(Opcode::kParameter)  ? StrCat(op.position())
                                : op.Is(Opcode::kConstant) ? ToString(op.get<Literal>())
                                                           : Join(op.operands, ", ", name_of);
  std::string text = StrCat(name_of(&op), " = ", op.shape, " ", NameOf(op.opcode), "(", arguments,
                            ")", std::visit(AttributePrinter{op.opcode}, op.attributes));
  if (op.component) StrAppend(&text, ", component=", *op.component);
  for (size_t i = 0; i < op.callees.size(); ++i) {
    StrAppend(&text, ", ", CalleeAttribute(op.opcode, i), "=", callee_text(*op.callees[i]));
  }
  return text;
}

template <typename PrintInstruction>
std::string PrintBody(const Computation& computation, PrintInstruction print) {
  std::string text = "{\n";
  for (const Instruction* instruction : computation.instructions()) {
    StrAppend(&text, instruction == computation.root() ? "  ROOT " : "  ", print(*instruction),
              "\n");
  }
  return text + "}\n";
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
  return computation.name() + " " +
         PrintBody(computation, [](const Instruction& op) { return ToString(op); });
}

std::string ToString(const Module& module) {
  std::string text = StrCat("HloModule ", module.name(), "\n");
  for (const Computation* computation : module.computations()) {
    StrAppend(&text, computation == &module.entry() ? "\nENTRY " : "\n", ToString(*computation));
  }
  return text;
}

std::string ToCanonicalString(const Computation& computation) {
  InstructionMap<size_t> numbers;
  const auto number_of = [&](const Instruction* op) {
    return StrCat("v", numbers.try_emplace(op, numbers.size()).first->second);
  };
  return PrintBody(computation,
                   [&](const Instruction& op) { return Print(op, number_of, ToCanonicalString); });
}

}  // namespace fusor
