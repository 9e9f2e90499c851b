#include "absl/container/flat_hash_set.h"
#include "bindings/c/boundary.h"
#include "ir/inference/shape_inference.h"
#include "ir/serialization/attributes_proto.h"
#include "ir/serialization/module_proto.h"
#include "ir/text/parser.h"
#include "ops/named_ops.h"

using namespace fusor;

struct fusor_builder {
  explicit fusor_builder(std::string_view name) : module(name) { module.AppendComputation("main"); }

  Builder Append() { return {module, module.entry()}; }

  absl::StatusOr<Arrays> Find(const int64_t* first, size_t count) const {
    ASSIGN_OR_RETURN(const auto numbers, ListAt("values", first, count));
    for (const int64_t number : numbers) {
      if (number < 0 || number >= std::ssize(values))
        return InvalidArgument("this builder has no value ", number);
    }
    return Pick(values, numbers);
  }

  fusor_values Number(Instruction* results) {
    results->source = source.empty() ? results->name : source;
    const Arrays arrays = Append().Unpack(results);
    values.insert(values.end(), arrays.begin(), arrays.end());
    return {std::ssize(values) - std::ssize(arrays), arrays.size()};
  }

  Module module;
  Arrays values;
  Arrays parameters;
  std::string source;
  std::string built;
};

namespace {

// A function of two scalars, by the name of a binary opcode or a comparison.
absl::StatusOr<Computation*> FunctionNamed(std::string_view name, Type type, Builder b) {
  static const std::map<std::string_view, Direction> kComparisons = {{"ge", Direction::kGe},
                                                                     {"gt", Direction::kGt},
                                                                     {"le", Direction::kLe},
                                                                     {"lt", Direction::kLt}};
  const std::optional<Opcode> opcode = OpcodeNamed(name);
  const Shape scalar(type, {});
  Instruction trial{opcode.value_or(Opcode::kTuple)};
  Instruction operand{Opcode::kParameter, scalar};
  trial.operands = {&operand, &operand};
  if (opcode && IsElementwise(*opcode) && InferShape(trial).ok()) return b.Function(*opcode, type);
  if (name != "second" && !kComparisons.contains(name)) {
    return InvalidArgument("a function is ge, gt, le, lt, second, or a binary opcode that takes ",
                           NameOf(type), "; got ", name);
  }
  return b.Function(name, {scalar, scalar}, [&](Builder& inner, const Arrays& x) {
    return name == "second" ? x[1] : inner.Compare(kComparisons.at(name), x[0], x[1]);
  });
}

// The shape of an instruction whose caller gave none.
absl::StatusOr<Shape> InferUnaided(Instruction instruction) {
  using enum Opcode;
  const absl::Status needs_shape = InvalidArgument("it needs the shape of its result");
  if (instruction.Is(kConvert) || instruction.Is(kBitcastConvert)) return needs_shape;
  if ((instruction.Is(kDot) || instruction.Is(kConvolution)) && instruction.operands.size() == 2) {
    if (instruction.operand(0)->type() != instruction.operand(1)->type()) return needs_shape;
    instruction.shape = instruction.operand(0)->shape;
  }
  const absl::StatusOr<Shape> inferred = InferShape(instruction);
  const bool is_open =
      instruction.Is(kBroadcast) || instruction.Is(kIota) || instruction.Is(kReshape);
  return inferred.ok() || !is_open ? inferred : needs_shape;
}

absl::StatusOr<Instruction*> AppendHlo(fusor_builder& graph, Opcode opcode, Arrays operands,
                                       std::string_view attributes, const fusor_shape* shape) {
  using enum Opcode;
  if (IsInternal(opcode) || opcode == kParameter || opcode == kConstant || opcode == kCustomCall ||
      opcode == kTuple || KindOf(opcode) == OpKind::kControlFlow)
    return Unimplemented("the builder cannot make this as an HLO instruction");
  ASSIGN_OR_RETURN(const LoneInstruction text, ParseAttributesOf(NameOf(opcode), attributes));
  Instruction instruction{.opcode = opcode, .operands = std::move(operands)};
  ASSIGN_OR_RETURN(instruction.attributes, ReadAttributes(opcode, text.proto));
  for (const std::string& name : text.callees) {
    if (instruction.operands.empty()) return InvalidArgument("it has a function but no operand");
    ASSIGN_OR_RETURN(instruction.callees.emplace_back(),
                     FunctionNamed(name, instruction.operand(0)->type(), graph.Append()));
  }
  ASSIGN_OR_RETURN(instruction.shape, shape != nullptr ? FromC(*shape) : InferUnaided(instruction));
  ASSIGN_OR_RETURN(const Shape inferred, InferShape(instruction));
  if (inferred != instruction.shape)
    return InvalidArgument("it gives ", inferred, ", not ", instruction.shape);
  return graph.Append().Emit(std::move(instruction));
}

absl::StatusOr<std::vector<Donation>> ReadDonors(const int64_t* donors, const Arrays& parameters,
                                                 const Arrays& results) {
  std::vector<Donation> donations;
  absl::flat_hash_set<int64_t> given;
  for (int64_t i = 0; donors != nullptr && i < std::ssize(results); ++i) {
    const int64_t donor = donors[i];
    if (donor == -1) continue;
    if (donor < 0 || donor >= std::ssize(parameters) ||
        parameters[donor]->shape != results[i]->shape || !given.insert(donor).second) {
      return InvalidArgument("the donor of result ", i, " must be an argument of shape ",
                             results[i]->shape, " that no other result has; got ", donor);
    }
    donations.push_back({donor, i});
  }
  return donations;
}

}  // namespace

fusor_error* fusor_builder_create(const char* name, fusor_builder** builder) {
  return Guard([&] {
    REQUIRE_NOT_NULL(name);
    REQUIRE_NOT_NULL(builder);
    *builder = new fusor_builder(name);
    return absl::OkStatus();
  });
}

void fusor_builder_free(fusor_builder* builder) { delete builder; }

fusor_error* fusor_builder_source(fusor_builder* builder, const char* source) {
  return Guard([&] {
    REQUIRE_NOT_NULL(builder);
    REQUIRE_NOT_NULL(source);
    builder->source = source;
    return absl::OkStatus();
  });
}

fusor_error* fusor_builder_parameter(fusor_builder* builder, const fusor_shape* shape,
                                     int64_t* value) {
  return Guard([&] {
    REQUIRE_NOT_NULL(builder);
    REQUIRE_NOT_NULL(shape);
    REQUIRE_NOT_NULL(value);
    ASSIGN_OR_RETURN(const Shape checked, FromC(*shape));
    builder->parameters.push_back(
        builder->Append().Parameter(std::ssize(builder->parameters), checked));
    *value = builder->Number(builder->parameters.back()).first;
    return absl::OkStatus();
  });
}

fusor_error* fusor_builder_constant(fusor_builder* builder, const fusor_shape* shape,
                                    const void* data, int64_t* value) {
  return Guard([&] {
    REQUIRE_NOT_NULL(builder);
    REQUIRE_NOT_NULL(shape);
    REQUIRE_NOT_NULL(value);
    ASSIGN_OR_RETURN(const Shape checked, FromC(*shape));
    ASSIGN_OR_RETURN(const auto bytes,
                     ListAt("data", static_cast<const char*>(data), checked.bytes()));
    Literal literal(checked);
    std::ranges::copy(bytes, literal.data());
    if (checked.type() == Type::kPred)
      std::ranges::transform(bytes, literal.data(), [](char byte) { return byte != 0; });
    *value = builder->Number(builder->Append().Constant(std::move(literal))).first;
    return absl::OkStatus();
  });
}

fusor_error* fusor_builder_op(fusor_builder* builder, const char* name, const int64_t* operands,
                              size_t operand_count, const char* options, fusor_values* results) {
  return Guard([&] {
    REQUIRE_NOT_NULL(builder);
    REQUIRE_NOT_NULL(name);
    REQUIRE_NOT_NULL(results);
    ASSIGN_OR_RETURN(const Arrays arrays, At(name, builder->Find(operands, operand_count)));
    ASSIGN_OR_RETURN(OpOptions parsed, At(name, ParseOpOptions(absl::NullSafeStringView(options))));
    Builder b = builder->Append();
    ASSIGN_OR_RETURN(Instruction * call, CallOp(b, name, arrays, std::move(parsed)));
    *results = builder->Number(call);
    return absl::OkStatus();
  });
}

fusor_error* fusor_builder_hlo(fusor_builder* builder, const char* opcode, const int64_t* operands,
                               size_t operand_count, const char* attributes,
                               const fusor_shape* shape, fusor_values* results) {
  return Guard([&] {
    REQUIRE_NOT_NULL(builder);
    REQUIRE_NOT_NULL(opcode);
    REQUIRE_NOT_NULL(results);
    const std::optional<Opcode> known = OpcodeNamed(opcode);
    if (!known) return Unimplemented("opcode ", opcode, " is not supported");
    ASSIGN_OR_RETURN(const Arrays arrays, At(opcode, builder->Find(operands, operand_count)));
    ASSIGN_OR_RETURN(Instruction * made,
                     At(opcode, AppendHlo(*builder, *known, arrays,
                                          absl::NullSafeStringView(attributes), shape)));
    *results = builder->Number(made);
    return absl::OkStatus();
  });
}

fusor_error* fusor_builder_shape(const fusor_builder* builder, int64_t value, fusor_shape* shape) {
  return Guard([&] {
    REQUIRE_NOT_NULL(builder);
    REQUIRE_NOT_NULL(shape);
    ASSIGN_OR_RETURN(const Arrays found, builder->Find(&value, 1));
    *shape = ToC(found[0]->shape);
    return absl::OkStatus();
  });
}

fusor_error* fusor_builder_build(fusor_builder* builder, const int64_t* results,
                                 size_t result_count, const int64_t* donors, const void** bytes,
                                 size_t* size) {
  return Guard([&] {
    REQUIRE_NOT_NULL(builder);
    REQUIRE_NOT_NULL(bytes);
    REQUIRE_NOT_NULL(size);
    ASSIGN_OR_RETURN(const Arrays arrays, builder->Find(results, result_count));
    ASSIGN_OR_RETURN(auto donations, ReadDonors(donors, builder->parameters, arrays));
    builder->module.set_donations(std::move(donations));
    builder->module.entry().set_root(builder->Append().Pack(arrays));
    const proto::HloModuleProto module = ToProto(builder->module);
    if (module.ByteSizeLong() > INT32_MAX)
      return Unimplemented("a module holds at most 2 GiB; pass large constants as arguments");
    builder->built = module.SerializeAsString();
    *bytes = builder->built.data();
    *size = builder->built.size();
    return absl::OkStatus();
  });
}
