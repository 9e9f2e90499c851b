#include "ir/module.h"

#include <cmath>
#include <ranges>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace fusor {

std::string NameTable::Claim(std::string_view wanted) {
  std::string stem(wanted);
  absl::c_replace_if(
      stem, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; }, '_');
  if (stem.empty() || !(absl::ascii_isalpha(stem[0]) || stem[0] == '_')) stem.insert(0, "_");
  std::string name = stem;
  while (!next_suffix_.try_emplace(name, 1).second) {
    name = absl::StrCat(stem, ".", next_suffix_[stem]++);
  }
  return name;
}

std::vector<Instruction*> Computation::Parameters() const {
  std::vector<Instruction*> parameters;
  for (Instruction* instruction : order_) {
    if (instruction->Is(Opcode::kParameter)) parameters.push_back(instruction);
  }
  std::ranges::stable_sort(parameters, {}, &Instruction::position);
  return parameters;
}

std::vector<Instruction*> Computation::Outputs() const {
  return root_->Is(Opcode::kTuple) ? root_->operands : std::vector{root_};
}

Instruction* Computation::Append(Instruction instruction) {
  instruction.name =
      names_.Claim(instruction.name.empty() ? NameOf(instruction.opcode) : instruction.name);
  if (instruction.source.empty() && in_hand_ != nullptr) instruction.source = in_hand_->source;
  storage_.push_back(std::make_unique<Instruction>(std::move(instruction)));
  return order_.emplace_back(storage_.back().get());
}

void Computation::Keep(std::vector<Instruction*> order) {
  order_ = std::move(order);
  const absl::flat_hash_set<const Instruction*> kept(order_.begin(), order_.end());
  std::erase_if(storage_, [&](const auto& owned) { return !kept.contains(owned.get()); });
}

bool Computation::Rewrite(absl::FunctionRef<Instruction*(Instruction&)> rule) {
  InstructionMap<Instruction*> replacements;
  const auto update = [&](Instruction*& use) {
    if (const auto found = replacements.find(use); found != replacements.end()) use = found->second;
  };
  for (Instruction* instruction : std::exchange(order_, {})) {
    absl::c_for_each(instruction->operands, update);
    in_hand_ = order_.emplace_back(instruction);
    if (Instruction* replacement = rule(*instruction)) replacements[instruction] = replacement;
  }
  in_hand_ = nullptr;
  update(root_);
  return !replacements.empty();
}

std::vector<Computation*> Module::computations() const {
  std::vector<Computation*> all;
  all.reserve(computations_.size());
  for (const auto& computation : computations_) all.push_back(computation.get());
  return all;
}

Computation& Module::AppendComputation(std::string_view name) {
  return *computations_.emplace_back(std::make_unique<Computation>(names_.Claim(name)));
}

Computation& Module::AddCallee(std::string_view name, const Computation& caller) {
  const auto after = std::find_if(computations_.rbegin(), computations_.rend(),
                                  [&](const auto& owned) { return owned.get() == &caller; });
  return **computations_.insert(after.base() - 1,
                                std::make_unique<Computation>(names_.Claim(name)));
}

std::vector<Computation*> Module::UnclaimedComputations() const {
  absl::flat_hash_set<const Computation*> reached = {&entry()};
  std::vector<Computation*> found = computations();
  for (const Computation* computation : found | std::views::reverse) {
    if (!reached.contains(computation)) continue;
    for (const Instruction* op : computation->instructions()) {
      if (!std::holds_alternative<LibraryCall>(op->attributes))
        reached.insert(op->callees.begin(), op->callees.end());
    }
  }
  std::erase_if(found,
                [&](const Computation* computation) { return !reached.contains(computation); });
  return found;
}

std::vector<Computation*> Module::ScheduledComputations() const {
  absl::flat_hash_set<const Computation*> scheduled = {&entry()};
  for (const Computation* computation : UnclaimedComputations()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->kind() == OpKind::kControlFlow)
        scheduled.insert(op->callees.begin(), op->callees.end());
    }
  }
  std::vector<Computation*> found = computations();
  std::erase_if(found,
                [&](const Computation* computation) { return !scheduled.contains(computation); });
  return found;
}

void Module::Note(const Instruction& about, std::string_view text) {
  notes_.push_back(absl::StrCat(about.name, ": ", text));
}

void Module::RemoveComputationsIf(absl::FunctionRef<bool(const Computation&)> unwanted) {
  std::erase_if(computations_, [&](const auto& computation) { return unwanted(*computation); });
}

InstructionMap<std::vector<Instruction*>> UsersOf(const Computation& computation) {
  InstructionMap<std::vector<Instruction*>> users;
  for (Instruction* instruction : computation.instructions()) {
    users.try_emplace(instruction);
    for (const Instruction* operand : instruction->operands) {
      std::vector<Instruction*>& list = users[operand];
      if (list.empty() || list.back() != instruction) list.push_back(instruction);
    }
  }
  return users;
}

std::optional<Opcode> AsBinaryOpcode(const Computation& computation) {
  using enum Opcode;
  const Instruction& root = *computation.root();
  const std::vector<Instruction*> parameters = computation.Parameters();
  if (parameters.size() != 2 || !IsElementwise(root.opcode)) return std::nullopt;
  const bool commutes = absl::c_linear_search(
      std::array{kAdd, kMultiply, kMaximum, kMinimum, kAnd, kOr, kXor}, root.opcode);
  if (root.operands == parameters) return root.opcode;
  if (commutes && root.operands == std::vector{parameters[1], parameters[0]}) return root.opcode;
  return std::nullopt;
}

std::optional<Scalar> AsSplat(const Instruction& instruction) {
  const Instruction& source =
      instruction.Is(Opcode::kBroadcast) ? *instruction.operand(0) : instruction;
  if (!source.Is(Opcode::kConstant) || source.shape.count() != 1) return std::nullopt;
  return source.get<Literal>().Get(0);
}

bool IsSplatOf(const Instruction* op, double number) {
  const std::optional<Scalar> value = AsSplat(*op);
  return value && value->imaginary == 0 &&
         (IsInexact(op->type()) ? value->real : static_cast<double>(value->integer)) == number;
}

std::optional<Scalar> IdentityOf(Opcode opcode, Type type) {
  const int64_t lowest = IsSigned(type) ? INT64_MIN >> (64 - BitWidth(type)) : 0;
  using enum Opcode;
  if (opcode == kAdd || opcode == kOr || opcode == kXor) return Scalar{-0.0, 0};
  if (opcode == kMultiply) return Scalar{1, 1};
  if (opcode == kAnd) return Scalar::Integer(-1);
  if (opcode == kMaximum) return Scalar{-INFINITY, lowest};
  if (opcode == kMinimum) return Scalar{INFINITY, ~lowest};
  return std::nullopt;
}

}  // namespace fusor
