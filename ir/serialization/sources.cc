#include "ir/serialization/sources.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace fusor {
namespace {

// Deeper stacks are cut short, which also ends a cycle.
constexpr int kMaxFrames = 64;

template <typename Table>
const typename Table::value_type* RowWithId(const Table& table, int id) {
  return id >= 1 && id <= table.size() ? &table[id - 1] : nullptr;
}

// Every instruction gets a copy, so a long path keeps only its end.
std::string Spell(std::string_view file, int line) {
  constexpr size_t kLongestPath = 200;
  return absl::StrCat(file.substr(file.size() - std::min(file.size(), kLongestPath)), ":", line);
}

// The innermost one outside the installed packages, or else the innermost.
std::string LineOf(const proto::OpMetadata& metadata, const proto::StackFrameIndexProto& frames) {
  std::string innermost;
  const auto* frame = RowWithId(frames.stack_frames(), metadata.stack_frame_id());
  for (int depth = 0; frame != nullptr && depth < kMaxFrames; ++depth) {
    const auto* place = RowWithId(frames.file_locations(), frame->file_location_id());
    const auto* file =
        place != nullptr ? RowWithId(frames.file_names(), place->file_name_id()) : nullptr;
    if (file == nullptr) break;
    std::string line = Spell(*file, place->line());
    if (!absl::StrContains(line, "-packages/")) return line;
    if (innermost.empty()) innermost = line;
    frame = RowWithId(frames.stack_frames(), frame->parent_frame_id());
  }
  if (!innermost.empty() || metadata.source_file().empty()) return innermost;
  return Spell(metadata.source_file(), metadata.source_line());
}

}  // namespace

std::string SourceOf(const proto::HloInstructionProto& instruction,
                     const proto::StackFrameIndexProto& frames) {
  const std::string& op = instruction.metadata().op_name();
  const std::string line = LineOf(instruction.metadata(), frames);
  return absl::StrCat(op.empty() ? instruction.name() : op, line.empty() ? "" : " at ", line);
}

}  // namespace fusor
