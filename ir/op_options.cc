#include "ir/op_options.h"

#include "absl/functional/overload.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "support/status.h"

namespace fusor {
namespace {

using google::protobuf::Value;

std::optional<OpOption> FromValue(const Value& value) {
  if (value.has_bool_value()) return value.bool_value();
  if (value.has_number_value()) return value.number_value();
  if (value.has_string_value()) return OpOption(std::string_view(value.string_value()));
  if (!value.has_list_value()) return std::nullopt;
  std::vector<double> numbers;
  for (const Value& element : value.list_value().values()) {
    if (!element.has_number_value()) return std::nullopt;
    numbers.push_back(element.number_value());
  }
  return numbers;
}

}  // namespace

absl::StatusOr<OpOptions> ParseOpOptions(std::string_view json) {
  OpOptions options;
  if (json.empty()) return options;
  google::protobuf::Struct object;
  if (const absl::Status status = google::protobuf::json::JsonStringToMessage(json, &object);
      !status.ok()) {
    return InvalidArgument("expected a JSON object: ", status.message());
  }
  for (const auto& [name, value] : object.fields()) {
    const std::optional<OpOption> option = FromValue(value);
    if (!option)
      return InvalidArgument(name, " must be a flag, a number, a word or a list of numbers");
    options.emplace(name, *option);
  }
  return options;
}

std::string ToJson(const OpOption& option) {
  Value value;
  std::visit(absl::Overload([&](bool flag) { value.set_bool_value(flag); },
                            [&](double number) { value.set_number_value(number); },
                            [&](const std::string& word) { value.set_string_value(word); },
                            [&](const std::vector<double>& list) {
                              google::protobuf::ListValue& elements = *value.mutable_list_value();
                              for (const double number : list)
                                elements.add_values()->set_number_value(number);
                            }),
             option.value);
  std::string json;
  // JSON has no infinity or NaN.
  return google::protobuf::json::MessageToJsonString(value, &json).ok() ? json : "null";
}

std::string ToJson(const OpOptions& options) {
  const auto format = [](std::string* out, const auto& entry) {
    absl::StrAppend(out, ToJson(OpOption(std::string_view(entry.first))), ": ",
                    ToJson(entry.second));
  };
  return absl::StrCat("{", absl::StrJoin(options, ", ", format), "}");
}

}  // namespace fusor
