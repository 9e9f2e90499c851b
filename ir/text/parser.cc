#include "ir/text/parser.h"

#include <map>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "ir/text/attribute_parser.h"
#include "ir/text/known_attributes.h"
#include "ir/text/value_parser.h"
#include "support/status.h"

namespace fusor {
namespace {

using Ids = absl::flat_hash_map<std::string_view, int64_t>;

// Where an attribute's computation goes in called_computation_ids; text order differs.
std::optional<int> CalleeSlot(std::string_view attribute) {
  for (const char* first : {"to_apply", "calls", "select", "body", "true_computation"}) {
    if (attribute == first) return 0;
  }
  for (const char* second : {"scatter", "condition", "false_computation"}) {
    if (attribute == second) return 1;
  }
  return std::nullopt;
}

// A shape that the text repeats, and so has to get right.
struct Claim {
  std::string_view place;
  proto::ShapeProto shape;
};

struct Signature {
  std::vector<Claim> parameters;
  Claim result;
};

class ModuleParser {
 public:
  explicit ModuleParser(std::string_view text, ElidedConstants elided = ElidedConstants::kRefuse)
      : scanner_(text), makes_up_constants_(elided == ElidedConstants::kMakeUp) {}

  absl::StatusOr<proto::HloModuleProto> Parse() && {
    ParseHeader();
    do {
      ParseComputation();
    } while (!scanner_.AtEnd());
    RETURN_IF_ERROR(scanner_.status());
    // Without an ENTRY, the last computation is the entry.
    if (module_.entry_computation_id() == 0) {
      module_.set_entry_computation_id(module_.computations().rbegin()->id());
    }
    if (entry_signature_ && module_.entry_computation_name().empty()) {
      return InvalidArgument("the module has no ENTRY computation; is the text cut short?");
    }
    return std::move(module_);
  }

  absl::StatusOr<LoneInstruction> ParseAlone(std::string_view opcode) && {
    LoneInstruction lone;
    lone.proto.set_opcode(opcode);
    lone.proto.set_largest(opcode == "topk");
    std::vector<std::string_view> names;
    const auto name_callee = [&] {
      names.push_back(scanner_.Word("a function"));
      return std::ssize(names) - 1;
    };
    const std::string_view missing = ParseAttributes(lone.proto, !scanner_.AtEnd(), name_callee);
    if (!scanner_.AtEnd()) scanner_.Expect(",");
    RETURN_IF_ERROR(scanner_.status());
    if (!missing.empty()) return InvalidArgument("it needs the attribute ", missing);
    for (const int64_t id : lone.proto.called_computation_ids())
      lone.callees.emplace_back(names[id]);
    return lone;
  }

 private:
  void ParseHeader() {
    scanner_.Expect("HloModule");
    module_.set_name(scanner_.Word("the module's name"));
    scanner_.Accept(":");  // In older XLA.
    while (scanner_.Accept(",")) {
      if (scanner_.AcceptWord("entry_computation_layout")) {
        ParseAttributeList([&] { entry_signature_ = ParseSignature(/*has_names=*/false); });
      } else if (scanner_.AcceptWord("replica_count") || scanner_.AcceptWord("num_partitions")) {
        scanner_.Expect("=");
        has_several_devices_ |= scanner_.Integer() > 1;
      } else if (scanner_.AcceptWord("input_output_alias")) {
        ParseAttributeList([&] { ParseAlias(); });
      } else if (scanner_.AcceptWord("buffer_donor")) {
        ParseAttributeList([&] { ParseDonor(*module_.mutable_buffer_donor()->add_entries()); });
      } else {
        SkipAttribute("module", IsIgnoredOnAModule);
      }
    }
    for (const char* table : {"FileNames", "FunctionNames", "FileLocations", "StackFrames"}) {
      if (!scanner_.AcceptWord(table)) continue;
      while (scanner_.PeekDigit()) {
        scanner_.Integer();
        scanner_.SkipValue();
      }
    }
  }

  void ParseAttributeList(absl::FunctionRef<void()> item) {
    scanner_.Expect("=");
    scanner_.List("{", "}", item);
  }

  // `{1}: (0, {}, may-alias)`, or in older XLA `{1}: 0`.
  void ParseAlias() {
    auto& entry = *module_.mutable_input_output_alias()->add_entries();
    for (const int64_t i : scanner_.IntegerList()) entry.add_output_shape_index(i);
    scanner_.Expect(":");
    if (scanner_.PeekDigit()) return entry.set_parameter_number(scanner_.Integer());
    ParseDonor(entry);
  }

  void ParseDonor(auto& entry) {
    scanner_.Expect("(");
    entry.set_parameter_number(scanner_.Integer());
    scanner_.Expect(",");
    for (const int64_t i : scanner_.IntegerList()) entry.add_parameter_shape_index(i);
    if (scanner_.Accept(",")) scanner_.Word("a kind of alias");
    scanner_.Expect(")");
  }

  void SkipAttribute(std::string_view owner, bool (*is_ignored)(std::string_view)) {
    const std::string_view name = scanner_.Word("an attribute");
    if (!is_ignored(name))
      scanner_.FailAt(name, absl::StrCat("a ", owner, " has no attribute ", name));
    scanner_.Expect("=");
    scanner_.SkipValue();
  }

  void ParseComputation() {
    const bool is_entry = scanner_.AcceptWord("ENTRY");
    const std::string_view name = scanner_.Word("a computation");
    proto::HloComputationProto& computation = *module_.add_computations();
    computation.set_name(name);
    computation.set_id(++last_id_);
    if (is_entry) {
      if (module_.entry_computation_id() != 0) scanner_.FailAt(name, "this is a second ENTRY");
      module_.set_entry_computation_id(computation.id());
      module_.set_entry_computation_name(name);
    }
    std::optional<Signature> signature;
    if (scanner_.Peek("(")) signature = ParseSignature(/*has_names=*/true);
    instructions_.clear();
    scanner_.Expect("{");
    do {
      const bool is_root = scanner_.AcceptWord("ROOT");
      if (is_root && computation.root_id() != 0) scanner_.Fail("this is a second ROOT");
      ParseInstruction();
      if (is_root) computation.set_root_id(last_id_);
    } while (!scanner_.AtEnd() && !scanner_.Peek("}"));
    scanner_.Expect("}");
    if (computation.root_id() == 0) computation.set_root_id(last_id_);
    if (signature) Check(*signature, computation);
    if (is_entry && entry_signature_) Check(*entry_signature_, computation);
    while (scanner_.Accept(",")) SkipAttribute("computation", IsIgnoredOnAComputation);
    Define(computations_, name, computation.id());
  }

  Claim ParseClaim() { return {scanner_.Here(), ParseShape(scanner_)}; }

  Signature ParseSignature(bool has_names) {
    Signature signature;
    scanner_.List("(", ")", [&] {
      if (has_names) {
        scanner_.Word("a parameter");
        scanner_.Expect(":");
      }
      signature.parameters.push_back(ParseClaim());
    });
    scanner_.Expect("->");
    signature.result = ParseClaim();
    return signature;
  }

  void Check(const Claim& claim, std::string_view what, int64_t id) {
    if (!scanner_.status().ok()) return;
    if (const std::string actual = Spell(*shapes_.at(id)); actual != Spell(claim.shape))
      scanner_.FailAt(claim.place,
                      absl::StrCat(what, " is ", actual, ", not ", Spell(claim.shape)));
  }

  void Check(const Signature& signature, const proto::HloComputationProto& computation) {
    int64_t count = 0;
    for (const proto::HloInstructionProto& op : computation.instructions()) {
      if (op.opcode() != "parameter") continue;
      ++count;
      const int64_t number = op.parameter_number();
      if (number >= 0 && number < std::ssize(signature.parameters))
        Check(signature.parameters[number], "parameter " + op.name(), op.id());
    }
    if (count != std::ssize(signature.parameters)) {
      scanner_.FailAt(signature.result.place,
                      absl::StrCat(computation.name(), " has ", count, " parameter(s), not ",
                                   signature.parameters.size()));
    }
    Check(signature.result, "the root of " + computation.name(), computation.root_id());
  }

  // To the computation that is being read. Returns its id.
  int64_t Append(proto::HloInstructionProto instruction) {
    auto& appended = *module_.mutable_computations()->rbegin()->add_instructions() =
        std::move(instruction);
    appended.set_id(++last_id_);
    shapes_[last_id_] = &appended.shape();
    return last_id_;
  }

  // `tuple#2` stands for a get-tuple-element.
  int64_t ParseOperand() {
    int64_t id = ParseReference(instructions_, "operand");
    while (scanner_.status().ok() && scanner_.AcceptAdjacent('#')) {
      const int64_t index = scanner_.Integer();
      const auto& elements = shapes_.at(id)->tuple_shapes();
      if (index < 0 || index >= elements.size()) {
        scanner_.Fail(absl::StrCat("the operand has no element ", index));
        break;
      }
      proto::HloInstructionProto element;
      element.set_opcode("get-tuple-element");
      *element.mutable_shape() = elements[static_cast<int>(index)];
      element.add_operand_ids(id);
      element.set_tuple_index(index);
      id = Append(std::move(element));
    }
    return id;
  }

  void ParseInstruction() {
    proto::HloInstructionProto instruction;
    const std::string_view name = scanner_.Word("an instruction");
    instruction.set_name(name);
    scanner_.Expect("=");
    *instruction.mutable_shape() = ParseShape(scanner_);
    instruction.set_opcode(scanner_.Word("an opcode"));
    instruction.set_largest(instruction.opcode() == "topk");  // The default in text.
    ParseOperands(instruction);
    const std::string_view missing = ParseAttributes(instruction, scanner_.Accept(","), [&] {
      return ParseReference(computations_, "computation");
    });
    if (!missing.empty())
      scanner_.FailAt(name, absl::StrCat("instruction ", name, " needs the attribute ", missing));
    Define(instructions_, name, Append(std::move(instruction)));
  }

  void ParseOperands(proto::HloInstructionProto& instruction) {
    if (instruction.opcode() == "parameter" || instruction.opcode() == "constant") {
      scanner_.Expect("(");
      if (instruction.opcode() == "parameter") {
        instruction.set_parameter_number(scanner_.Integer());
      } else {
        *instruction.mutable_literal() = ParseLiteral(scanner_, instruction.shape(),
                                                      makes_up_constants_ ? &generator_ : nullptr);
      }
      scanner_.Expect(")");
      return;
    }
    scanner_.List("(", ")", [&] {
      const std::optional<Claim> claim =
          scanner_.PeekShape() ? std::optional(ParseClaim()) : std::nullopt;
      const int64_t id = ParseOperand();
      if (claim) Check(*claim, "the operand", id);
      instruction.add_operand_ids(id);
    });
  }

  // Returns the name of a required attribute that was not there, if any.
  std::string_view ParseAttributes(proto::HloInstructionProto& instruction, bool has_any,
                                   absl::FunctionRef<int64_t()> parse_callee) {
    AttributeNames seen;
    std::vector<std::string_view> in_order;
    std::map<int, int64_t> callees;
    for (bool more = has_any; more; more = scanner_.Accept(",")) {
      const std::string_view attribute = scanner_.Word("an attribute");
      if (!seen.insert(attribute).second) scanner_.FailAt(attribute, "the attribute is repeated");
      in_order.push_back(attribute);
      scanner_.Expect("=");
      if (const std::optional<int> slot = CalleeSlot(attribute)) {
        callees[*slot] = parse_callee();
      } else if (attribute == "branch_computations") {
        scanner_.List("{", "}", [&] { instruction.add_called_computation_ids(parse_callee()); });
      } else {
        ParseAttribute(scanner_, attribute, instruction);
      }
    }
    for (const auto& [slot, id] : callees) instruction.add_called_computation_ids(id);
    for (const std::string_view attribute : in_order) {
      if (const auto why = WhyUnknown(attribute, instruction)) scanner_.FailAt(attribute, *why);
    }
    // A collective that names no groups has all the devices.
    if (has_several_devices_ && seen.contains("replica_groups") &&
        instruction.replica_groups().empty())
      instruction.mutable_mesh_axes_replica_group_list();
    return MissingAttribute(instruction.opcode(), seen).value_or("");
  }

  int64_t ParseReference(const Ids& ids, std::string_view what) {
    const std::string_view name = scanner_.Word("a name");
    if (const auto found = ids.find(name); found != ids.end()) return found->second;
    scanner_.FailAt(name, absl::StrCat(what, " ", name, " is not defined before this use"));
    return 0;
  }

  void Define(Ids& ids, std::string_view name, int64_t id) {
    if (!ids.try_emplace(name, id).second) {
      scanner_.FailAt(name, absl::StrCat(name, " is defined twice"));
    }
  }

  Scanner scanner_;
  bool makes_up_constants_;
  std::minstd_rand generator_;
  proto::HloModuleProto module_;
  Ids computations_;
  Ids instructions_;
  absl::flat_hash_map<int64_t, const proto::ShapeProto*> shapes_;
  int64_t last_id_ = 0;
  // XLA writes this header only with an ENTRY, which tells a cut file from a terse one.
  std::optional<Signature> entry_signature_;
  bool has_several_devices_ = false;
};

}  // namespace

bool LooksLikeHloText(std::string_view bytes) { return Scanner(bytes).AcceptWord("HloModule"); }

absl::StatusOr<proto::HloModuleProto> ParseHloText(std::string_view text, ElidedConstants elided) {
  if (text.ends_with('\0')) text.remove_suffix(1);  // C's sizeof counts it.
  return ModuleParser(text, elided).Parse();
}

absl::StatusOr<LoneInstruction> ParseAttributesOf(std::string_view opcode, std::string_view text) {
  return ModuleParser(text).ParseAlone(opcode);
}

}  // namespace fusor
