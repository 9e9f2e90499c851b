// A thin, typed layer over MLIR's builders. It keeps MLIR's dialect headers out of the emitters.
//
// A kernel is arith and scf on LLVM pointers, plus calls to the primitives of primitive.h.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/backends/generated/codegen/primitive.h"
#include "ir/attributes.h"
#include "ir/opcode.h"
#include "mlir/IR/Value.h"

namespace mlir {
class Operation;
}

namespace fusor {

// A scalar, or a vector of lanes. Operations accept a mix, and repeat the scalars.
struct Value {
  mlir::Value ir;
  Type type;
  int lanes = 1;
};
using Values = std::vector<Value>;

struct Pointer {
  mlir::Value ir;
};

// A pred scalar; absent means always.
using Condition = std::optional<Value>;

class KernelBuilder {
 public:
  KernelBuilder(std::string_view name, int arguments);
  ~KernelBuilder();

  // The MLIR module, which lives as long as the builder.
  mlir::Operation* module() const;
  const Primitives& primitives() const;
  Pointer Argument(int number) const;

  Value Constant(Type type, Scalar value);
  Value Number(Type type, double value);
  Value Integer(Type type, int64_t value) { return Constant(type, Scalar::Integer(value)); }

  // The machine's own operations, without HLO's rules for division by zero or wide shifts. Each
  // rounds by itself on every target, so a value has the same bits wherever it is computed.
  Value Binary(Opcode opcode, Value a, Value b);
  Value Add(Value a, Value b) { return Binary(Opcode::kAdd, a, b); }
  Value Sub(Value a, Value b) { return Binary(Opcode::kSubtract, a, b); }
  Value Mul(Value a, Value b) { return Binary(Opcode::kMultiply, a, b); }
  Value And(Value a, Value b) { return Binary(Opcode::kAnd, a, b); }
  Value Or(Value a, Value b) { return Binary(Opcode::kOr, a, b); }
  // For floats: a * b + c, rounded once.
  Value MultiplyAdd(Value a, Value b, Value c) { return Intrinsic("llvm.fma", c.type, {a, b, c}); }
  // Adds to a running sum, whose rounding is its own affair: a product goes in unrounded.
  Value Accumulate(Value sum, Value term);
  // The upper half of the product of two integers.
  Value MultiplyHigh(Value a, Value b);
  Value Negate(Value x);
  Value Compare(Direction direction, Value a, Value b);
  Value Select(Value condition, Value a, Value b);
  Value Select(const Condition& condition, Value a, Value b) {
    return condition ? Select(*condition, a, b) : a;
  }
  // By HLO's rules.
  Value Convert(Value x, Type type);
  // Keeps the total size, so the number of lanes may change.
  Value Bitcast(Value x, Type type);
  // An LLVM intrinsic that works on any number of lanes.
  Value Intrinsic(std::string_view name, Type result, const Values& arguments);
  // Calls a device primitive once for each lane. It returns the first argument's type.
  Value ForEachLane(const Primitive& primitive, const Values& arguments);

  Value Splat(Value x, int lanes);
  Value Lanes(Value x, int first, int count);
  Value Concatenate(const Values& parts);

  Pointer Offset(Pointer base, Type type, Value elements);
  // Global memory: at most 16 bytes, aligned to their size. A load that is skipped gives zeros.
  Value LoadGlobal(Pointer address, Type type, int lanes, const Condition& condition,
                   CachePolicy policy);
  void StoreGlobal(Pointer address, Value x, const Condition& condition, CachePolicy policy);
  Value LoadShared(Pointer address, Type type, int lanes);
  void StoreShared(Pointer address, Value x);

  Value ThreadId();
  Value BlockId();
  Pointer SharedMemory();
  // Where `local` lies in another block of the cluster.
  Pointer ClusterShared(Pointer local, Value rank);
  void BlockBarrier();
  // The two halves of a barrier among a cluster's blocks.
  void ClusterArrive();
  void ClusterWait();
  // Adds to the counter and waits until its top bit flips.
  void GridBarrier(Pointer counter, Value increment);
  // A kernel that is launched early waits for its stream here, and not at its start.
  void EndEarlyLoads();
  // The value that `x` has in the lane whose number differs by the bits of `distance`.
  Value ShuffleXor(Value x, int distance);
  Values Run(TensorOp op, std::vector<mlir::Value> arguments = {}, Type result = Type::kF32);
  // An op that replaces some sums.
  Values Update(TensorOp::Kind op, std::vector<mlir::Value> arguments,
                absl::Span<const Value> sums);
  // The same value, which the optimizer cannot see through.
  Value Opaque(Value x);

  void If(const Condition& condition, absl::FunctionRef<void()> body);
  // Counts from 0, in s32 where that is enough. The state keeps its types and lanes.
  Values Loop(int64_t count, const Values& state, absl::FunctionRef<Values(Value, Values)> body);
  // Runs `body` for as long as the last of the state, a pred, holds.
  Values While(const Values& state, absl::FunctionRef<Values(Values)> body);
  // How many loops are open.
  int depth() const;
  // Emits ahead of the open loops past the first `depth`.
  void AtDepth(int depth, absl::FunctionRef<void()> emit);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fusor
