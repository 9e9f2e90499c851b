#include "compiler/thunk_emitter.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "compiler/buffer_assignment.h"
#include "ir/shape_proto.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using absl::StrCat;
using proto::BufferSlice;
using BatchNormThunk = proto::CudnnBatchNormThunk;

BatchNormThunk ConfigureBatchNorm(const Instruction& op) {
  const Shape& data = op.operand(0)->shape;
  const auto [epsilon, feature] = op.get<BatchNorm>();
  const int64_t outer = Product(absl::MakeSpan(data.dims()).first(feature));
  const int64_t inner = Product(absl::MakeSpan(data.dims()).subspan(feature + 1));
  BatchNormThunk config;
  config.set_mode(op.Is(Opcode::kCudnnBatchNormInference)  ? BatchNormThunk::INFERENCE
                  : op.Is(Opcode::kCudnnBatchNormTraining) ? BatchNormThunk::TRAINING
                                                           : BatchNormThunk::GRADIENT);
  config.set_type(ToProto(data.type()));
  config.set_epsilon(epsilon);
  config.set_channels(data.dim(feature));
  config.set_channels_last(inner == 1);
  // cuDNN limits the batch, and with channels last all the rest can count as pixels.
  config.set_batch(inner == 1 ? 1 : outer);
  config.set_pixels(inner == 1 ? outer : inner);
  return config;
}

// Copies the results that are arguments, constants, or repeats of another result.
void EmitResultCopies(const BufferAssignment::Slices& results, proto::Executable& executable) {
  for (int i = 0; i < std::ssize(results); ++i) {
    if (results[i].size() == 0 ||
        (results[i].space() == BufferSlice::RESULT && results[i].index() == i))
      continue;
    proto::Thunk& thunk = *executable.add_thunks();
    thunk.set_name(StrCat("out", i));
    thunk.mutable_copy();
    *thunk.add_inputs() = results[i];
    BufferSlice& target = *thunk.add_outputs();
    target.set_space(BufferSlice::RESULT);
    target.set_index(i);
    target.set_size(results[i].size());
  }
}

std::string Describe(const BufferSlice& slice) {
  if (slice.space() == BufferSlice::ARGUMENT) return StrCat("arg", slice.index());
  if (slice.space() == BufferSlice::RESULT) return StrCat("out", slice.index());
  return StrCat(absl::AsciiStrToLower(BufferSlice::Space_Name(slice.space())), "[", slice.offset(),
                ":", slice.offset() + slice.size(), "]");
}

std::string DescribeWork(const proto::Executable& executable, const proto::Thunk& thunk) {
  if (thunk.has_copy()) return "copy";
  if (thunk.has_cudnn_batch_norm()) {
    return "cudnn batch-norm-" +
           absl::AsciiStrToLower(BatchNormThunk::Mode_Name(thunk.cudnn_batch_norm().mode()));
  }
  const proto::Kernel& kernel = executable.kernels(thunk.kernel().kernel());
  return StrCat("kernel ", kernel.name(), " <<<", kernel.launch().blocks(), ", ",
                kernel.launch().threads(), ", ", kernel.launch().shared_bytes(), ">>> ",
                kernel.plan());
}

}  // namespace

proto::Executable EmitThunks(const Computation& entry, const std::vector<CompiledKernel>& kernels,
                             const InstructionMap<int>& kernel_of, const std::string& arch) {
  InstructionMap<int64_t> scratch_bytes;
  for (const auto& [fusion, kernel] : kernel_of)
    scratch_bytes[fusion] = kernels[kernel].scratch_bytes;
  const BufferAssignment buffers(entry, scratch_bytes);

  proto::Executable executable;
  executable.set_arch(arch);
  executable.set_constants(buffers.constants());
  executable.set_arena_bytes(buffers.arena_bytes());
  for (const CompiledKernel& compiled : kernels) *executable.add_kernels() = compiled.kernel;
  for (const Instruction* parameter : entry.Parameters()) {
    for (const Shape& leaf : parameter->shape.Leaves()) *executable.add_arguments() = ToProto(leaf);
  }
  for (const Shape& leaf : entry.root()->shape.Leaves()) *executable.add_results() = ToProto(leaf);

  for (const Instruction* op : entry.instructions()) {
    if (!DoesWork(*op)) continue;
    proto::Thunk& thunk = *executable.add_thunks();
    thunk.set_name(op->name);
    for (const Instruction* operand : op->operands)
      *thunk.add_inputs() = buffers.SlicesOf(*operand)[0];
    for (const BufferSlice& slice : buffers.SlicesOf(*op)) *thunk.add_outputs() = slice;
    if (op->kind() == OpKind::kLibrary) {
      *thunk.mutable_cudnn_batch_norm() = ConfigureBatchNorm(*op);
      continue;
    }
    thunk.mutable_kernel()->set_kernel(kernel_of.at(op));
    if (const int64_t bytes = kernels[kernel_of.at(op)].barrier_bytes; bytes > 0) {
      *thunk.add_scratch() = buffers.ScratchOf(*op);
      BufferSlice& barriers = *thunk.add_scratch();
      barriers.set_space(BufferSlice::BARRIERS);
      barriers.set_offset(executable.barrier_bytes());
      barriers.set_size(bytes);
      executable.set_barrier_bytes(barriers.offset() + bytes);
    }
  }
  EmitResultCopies(buffers.SlicesOf(*entry.root()), executable);
  return executable;
}

proto::Executable EmitAlone(const Instruction& fusion, const CompiledKernel& kernel,
                            const std::string& arch) {
  Computation alone("alone");
  Instruction call = fusion;
  for (int64_t i = 0; i < std::ssize(call.operands); ++i) {
    call.operands[i] =
        alone.Append({Opcode::kParameter, fusion.operand(i)->shape, {}, Position{i}});
  }
  alone.set_root(alone.Append(std::move(call)));
  return EmitThunks(alone, {kernel}, {{alone.root(), 0}}, arch);
}

std::string DescribeThunks(const proto::Executable& executable) {
  const auto list = [](const auto& slices) {
    return absl::StrJoin(
        slices, ", ", [](std::string* out, const BufferSlice& slice) { *out += Describe(slice); });
  };
  std::string text =
      StrCat(executable.name(), " for ", executable.arch(), ": ", executable.thunks_size(),
             " thunk(s), ", executable.arena_bytes(), " arena bytes\n");
  for (const proto::Thunk& thunk : executable.thunks()) {
    absl::StrAppend(&text, thunk.name(), ": (", list(thunk.inputs()), ") -> (",
                    list(thunk.outputs()), ")\n  ", DescribeWork(executable, thunk), "\n");
  }
  return text;
}

}  // namespace fusor
