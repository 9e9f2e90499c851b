#include "ir/text/attribute_parser.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ir/attributes_proto.h"

namespace fusor {
namespace {

// `1_2x3_4` gives {{1, 2}, {3, 4}}. Each group has `least` to `most` numbers.
std::vector<Dims> ParseGroups(Scanner& scanner, size_t least, size_t most) {
  std::vector<Dims> groups;
  do {
    Dims& group = groups.emplace_back();
    do {
      group.push_back(scanner.Integer());
    } while (group.size() < most && scanner.AcceptAdjacent('_'));
    if (group.size() < least) scanner.Fail("expected padding such as 1_1");
    group.resize(most);
  } while (scanner.AcceptAdjacent('x'));
  return groups;
}

Window ParseWindow(Scanner& scanner) {
  static const absl::flat_hash_map<std::string_view, int64_t WindowDim::*> kFields = {
      {"size", &WindowDim::size},
      {"stride", &WindowDim::stride},
      {"pad", &WindowDim::low},
      {"lhs_dilate", &WindowDim::base_dilation},
      {"rhs_dilate", &WindowDim::dilation},
      {"rhs_reversal", nullptr}};
  Window window;
  scanner.Expect("{");
  while (!scanner.AtEnd() && !scanner.Peek("}")) {
    const std::string_view name = scanner.Word("a window field");
    scanner.Expect("=");
    const size_t numbers = name == "pad" ? 2 : 1;
    const std::vector<Dims> groups = ParseGroups(scanner, numbers, numbers);
    if (window.empty()) window.resize(groups.size());
    const auto field = kFields.find(name);
    if (field == kFields.end()) {
      scanner.FailAt(name, absl::StrCat("a window has no field '", name, "'"));
    } else if (groups.size() != window.size()) {
      scanner.FailAt(name, absl::StrCat(name, " needs ", window.size(), " dimensions"));
    } else if (field->second != nullptr) {
      for (size_t d = 0; d < window.size(); ++d) {
        window[d].*field->second = groups[d][0];
        if (name == "pad") window[d].high = groups[d][1];
      }
    }
  }
  scanner.Expect("}");
  return window;
}

Padding ParsePadding(Scanner& scanner) {
  Padding padding;
  for (const Dims& dim : ParseGroups(scanner, 2, 3)) padding.push_back({dim[0], dim[1], dim[2]});
  return padding;
}

Slice ParseSlice(Scanner& scanner) {
  Slice slice;
  scanner.List("{", "}", [&] {
    SliceDim& dim = slice.emplace_back();
    scanner.Expect("[");
    dim.start = scanner.Integer();
    scanner.Expect(":");
    dim.limit = scanner.Integer();
    if (scanner.Accept(":")) dim.stride = scanner.Integer();
    scanner.Expect("]");
  });
  return slice;
}

float ParseFloat(Scanner& scanner) {
  const std::string_view word = scanner.Word("a number");
  float value = 0;
  if (!absl::SimpleAtof(word, &value)) scanner.FailAt(word, "expected a number");
  return value;
}

int ParseBitCount(Scanner& scanner) {
  return static_cast<int>(std::clamp<int64_t>(scanner.Integer(), -1, 64));
}

}  // namespace

void ParseAttribute(Scanner& scanner, std::string_view name,
                    proto::HloInstructionProto& instruction) {
  const auto write = [&](const Attributes& value) { WriteAttributes(value, instruction); };
  if (name == "dimensions") return write(scanner.IntegerList());
  if (name == "iota_dimension") return write(Dims{scanner.Integer()});
  if (name == "index") return write(Position{scanner.Integer()});
  if (name == "window") return write(ParseWindow(scanner));
  if (name == "padding") return write(ParsePadding(scanner));
  if (name == "slice") return write(ParseSlice(scanner));
  if (name == "direction") return instruction.set_comparison_direction(scanner.Word("a direction"));
  if (name == "type") return instruction.set_comparison_type(scanner.Word("a comparison type"));
  if (name == "epsilon") return instruction.set_epsilon(ParseFloat(scanner));
  if (name == "feature_index") return instruction.set_feature_index(scanner.Integer());
  if (name == "exponent_bits") return instruction.set_exponent_bits(ParseBitCount(scanner));
  if (name == "mantissa_bits") return instruction.set_mantissa_bits(ParseBitCount(scanner));
  if (name == "custom_call_target")
    return instruction.set_custom_call_target(scanner.QuotedString());
  scanner.SkipValue();
}

}  // namespace fusor
