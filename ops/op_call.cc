#include "ops/op_call.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"

namespace fusor {
namespace {

bool IsIntegerIn(double number, int64_t least, int64_t most) {
  return number == std::floor(number) && number >= static_cast<double>(least) &&
         number <= static_cast<double>(most);
}

}  // namespace

Shape Image::ShapeOf(int64_t batch, int64_t depth, const Dims& size) const {
  Dims dims = Joined({batch}, size);
  dims.insert(dims.begin() + depth_dimension(), depth);
  return {array->type(), dims};
}

std::map<std::string_view, OpDefinition>& OpRegistration::All() {
  static absl::NoDestructor<std::map<std::string_view, OpDefinition>> definitions;
  return *definitions;
}

OpCall::OpCall(Builder& builder, Arrays operands, const OpOptions& options)
    : b_(builder),
      operands_(std::move(operands)),
      options_(options),
      channels_last_(Choice("layout", {"NHWC", "NCHW"}, /*first_is_default=*/true) == "NHWC") {}

absl::Status OpCall::Finish() const {
  for (const auto& [name, option] : options_) {
    if (asked_.contains(name) || !status_.ok()) continue;
    return InvalidArgument("it has no option '", absl::CHexEscape(name), "' here, only ",
                           absl::StrJoin(asked_, ", "));
  }
  return status_;
}

absl::Status OpCall::Takes(std::vector<std::string> names) {
  operand_names_ = std::move(names);
  if (operands_.size() != operand_names_.size()) {
    return InvalidArgument("it takes (", absl::StrJoin(operand_names_, ", "), "); got ",
                           operands_.size(), " operand(s)");
  }
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i]->shape.is_tuple()) return Mismatch(i, "an array");
  }
  return absl::OkStatus();
}

absl::Status OpCall::TakesOneOrMore() {
  std::vector<std::string> names = {"input 0"};
  while (names.size() < operands_.size()) names.push_back(absl::StrCat("input ", names.size()));
  return Takes(names);
}

absl::Status OpCall::Mismatch(size_t i, std::string_view wanted) const {
  return InvalidArgument(operand_names_[i], " must be ", wanted, "; got ", operands_[i]->shape);
}

absl::Status OpCall::Expect(size_t i, const Shape& shape) const {
  return operands_[i]->shape == shape ? absl::OkStatus() : Mismatch(i, shape.ToString());
}

absl::Status OpCall::ExpectFloats(size_t i) const {
  return IsFloat(operands_[i]->type()) ? absl::OkStatus() : Mismatch(i, "f16, bf16, f32 or f64");
}

absl::StatusOr<Image> OpCall::ImageAt(size_t i, int fewest, int most) const {
  RETURN_IF_ERROR(ExpectFloats(i));
  const int spatial = operands_[i]->shape.rank() - 2;
  if (spatial >= fewest && spatial <= most) return Image{operands_[i], channels_last_};
  return Mismatch(
      i, absl::StrCat("of rank ", fewest + 2, fewest < most ? absl::StrCat(" to ", most + 2) : ""));
}

const OpOption* OpCall::Find(std::string_view name, bool is_optional) {
  asked_.emplace(name);
  const auto found = options_.find(name);
  if (found != options_.end()) return &found->second;
  if (!is_optional) status_.Update(InvalidArgument("it needs the option '", name, "'"));
  return nullptr;
}

void OpCall::Reject(std::string_view name, std::string_view wanted) {
  const OpOption* option = Find(name, true);
  status_.Update(InvalidArgument(name, " must be ", wanted, "; got ",
                                 option != nullptr ? ToJson(*option) : "nothing"));
}

template <typename T>
const T* OpCall::FindA(std::string_view name, bool is_optional, std::string_view wanted) {
  const OpOption* option = Find(name, is_optional);
  if (option == nullptr) return nullptr;
  const T* value = std::get_if<T>(&option->value);
  if (value == nullptr) Reject(name, wanted);
  return value;
}

bool OpCall::Flag(std::string_view name) {
  const bool* flag = FindA<bool>(name, true, "true or false");
  return flag != nullptr && *flag;
}

double OpCall::Number(std::string_view name, std::optional<double> fallback) {
  const auto* number = FindA<double>(name, fallback.has_value(), "a number");
  if (number != nullptr && !std::isfinite(*number)) Reject(name, "finite");
  return number != nullptr ? *number : fallback.value_or(0);
}

int64_t OpCall::Integer(std::string_view name, std::optional<int64_t> fallback, int64_t least,
                        int64_t most) {
  const std::string wanted = absl::StrCat("an integer from ", least, " to ", most);
  const auto* number = FindA<double>(name, fallback.has_value(), wanted);
  if (number == nullptr) return fallback.value_or(least);
  if (IsIntegerIn(*number, least, most)) return static_cast<int64_t>(*number);
  Reject(name, wanted);
  return least;
}

std::vector<double> OpCall::Numbers(std::string_view name, size_t count) {
  const std::string wanted = absl::StrCat("a list of ", count, " number(s)");
  const auto* list = FindA<std::vector<double>>(name, count == 0, wanted);
  if (list != nullptr && list->size() == count &&
      absl::c_all_of(*list, [](double x) { return std::isfinite(x); }))
    return *list;
  if (list != nullptr) Reject(name, wanted);
  return std::vector<double>(count);
}

Dims OpCall::Integers(std::string_view name, size_t count, std::optional<int64_t> fallback,
                      int64_t least) {
  const OpOption* option = Find(name, true);
  const auto* list = option != nullptr ? std::get_if<std::vector<double>>(&option->value) : nullptr;
  Dims integers(count, list == nullptr ? Integer(name, fallback, least) : least);
  if (list == nullptr) return integers;
  if (list->size() == count &&
      absl::c_all_of(*list, [&](double x) { return IsIntegerIn(x, least, INT32_MAX); })) {
    return {list->begin(), list->end()};
  }
  Reject(name, absl::StrCat("a list of ", count, " integer(s) from ", least, " to ", INT32_MAX));
  return integers;
}

std::pair<Dims, Dims> OpCall::Padding(size_t count) {
  const Dims low = Integers("padding", count, 0, 0);
  return {low, Has("padding_high") ? Integers("padding_high", count, {}, 0) : low};
}

std::string_view OpCall::Choice(std::string_view name,
                                std::initializer_list<std::string_view> words,
                                bool first_is_default) {
  const std::string wanted = absl::StrCat("one of ", absl::StrJoin(words, ", "));
  const auto* word = FindA<std::string>(name, first_is_default, wanted);
  if (word == nullptr) return *words.begin();
  if (const auto* found = absl::c_find(words, *word); found != words.end()) return *found;
  Reject(name, wanted);
  return *words.begin();
}

}  // namespace fusor
