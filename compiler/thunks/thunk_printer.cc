#include "compiler/thunks/thunk_printer.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace fusor {
namespace {

using absl::StrCat;
using proto::BufferSlice;

std::string Describe(const BufferSlice& slice) {
  if (slice.space() == BufferSlice::ARGUMENT) return StrCat("arg", slice.index());
  if (slice.space() == BufferSlice::RESULT) return StrCat("out", slice.index());
  return StrCat(absl::AsciiStrToLower(BufferSlice::Space_Name(slice.space())), "[", slice.offset(),
                ":", slice.offset() + slice.size(), "]");
}

std::string DescribeStream(const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks,
                           const proto::Thunk& thunk) {
  std::string text = thunk.stream() == 0 ? "" : StrCat(" on stream ", thunk.stream());
  for (const int earlier : thunk.waits_for())
    absl::StrAppend(&text, " after ", thunks[earlier].name());
  return thunk.kernel().starts_early() ? text + " early" : text;
}

void AppendThunks(const proto::Executable& executable,
                  const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks,
                  const std::string& indent, std::string& text) {
  const auto list = [](const auto& slices) {
    return absl::StrJoin(
        slices, ", ", [](std::string* out, const BufferSlice& slice) { *out += Describe(slice); });
  };
  const auto nest = [&](std::string_view heading, const auto& nested) {
    if (nested.empty()) return;
    absl::StrAppend(&text, indent, "  ", heading, ":\n");
    AppendThunks(executable, nested, indent + "    ", text);
  };
  for (const proto::Thunk& thunk : thunks) {
    absl::StrAppend(&text, indent, thunk.name(), ": (", list(thunk.inputs()), ") -> (",
                    list(thunk.outputs()), ")", DescribeStream(thunks, thunk), "\n", indent, "  ",
                    DescribeWork(executable, thunk), "\n");
    nest("condition", thunk.loop().condition());
    nest("body", thunk.loop().body());
    for (int i = 0; i < thunk.conditional().branches_size(); ++i)
      nest(StrCat("branch ", i), thunk.conditional().branches(i).thunks());
  }
}

}  // namespace

std::string DescribeWork(const proto::Executable& executable, const proto::Thunk& thunk) {
  switch (thunk.kind_case()) {
    case proto::Thunk::kKernel: {
      const proto::Kernel& kernel = executable.kernels(thunk.kernel().kernel());
      return StrCat("kernel ", kernel.name(), " <<<", kernel.launch().blocks(), ", ",
                    kernel.launch().threads(), ", ", kernel.launch().shared_bytes(), ">>> ",
                    kernel.plan());
    }
    case proto::Thunk::kCopy: return "copy";
    case proto::Thunk::kLibrary: return thunk.library().description();
    case proto::Thunk::kLoop:
      return thunk.loop().has_trip_count() ? StrCat("repeat ", thunk.loop().trip_count(), " times")
                                           : "while";
    case proto::Thunk::kConditional: return "conditional";
    case proto::Thunk::kCallback: return "callback " + absl::CHexEscape(thunk.callback().name());
    case proto::Thunk::KIND_NOT_SET: break;
  }
  return "";
}

std::string DescribeThunks(const proto::Executable& executable) {
  std::string text =
      StrCat(executable.name(), " for ", executable.arch(), ": ", executable.thunks_size(),
             " thunk(s), ", executable.arena_bytes(), " arena bytes\n");
  for (const std::string& note : executable.notes()) absl::StrAppend(&text, "// ", note, "\n");
  AppendThunks(executable, executable.thunks(), "", text);
  return text;
}

}  // namespace fusor
