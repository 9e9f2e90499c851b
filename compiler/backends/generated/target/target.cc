#include "compiler/backends/generated/target/target.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/backends/generated/target/bfloat_emulation.h"
#include "compiler/backends/generated/target/bfloat_pairs.h"
#include "compiler/backends/generated/target/early_loads.h"
#include "compiler/backends/generated/target/llvm_backend.h"
#include "compiler/backends/generated/target/mlir_lowering.h"
#include "compiler/backends/generated/target/ptx_assembler.h"
#include "compiler/backends/generated/target/ptx_primitives.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Linker/Linker.h"
#include "llvm/TargetParser/Host.h"
#include "runtime/device_description.h"
#include "support/status.h"

// NVIDIA's math library, as bitcode, from libdevice.S.
extern "C" const char kFusorLibdevice[], kFusorLibdeviceEnd[];

namespace fusor {
namespace {

using Machine = std::unique_ptr<llvm::TargetMachine>;

absl::Status LinkLibdevice(llvm::Module& module, const llvm::Function& kernel) {
  const auto is_math = [](const llvm::Function& function) {
    return function.getName().starts_with("__nv_");
  };
  if (llvm::none_of(module, is_math)) return absl::OkStatus();
  const llvm::StringRef bitcode(kFusorLibdevice, kFusorLibdeviceEnd - kFusorLibdevice);
  auto library = llvm::getLazyBitcodeModule({bitcode, "libdevice"}, module.getContext());
  if (!library) return Internal("cannot read libdevice: ", llvm::toString(library.takeError()));
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded))
    return Internal("cannot link libdevice");
  for (llvm::Function& function : module) {
    if (&function != &kernel && !function.isDeclaration())
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  return absl::OkStatus();
}

// The copy engine reads a tensor map where it lies, among the kernel's parameters.
void PassMapsByValue(llvm::Function& function, int maps) {
  constexpr int kMapBytes = 128;
  if (maps == 0) return;
  llvm::LLVMContext& context = function.getContext();
  llvm::IRBuilder<> b(context);
  llvm::SmallVector<llvm::Metadata*> numbers;
  for (llvm::Argument& map : llvm::drop_begin(function.args(), function.arg_size() - maps)) {
    map.addAttr(
        llvm::Attribute::getWithByValType(context, llvm::ArrayType::get(b.getInt8Ty(), kMapBytes)));
    map.addAttr(llvm::Attribute::getWithAlignment(context, llvm::Align(64)));
    numbers.push_back(llvm::ConstantAsMetadata::get(b.getInt32(map.getArgNo() + 1)));
  }
  function.getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(llvm::MDNode::get(context, {llvm::ValueAsMetadata::get(&function),
                                               llvm::MDString::get(context, "grid_constant"),
                                               llvm::MDNode::get(context, numbers)}));
}

absl::StatusOr<Machine> PrepareForGpu(llvm::Module& module, llvm::Function& function,
                                      const EmittedKernel& kernel, const std::string& arch) {
  int capability = 0;
  if (!absl::SimpleAtoi(absl::StripPrefix(arch, "sm_"), &capability))
    return InvalidArgument("unknown architecture ", arch);
  // Newer GPUs assemble sm_90's PTX. Version 8.1 raised the limit on a kernel's parameters.
  ASSIGN_OR_RETURN(Machine machine, Retarget(module, "nvptx64-nvidia-cuda",
                                             kernel.uses_warpgroups ? "sm_90a"
                                             : capability >= 90     ? "sm_90"
                                                                    : "sm_80",
                                             "+ptx81"));
  function.setCallingConv(llvm::CallingConv::PTX_Kernel);
  function.addFnAttr("nvvm.maxntid", absl::StrCat(kernel.launch.threads()));
  if (kernel.resident_blocks > 0)
    function.addFnAttr("nvvm.minctasm", absl::StrCat(kernel.resident_blocks));
  PassMapsByValue(function, kernel.launch.tensor_maps_size());
  const PtxTarget target = {capability, kernel.uses_warpgroups, kernel.launch.waits_for_stream()};
  if (target.waits_for_stream) WaitForStream(function);
  ExpandPrimitives(module, kernel.builder->primitives(),
                   [&](const PrimitiveCall& call) { return ExpandToPtx(call, target); });
  RETURN_IF_ERROR(LinkLibdevice(module, function));
  return machine;
}

// LLVM 21 folds the rounding of two floats into their store, and then stores the wrong halves.
void FencePairStores(llvm::Function& function) {
  for (llvm::Instruction& op : llvm::instructions(function)) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&op);
    if (store == nullptr) continue;
    llvm::Value* value = store->getValueOperand();
    auto* type = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
    if (type != nullptr && type->getNumElements() == 2 && type->getElementType()->is16bitFPTy())
      store->setOperand(0, llvm::IRBuilder<>(store).CreateArithmeticFence(value, type));
  }
}

// The host calls a kernel with an array of its arguments, and links the primitives that are left.
absl::StatusOr<Machine> PrepareForHost(llvm::Module& module, llvm::Function& function,
                                       const Primitives& primitives) {
  ASSIGN_OR_RETURN(Machine machine, Retarget(module, llvm::sys::getProcessTriple(), "generic", ""));
  ExpandPrimitives(module, primitives,
                   [](const PrimitiveCall& call) { return ExpandPortably(call, ""); });
  EmulateBfloat(function);

  llvm::IRBuilder<> b(module.getContext());
  auto* entry =
      llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy()}, false),
                             llvm::GlobalValue::ExternalLinkage, "", module);
  entry->takeName(&function);
  function.setName("thread");
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", entry));
  llvm::SmallVector<llvm::Value*> arguments;
  for (unsigned i = 0; i < function.arg_size(); ++i) {
    arguments.push_back(
        b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_32(b.getPtrTy(), entry->getArg(0), i)));
  }
  b.CreateCall(&function, arguments);
  b.CreateRetVoid();
  return machine;
}

}  // namespace

absl::StatusOr<std::string> Lower(EmittedKernel& kernel, const std::string& name,
                                  const std::string& arch, Stage stage) {
  if (stage == Stage::kMlir) return PrintMlir(kernel.builder->module());
  llvm::LLVMContext context;
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::Module> module,
                   LowerToLlvm(kernel.builder->module(), context));
  llvm::Function& function = *module->getFunction(name);
  const Primitives& primitives = kernel.builder->primitives();
  HoistLoadsOverDivisions(function, primitives);
  const bool is_host = arch == kHostArch;
  ASSIGN_OR_RETURN(const Machine machine, is_host ? PrepareForHost(*module, function, primitives)
                                                  : PrepareForGpu(*module, function, kernel, arch));
  RETURN_IF_ERROR(Optimize(*module, *machine));
  if (!is_host) {
    WidenBfloatPairs(function);
    FencePairStores(function);
  }
  if (stage == Stage::kLlvm) return PrintLlvm(*module);

  if (is_host && stage == Stage::kImage)
    return GenerateCode(*module, *machine, llvm::CodeGenFileType::ObjectFile);
  ASSIGN_OR_RETURN(std::string assembly,
                   GenerateCode(*module, *machine, llvm::CodeGenFileType::AssemblyFile));
  if (stage == Stage::kAssembly) return assembly;
  return AssemblePtx(assembly, kernel.uses_warpgroups ? arch + "a" : arch);
}

}  // namespace fusor
