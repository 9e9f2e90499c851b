#include "ir/evaluator/evaluator.h"

#include <array>

#include "absl/algorithm/container.h"
#include "ir/evaluator/array_ops.h"
#include "ir/evaluator/scalar_ops.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

Literal EvaluateBitcast(const Literal& input, const Shape& shape) {
  const int from = std::min(BitWidth(input.type()), 8);
  const int to = std::min(BitWidth(shape.type()), 8);
  if (from == to) return input.Reinterpret(shape);
  // One side fills only the low bits of its bytes.
  Literal result(shape);
  for (int64_t bit = 0; bit < shape.bytes() * to; ++bit) {
    const int value = input.bytes()[bit / from] >> (bit % from) & 1;
    result.data()[bit / to] = static_cast<char>(result.data()[bit / to] | value << (bit % to));
  }
  return result;
}

Literal EvaluateElementwise(const Instruction& op, Operands operands) {
  if (op.Is(kBitcastConvert)) return EvaluateBitcast(operands[0], op.shape);
  Literal result(op.shape);
  std::array<Scalar, 3> elements;
  for (int64_t i = op.shape.count(); i-- > 0;) {
    for (size_t k = 0; k < operands.size(); ++k) {
      elements[k] = operands[k].Get(operands[k].shape().rank() == 0 ? 0 : i);
    }
    result.Set(i, ApplyElementwise(op, {elements.data(), operands.size()}));
  }
  return result;
}

Literal EvaluateIota(const Instruction& op) {
  Literal result(op.shape);
  int64_t next = 0;
  ForEachPoint(op.dims(), [&](Point point) {
    result.Set(next++,
               ConvertScalar(Scalar::Integer(point[op.dimensions()[0]]), Type::kS64, op.type()));
  });
  return result;
}

Leaves TupleElement(const Instruction& op, Operands tuple) {
  for (int64_t i = 0; i < op.position(); ++i) {
    tuple.remove_prefix(op.operand(0)->shape.elements()[i].Leaves().size());
  }
  tuple = tuple.first(op.shape.Leaves().size());
  return {tuple.begin(), tuple.end()};
}

absl::StatusOr<InstructionMap<Leaves>> BindParameters(const Computation& computation,
                                                      Operands arguments) {
  InstructionMap<Leaves> values;
  size_t next = 0;
  for (const Instruction* parameter : computation.Parameters()) {
    Leaves& leaves = values[parameter];
    for (const Shape& shape : parameter->shape.Leaves()) {
      if (next == arguments.size() || arguments[next].shape() != shape) {
        return InvalidArgument("argument ", next, " of ", computation.name(), " must be ", shape);
      }
      leaves.push_back(arguments[next++]);
    }
  }
  return values;
}

}  // namespace

absl::StatusOr<Leaves> Evaluate(const Instruction& instruction, Operands operands) {
  switch (instruction.opcode) {
    case kComplex:
    case kImag:
    case kReal: FUSOR_CASES(ELEMENTWISE) return Leaves{EvaluateElementwise(instruction, operands)};
    case kBroadcast:
    case kConcatenate:
    case kPad:
    case kReshape:
    case kReverse:
    case kSlice:
    case kTranspose:
    case kUnfold: return Leaves{EvaluateMovement(instruction, operands)};
    case kConstant: return Leaves{instruction.get<Literal>()};
    case kIota: return Leaves{EvaluateIota(instruction)};
    case kCopy:
    case kOptimizationBarrier:
    case kTuple: return Leaves(operands.begin(), operands.end());
    case kGetTupleElement: return TupleElement(instruction, operands);
    case kCall:
    case kFusion: return Evaluate(*instruction.callees[0], operands);
    case kCholesky: return Leaves{EvaluateCholesky(instruction, operands[0])};
    case kConditional: return EvaluateConditional(instruction, operands);
    case kConvolution: return Leaves{EvaluateConvolution(instruction, operands)};
    case kConv: return EvaluateConv(instruction, operands);
    case kMatmul:
    case kDot: return Leaves{EvaluateDot(instruction, operands)};
    case kDynamicSlice: return Leaves{EvaluateDynamicSlice(instruction, operands)};
    case kDynamicUpdateSlice: return Leaves{EvaluateDynamicUpdateSlice(instruction, operands)};
    case kFft: return Leaves{EvaluateFft(instruction, operands[0])};
    case kGather: return Leaves{EvaluateGather(instruction, operands)};
    case kMap: return EvaluateMap(instruction, operands);
    case kRngBitGenerator: return EvaluateRandomBits(instruction, operands[0]);
    case kScan: return EvaluateScan(instruction, operands);
    case kScatter: return EvaluateScatter(instruction, operands);
    case kSort: return EvaluateSort(instruction, operands);
    case kTopK: return EvaluateTopK(instruction, operands[0]);
    case kTriangularSolve: return Leaves{EvaluateTriangularSolve(instruction, operands)};
    case kWhile: return EvaluateWhile(instruction, operands);
    case kReduce: return EvaluateReduce(instruction, operands);
    case kReduceWindow: return EvaluateReduceWindow(instruction, operands);
    case kSelectAndScatter: return EvaluateSelectAndScatter(instruction, operands);
    case kBatchNormGrad:
    case kBatchNormInference:
    case kBatchNormTraining: return EvaluateBatchNorm(instruction, operands);
    case kCallback:
    case kCustomCall:
    case kMoments:
    case kParameter:
    case kScatterRuns:
    case kSegmentReduce:
    case kSortPass:
    case kWindowScatter:
    case kWindowSelect: break;
  }
  return Internal("the evaluator has no rule for ", NameOf(instruction.opcode));
}

absl::StatusOr<Leaves> Evaluate(const Computation& computation, Operands arguments) {
  ASSIGN_OR_RETURN(InstructionMap<Leaves> values, BindParameters(computation, arguments));
  InstructionMap<const Instruction*> last_user;
  for (const Instruction* instruction : computation.instructions()) {
    for (const Instruction* operand : instruction->operands) last_user[operand] = instruction;
  }
  last_user[computation.root()] = nullptr;

  for (const Instruction* instruction : computation.instructions()) {
    if (instruction->Is(kParameter)) continue;
    Leaves operands;
    for (const Instruction* operand : instruction->operands) {
      absl::c_copy(values[operand], std::back_inserter(operands));
    }
    ASSIGN_OR_RETURN(values[instruction], Evaluate(*instruction, operands));
    for (const Instruction* operand : instruction->operands) {
      if (last_user[operand] == instruction) values.erase(operand);
    }
  }
  return values[computation.root()];
}

}  // namespace fusor
