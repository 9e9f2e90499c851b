// KernelBuilder: the module, control flow, memory and communication between threads.

#include "compiler/backends/generated/codegen/builder_state.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace fusor {
namespace {

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;

// In memory a pred is a byte.
Type StorageType(Type type) { return type == Type::kPred ? Type::kU8 : type; }

// Memory instructions and shuffles move whole words, or one smaller integer.
Type WordType(int bytes) { return bytes == 1 ? Type::kU8 : bytes == 2 ? Type::kU16 : Type::kU32; }

unsigned SharedAlignment(Type type, int lanes) { return std::min(ByteWidth(type) * lanes, 16); }

llvm::SmallVector<mlir::Value> Handles(const Values& values) {
  return llvm::map_to_vector(values, [](const Value& value) { return value.ir; });
}

// `handles`, with the types and lanes of `like`.
Values Retyped(Values like, mlir::ValueRange handles) {
  for (size_t i = 0; i < like.size(); ++i) like[i].ir = handles[i];
  return like;
}

// Applies `transform` to each 32-bit word of `x`.
Value MapWords(KernelBuilder& b, Value x, absl::FunctionRef<mlir::Value(mlir::Value)> transform) {
  const Type storage = StorageType(x.type);
  const Type word_type = WordType(ByteWidth(storage) * x.lanes);
  const Value words = b.Bitcast(b.Convert(x, storage), word_type);
  Values results;
  for (int i = 0; i < words.lanes; ++i) {
    const Value word = b.Convert(b.Lanes(words, i, 1), Type::kU32);
    results.push_back(b.Convert({transform(word.ir), Type::kU32}, word_type));
  }
  return b.Convert(b.Bitcast(b.Concatenate(results), storage), x.type);
}

}  // namespace

mlir::Type KernelBuilder::State::TypeOf(Type type, int lanes) {
  if (lanes > 1) return mlir::VectorType::get({lanes}, TypeOf(type));
  switch (type) {
    case Type::kPred: return builder.getI1Type();
    case Type::kF16: return builder.getF16Type();
    case Type::kBF16: return builder.getBF16Type();
    case Type::kF32: return builder.getF32Type();
    case Type::kF64: return builder.getF64Type();
    case Type::kS8:
    case Type::kS16:
    case Type::kS32:
    case Type::kS64:
    case Type::kU8:
    case Type::kU16:
    case Type::kU32:
    case Type::kU64:
    // Passes have removed the rest.
    case Type::kC64:
    case Type::kC128: FUSOR_PACKED_CASES break;
  }
  return builder.getIntegerType(8 * ByteWidth(type));
}

mlir::Value KernelBuilder::State::Call(const Primitive& primitive, mlir::Type result,
                                       mlir::ValueRange arguments) {
  const std::string name = NameOf(primitive);
  auto callee = module->lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    primitives.emplace(name, primitive);
    const mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(kernel);
    callee = Create<LLVM::LLVMFuncOp>(
        name, LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(&context),
                                          llvm::to_vector(arguments.getTypes())));
  }
  auto call = Create<LLVM::CallOp>(callee, arguments);
  return result ? call.getResult() : mlir::Value();
}

KernelBuilder::KernelBuilder(std::string_view name, int arguments)
    : state_(std::make_unique<State>()) {
  State& s = *state_;
  s.context.loadDialect<mlir::arith::ArithDialect, LLVM::LLVMDialect, scf::SCFDialect>();
  s.module = s.Create<mlir::ModuleOp>();
  s.builder.setInsertionPointToEnd(s.module->getBody());
  const std::vector<mlir::Type> parameters(arguments, s.PointerType());
  s.kernel = s.Create<LLVM::LLVMFuncOp>(
      name, LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(&s.context), parameters));
  s.builder.setInsertionPointToEnd(s.kernel.addEntryBlock(s.builder));
  s.builder.setInsertionPoint(s.Create<LLVM::ReturnOp>(mlir::ValueRange()));
}

KernelBuilder::~KernelBuilder() = default;

mlir::Operation* KernelBuilder::module() const { return state_->module.get(); }
const Primitives& KernelBuilder::primitives() const { return state_->primitives; }
Pointer KernelBuilder::Argument(int number) const { return {state_->kernel.getArgument(number)}; }

Pointer KernelBuilder::Offset(Pointer base, Type type, Value elements) {
  return {state_->Create<LLVM::GEPOp>(state_->PointerType(), state_->TypeOf(StorageType(type)),
                                      base.ir, mlir::ValueRange{elements.ir})};
}

Value KernelBuilder::LoadGlobal(Pointer address, Type type, int lanes, const Condition& condition,
                                CachePolicy policy) {
  const int bytes = ByteWidth(type) * lanes;
  Value words{{}, WordType(bytes), std::max(bytes / 4, 1)};
  llvm::SmallVector<mlir::Value> arguments = {address.ir};
  if (condition) arguments.push_back(condition->ir);
  words.ir = state_->Call(GlobalAccess{/*is_load=*/true, policy, bytes, condition.has_value()},
                          state_->TypeOf(words.type, words.lanes), arguments);
  return Convert(Bitcast(words, StorageType(type)), type);
}

void KernelBuilder::StoreGlobal(Pointer address, Value x, const Condition& condition,
                                CachePolicy policy) {
  const int bytes = ByteWidth(x.type) * x.lanes;
  llvm::SmallVector<mlir::Value> arguments = {
      address.ir, Bitcast(Convert(x, StorageType(x.type)), WordType(bytes)).ir};
  if (condition) arguments.push_back(condition->ir);
  state_->Call(GlobalAccess{/*is_load=*/false, policy, bytes, condition.has_value()}, {},
               arguments);
}

Value KernelBuilder::LoadShared(Pointer address, Type type, int lanes) {
  const Type storage = StorageType(type);
  const mlir::Value loaded = state_->Create<LLVM::LoadOp>(state_->TypeOf(storage, lanes),
                                                          address.ir, SharedAlignment(type, lanes));
  return Convert({loaded, storage, lanes}, type);
}

void KernelBuilder::StoreShared(Pointer address, Value x) {
  state_->Create<LLVM::StoreOp>(Convert(x, StorageType(x.type)).ir, address.ir,
                                SharedAlignment(x.type, x.lanes));
}

Value KernelBuilder::ThreadId() {
  return {state_->Call(ThreadOp::kThreadId, state_->TypeOf(Type::kS32)), Type::kS32};
}
Value KernelBuilder::BlockId() {
  return {state_->Call(ThreadOp::kBlockId, state_->TypeOf(Type::kS32)), Type::kS32};
}
Pointer KernelBuilder::SharedMemory() {
  return {state_->Call(ThreadOp::kSharedMemory, state_->PointerType())};
}

Pointer KernelBuilder::ClusterShared(Pointer local, Value rank) {
  return {state_->Call(ThreadOp::kClusterShared, state_->PointerType(), {local.ir, rank.ir})};
}

void KernelBuilder::BlockBarrier() { state_->Call(ThreadOp::kBlockBarrier, {}); }
void KernelBuilder::ClusterArrive() { state_->Call(ThreadOp::kClusterArrive, {}); }
void KernelBuilder::ClusterWait() { state_->Call(ThreadOp::kClusterWait, {}); }

void KernelBuilder::EndEarlyLoads() { state_->Call(ThreadOp::kEndEarlyLoads, {}); }

void KernelBuilder::GridBarrier(Pointer counter, Value increment) {
  state_->Call(ThreadOp::kGridBarrier, {}, {counter.ir, increment.ir});
}

Value KernelBuilder::ShuffleXor(Value x, int distance) {
  const Value mask = Integer(Type::kS32, distance);
  return MapWords(*this, x, [&](mlir::Value word) {
    return state_->Call(ThreadOp::kShuffleXor, word.getType(), {word, mask.ir});
  });
}

Values KernelBuilder::Run(TensorOp op, std::vector<mlir::Value> arguments, Type result) {
  const std::vector<mlir::Type> fields(op.results, state_->TypeOf(result));
  const mlir::Value all = state_->Call(
      op,
      fields.empty() ? mlir::Type() : LLVM::LLVMStructType::getLiteral(&state_->context, fields),
      arguments);
  Values results;
  for (int64_t i = 0; i < op.results; ++i)
    results.push_back({state_->Create<LLVM::ExtractValueOp>(all, i), result});
  return results;
}

Values KernelBuilder::Update(TensorOp::Kind op, std::vector<mlir::Value> arguments,
                             absl::Span<const Value> sums) {
  for (const Value& sum : sums) arguments.push_back(sum.ir);
  return Run({op, static_cast<int>(sums.size())}, std::move(arguments));
}

Value KernelBuilder::Opaque(Value x) {
  return MapWords(*this, x, [&](mlir::Value word) {
    return state_->Call(OptimizationBarrier{}, word.getType(), word);
  });
}

void KernelBuilder::If(const Condition& condition, absl::FunctionRef<void()> body) {
  if (!condition) return body();
  auto branch = state_->Create<scf::IfOp>(condition->ir, /*withElseRegion=*/false);
  state_->builder.setInsertionPointToStart(branch.thenBlock());
  body();
  state_->builder.setInsertionPointAfter(branch);
}

Values KernelBuilder::Loop(int64_t count, const Values& state,
                           absl::FunctionRef<Values(Value, Values)> body) {
  const Type counter = count <= INT32_MAX ? Type::kS32 : Type::kS64;
  const Values bounds = {Integer(counter, 0), Integer(counter, count), Integer(counter, 1)};
  auto loop = state_->Create<scf::ForOp>(bounds[0].ir, bounds[1].ir, bounds[2].ir, Handles(state));
  state_->open_loops.push_back(loop);
  state_->builder.setInsertionPointToStart(loop.getBody());
  Values next = body({loop.getInductionVar(), counter}, Retyped(state, loop.getRegionIterArgs()));
  for (size_t i = 0; i < next.size(); ++i) next[i] = Splat(next[i], state[i].lanes);
  if (!next.empty()) state_->Create<scf::YieldOp>(Handles(next));
  state_->open_loops.pop_back();
  state_->builder.setInsertionPointAfter(loop);
  return Retyped(state, loop.getResults());
}

Values KernelBuilder::While(const Values& state, absl::FunctionRef<Values(Values)> body) {
  const llvm::SmallVector<mlir::Value> initial = Handles(state);
  const mlir::TypeRange types = mlir::ValueRange(initial).getTypes();
  const std::vector<mlir::Location> places(state.size(), state_->builder.getUnknownLoc());
  auto loop = state_->Create<scf::WhileOp>(types, initial);
  const auto enter = [&](mlir::Region& region) {
    return state_->builder.createBlock(&region, {}, types, places)->getArguments();
  };
  const mlir::ValueRange tested = enter(loop.getBefore());
  state_->Create<scf::ConditionOp>(tested.back(), tested);
  state_->open_loops.push_back(loop);
  Values next = body(Retyped(state, enter(loop.getAfter())));
  for (size_t i = 0; i < next.size(); ++i) next[i] = Splat(next[i], state[i].lanes);
  state_->Create<scf::YieldOp>(Handles(next));
  state_->open_loops.pop_back();
  state_->builder.setInsertionPointAfter(loop);
  return Retyped(state, loop.getResults());
}

int KernelBuilder::depth() const { return static_cast<int>(state_->open_loops.size()); }

void KernelBuilder::AtDepth(int depth, absl::FunctionRef<void()> emit) {
  if (depth >= this->depth()) return emit();
  const mlir::OpBuilder::InsertionGuard guard(state_->builder);
  const std::vector<mlir::Operation*> all_loops = state_->open_loops;
  state_->builder.setInsertionPoint(all_loops[depth]);
  state_->open_loops.resize(depth);
  emit();
  state_->open_loops = all_loops;
}

}  // namespace fusor
