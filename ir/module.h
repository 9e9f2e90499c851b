// The HLO graph: a module of computations, each a list of instructions.
//
// Order is an invariant, not something to compute: operands precede their users, and callees their
// callers. Instructions keep no list of users, so a rewrite has nothing to keep in step.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/attributes.h"
#include "ir/opcode.h"
#include "ir/shape.h"

namespace fusor {

class Computation;

struct Instruction {
  Opcode opcode;
  Shape shape;
  std::vector<Instruction*> operands;
  Attributes attributes;
  std::vector<Computation*> callees;
  // Set when the instruction stands for one element of its opcode's tuple result. Fused code has
  // no tuples: a two-result reduction is two instructions that differ only here.
  std::optional<int64_t> component;
  std::string name;
  // The user's op that it comes from: the framework's name for it, or else its name in the module.
  std::string source;

  bool Is(Opcode other) const { return opcode == other; }
  OpKind kind() const { return KindOf(opcode); }
  Type type() const { return shape.type(); }
  const Dims& dims() const { return shape.dims(); }
  Instruction* operand(size_t i) const { return operands[i]; }

  // The verifier has checked that the opcode carries a `T`.
  template <typename T>
  const T& get() const {
    return std::get<T>(attributes);
  }
  const Dims& dimensions() const { return get<Dims>(); }
  int64_t position() const { return get<Position>().value; }
};

// Hands out names that are unique and safe to print.
class NameTable {
 public:
  std::string Claim(std::string_view wanted);

 private:
  absl::flat_hash_map<std::string, int> next_suffix_;
};

class Computation {
 public:
  explicit Computation(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  const std::vector<Instruction*>& instructions() const { return order_; }
  Instruction* root() const { return root_; }
  void set_root(Instruction* root) { root_ = root; }

  // By parameter number.
  std::vector<Instruction*> Parameters() const;
  // The root's operands if it is a tuple instruction; otherwise the root.
  std::vector<Instruction*> Outputs() const;

  // An instruction without a name is named after its opcode. During a rewrite, one without a source
  // takes that of the instruction in hand.
  Instruction* Append(Instruction instruction);
  // Puts the instructions in `order` and destroys those it leaves out.
  void Keep(std::vector<Instruction*> order);

  // Visits each instruction in order. `rule` may append instructions, which land right after the
  // one it was given, and returns what that one's users should use instead, or null. To report an
  // edit in place it returns the instruction itself. The result says whether any rule applied.
  bool Rewrite(absl::FunctionRef<Instruction*(Instruction&)> rule);

 private:
  std::string name_;
  std::vector<std::unique_ptr<Instruction>> storage_;
  std::vector<Instruction*> order_;
  Instruction* root_ = nullptr;
  const Instruction* in_hand_ = nullptr;
  NameTable names_;
};

// The caller may pass one buffer as both of these arrays of the entry. Tuples are flattened.
struct Donation {
  int64_t argument = 0;
  int64_t result = 0;
  bool operator==(const Donation&) const = default;
};

class Module {
 public:
  explicit Module(std::string_view name) : name_(NameTable().Claim(name)) {}

  const std::string& name() const { return name_; }
  std::vector<Computation*> computations() const;
  Computation& entry() const { return *computations_.back(); }
  // Those that the entry reaches outside the bodies of library calls. Such a body stays as it is:
  // if it is ever compiled, that is as a module of its own.
  std::vector<Computation*> UnclaimedComputations() const;
  // Those that run as a series of kernels: the entry, and the parts of loops and conditionals.
  std::vector<Computation*> ScheduledComputations() const;

  const std::vector<Donation>& donations() const { return donations_; }
  void set_donations(std::vector<Donation> donations) { donations_ = std::move(donations); }

  // Adds a computation that may call all the earlier ones, and makes it the entry.
  Computation& AppendComputation(std::string_view name);
  // Adds a computation just before `caller`, for it to call.
  Computation& AddCallee(std::string_view name, const Computation& caller);
  // What the passes decided and why, for dumps to show.
  const std::vector<std::string>& notes() const { return notes_; }
  void Note(const Instruction& about, std::string_view text);
  void RemoveComputationsIf(absl::FunctionRef<bool(const Computation&)> unwanted);

 private:
  std::string name_;
  std::vector<std::unique_ptr<Computation>> computations_;
  std::vector<Donation> donations_;
  std::vector<std::string> notes_;
  NameTable names_;
};

template <typename T>
using InstructionMap = absl::flat_hash_map<const Instruction*, T>;

// Each instruction's users, in order and without repeats.
InstructionMap<std::vector<Instruction*>> UsersOf(const Computation& computation);

// The opcode of a computation that is just `opcode(parameter 0, parameter 1)`, or that with a
// commutative opcode's operands swapped.
std::optional<Opcode> AsBinaryOpcode(const Computation& computation);

// The value of a scalar constant, or of a broadcast of one.
std::optional<Scalar> AsSplat(const Instruction& instruction);
bool IsSplatOf(const Instruction* op, double number);

// The value that a fold by `opcode` can start from, if there is one. Such an opcode is also
// associative and commutative.
std::optional<Scalar> IdentityOf(Opcode opcode, Type type);

}  // namespace fusor
