#include "ir/serialization/limits.h"

#include "absl/strings/ascii.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "proto/hlo.pb.h"
#include "support/status.h"

namespace fusor {
namespace {

constexpr int kMaxCallDepth = 256;
constexpr int64_t kMaxInstructions = 1 << 21;
// No sum of offsets then overflows, whatever the passes add.
constexpr double kMaxBytesOfAllArrays = 0x1p56;

// The messages that a path of field numbers leads to, up to where the bytes stop being a proto.
int64_t CountMessages(std::string_view bytes, absl::Span<const int> path) {
  using Wire = google::protobuf::internal::WireFormatLite;
  if (path.empty()) return 1;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  int64_t count = 0;
  while (const uint32_t tag = input.ReadTag()) {
    int size = 0;
    if (tag != Wire::MakeTag(path[0], Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&input, tag)) break;
    } else if (input.ReadVarintSizeAsInt(&size) && input.Skip(size)) {
      count += CountMessages(bytes.substr(input.CurrentPosition() - size, size), path.subspan(1));
    } else {
      break;
    }
  }
  return count;
}

// Only in an instruction does a shape follow an equals sign.
int64_t CountInText(std::string_view text) {
  int64_t count = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    is_quoted = text[i] != '\n' && is_quoted != (text[i] == '"');
    if (is_quoted && text[i] == '\\') ++i;
    if (is_quoted || text[i] != '=') continue;
    const std::string_view rest = absl::StripLeadingAsciiWhitespace(text.substr(i + 1));
    const size_t type = std::ranges::find_if_not(rest, absl::ascii_isalnum) - rest.begin();
    if (rest.substr(type).starts_with(type > 0 ? '[' : '(')) ++count;
  }
  return count;
}

double BytesOf(const Shape& shape) {
  double bytes = shape.is_tuple() ? 0 : static_cast<double>(shape.bytes());
  for (const Shape& element : shape.elements()) bytes += BytesOf(element);
  return bytes;
}

}  // namespace

absl::Status CheckFileSize(std::string_view bytes) {
  if (bytes.size() > kMaxModuleBytes)
    return InvalidArgument("it is over the limit of ", kMaxModuleBytes, " bytes");
  if (std::ssize(bytes) <= kMaxInstructions) return absl::OkStatus();
  constexpr std::array<int, 4> kFromSnapshot = {
      proto::HloSnapshot::kHloFieldNumber, proto::HloProto::kHloModuleFieldNumber,
      proto::HloModuleProto::kComputationsFieldNumber,
      proto::HloComputationProto::kInstructionsFieldNumber};
  int64_t count = CountInText(bytes);
  for (const size_t skipped : {0, 1, 2})
    count = std::max(count, CountMessages(bytes, absl::MakeSpan(kFromSnapshot).subspan(skipped)));
  return count > kMaxInstructions
             ? InvalidArgument("it has ", count, " instructions, which is over the limit of 2^21")
             : absl::OkStatus();
}

absl::Status CheckCallTree(const Module& module) {
  struct Tree {
    int depth = 0;
    int64_t instructions = 0;
    double bytes = 0;
  };
  absl::flat_hash_map<const Computation*, Tree> trees;
  for (const Computation* computation : module.computations()) {
    Tree tree{.instructions = std::ssize(computation->instructions())};
    for (const Instruction* op : computation->instructions()) {
      tree.bytes += BytesOf(op->shape);
      for (const Computation* callee : op->callees) {
        tree.depth = std::max(tree.depth, trees.at(callee).depth + 1);
        tree.instructions += trees.at(callee).instructions;
        tree.bytes += trees.at(callee).bytes;
      }
    }
    const std::string place = "computation " + computation->name();
    if (tree.depth > kMaxCallDepth)
      return InvalidArgument(place, ": calls nest over ", kMaxCallDepth, " deep");
    if (tree.instructions > kMaxInstructions)
      return InvalidArgument(place, ": with what it calls, it has over 2^21 instructions");
    if (tree.bytes > kMaxBytesOfAllArrays)
      return InvalidArgument(place, ": with what it calls, its arrays add up to over 2^56 bytes");
    trees[computation] = tree;
  }
  return absl::OkStatus();
}

}  // namespace fusor
