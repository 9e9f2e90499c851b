#include "ir/serialization/module_file.h"

#include <mutex>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "ir/serialization/limits.h"
#include "ir/serialization/module_proto.h"
#include "ir/serialization/shape_proto.h"
#include "support/status.h"

namespace fusor {
namespace {

struct TextError {
  absl::Status status;
  // The line and the column.
  std::pair<int, int> place;
};

struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int column, std::string_view cause) override {
    if (!first.status.ok()) return;
    first = {InvalidArgument("line ", line + 1, ", column ", column + 1, ": ", cause),
             {line, column}};
  }
  TextError first;
};

TextError ParseTextProto(std::string_view text, google::protobuf::Message& message) {
  FirstError errors;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(2 * kMaxTupleDepth);
  if (!parser.ParseFromString(absl::StripPrefix(text, "\xEF\xBB\xBF"), &message))
    errors.first.status.Update(InvalidArgument("it is not in protobuf's text format"));
  return errors.first;
}

bool ParseProto(std::string_view bytes, google::protobuf::Message& message) {
  return message.ParseFromString(bytes) || ParseTextProto(bytes, message).status.ok();
}

// The three messages have no magic number, but only the right one holds computations. They nest,
// so each is read into its place in a snapshot.
bool ParseAsSnapshot(std::string_view bytes, proto::HloSnapshot& snapshot) {
  const auto has_module = [&] { return snapshot.hlo().hlo_module().computations_size() > 0; };
  if (ParseProto(bytes, snapshot) && has_module()) return true;
  snapshot.Clear();
  proto::HloProto& hlo = *snapshot.mutable_hlo();
  return (ParseProto(bytes, hlo) && has_module()) ||
         (ParseProto(bytes, *hlo.mutable_hlo_module()) && has_module());
}

absl::Status AppendLeaves(const proto::LiteralProto& literal, std::vector<Literal>& leaves) {
  for (const proto::LiteralProto& element : literal.tuple_literals())
    RETURN_IF_ERROR(AppendLeaves(element, leaves));
  if (literal.shape().element_type() == proto::TUPLE) return absl::OkStatus();
  ASSIGN_OR_RETURN(Literal leaf, At("the snapshot's arguments", FromProto(literal)));
  leaves.push_back(std::move(leaf));
  return absl::OkStatus();
}

bool HasMark(std::string_view bytes, std::string_view mark) {
  return absl::StrContains(bytes.substr(0, 1 << 16), mark);
}

bool LooksLikeMlir(std::string_view bytes) {
  return bytes.starts_with("ML\xEFR") || HasMark(bytes, "func.func") ||
         HasMark(bytes, "module @") || HasMark(bytes, "= stablehlo.");
}

std::mutex converter_mutex;

StableHloConverter& TheConverter() {
  static auto* const kConverter = new StableHloConverter;
  return *kConverter;
}

absl::Status ConvertStableHlo(std::string_view bytes, proto::HloModuleProto& module) {
  std::unique_lock lock(converter_mutex);
  const StableHloConverter convert = TheConverter();
  lock.unlock();
  if (convert == nullptr) {
    return InvalidArgument(
        "it is StableHLO, which Fusor reads only in a Python that has jaxlib; there, this converts "
        "it: python -m fusor compile MODULE --emit=proto -o module.pb");
  }
  ASSIGN_OR_RETURN(const std::string converted, convert(absl::StripPrefix(bytes, "\xEF\xBB\xBF")));
  return module.ParseFromString(converted) ? absl::OkStatus()
                                           : Internal("the StableHLO converter gave no module");
}

absl::Status WhyNotAModule(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return InvalidArgument("it is UTF-16 or UTF-32 text; save it as UTF-8");
  if (bytes.starts_with("\x1F\x8B")) return InvalidArgument("it is compressed; gunzip it first");
  if (bytes.starts_with("\x93NUMPY") || bytes.starts_with("PK\x03\x04"))
    return InvalidArgument("it is a NumPy array or a zip archive, not a module");
  if (HasMark(bytes, "computations {") || HasMark(bytes, "computations: {")) {
    // The right message is the one that reads furthest.
    proto::HloSnapshot snapshot;
    RETURN_IF_ERROR(
        std::ranges::max(
            {ParseTextProto(bytes, snapshot), ParseTextProto(bytes, *snapshot.mutable_hlo()),
             ParseTextProto(bytes, *snapshot.mutable_hlo()->mutable_hlo_module())},
            {}, &TextError::place)
            .status);
  }
  return InvalidArgument("it is neither HLO text, which starts with HloModule, nor a whole ",
                         "HloModuleProto, HloProto or HloSnapshot; is it cut short?");
}

}  // namespace

void SetStableHloConverter(StableHloConverter converter) {
  const std::lock_guard lock(converter_mutex);
  TheConverter() = std::move(converter);
}

absl::StatusOr<ModuleFile> ParseModuleFile(std::string_view bytes, ElidedConstants elided) {
  if (bytes.empty()) return InvalidArgument("it is empty");
  RETURN_IF_ERROR(CheckFileSize(bytes));
  proto::HloSnapshot snapshot;
  // A proto comes first: its name field can look like text, but text never parses as a module.
  if (!ParseAsSnapshot(bytes, snapshot)) {
    proto::HloModuleProto& source = *snapshot.mutable_hlo()->mutable_hlo_module();
    if (LooksLikeHloText(bytes)) {
      ASSIGN_OR_RETURN(source, ParseHloText(bytes, elided));
    } else {
      RETURN_IF_ERROR(LooksLikeMlir(bytes) ? ConvertStableHlo(bytes, source)
                                           : WhyNotAModule(bytes));
    }
  }
  ASSIGN_OR_RETURN(Module module, FromProto(snapshot.hlo().hlo_module()));
  ModuleFile file{std::move(module)};
  if (snapshot.arguments_size() > 0) file.arguments.emplace();
  for (const proto::LiteralProto& argument : snapshot.arguments())
    RETURN_IF_ERROR(AppendLeaves(argument, *file.arguments));
  return file;
}

absl::StatusOr<Module> ParseModule(std::string_view bytes) {
  ASSIGN_OR_RETURN(ModuleFile file, ParseModuleFile(bytes));
  return std::move(file.module);
}

}  // namespace fusor
