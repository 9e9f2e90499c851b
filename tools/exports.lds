/* Keeps our LLVM and MLIR apart from the copies in JAX and PyTorch. */
{
  global: *fusor*;
  local: *;
};
