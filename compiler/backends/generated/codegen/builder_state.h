// What the parts of KernelBuilder share.
#pragma once

#include "compiler/backends/generated/codegen/kernel_builder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace fusor {

struct KernelBuilder::State {
  template <typename Op, typename... Arguments>
  Op Create(Arguments&&... arguments) {
    return builder.create<Op>(builder.getUnknownLoc(), std::forward<Arguments>(arguments)...);
  }

  mlir::Type TypeOf(Type type, int lanes = 1);
  mlir::Type PointerType() { return mlir::LLVM::LLVMPointerType::get(&context); }
  // Declares the primitive on its first use. A null `result` is void.
  mlir::Value Call(const Primitive& primitive, mlir::Type result, mlir::ValueRange arguments = {});

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OpBuilder builder{&context};
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::LLVM::LLVMFuncOp kernel;
  std::vector<mlir::Operation*> open_loops;
  Primitives primitives;
};

}  // namespace fusor
