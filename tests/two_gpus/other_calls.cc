// Every call that driver.cc leaves out succeeds, and does nothing.

#include "runtime/cuda/driver.h"

extern "C" CUresult Succeed() { return CUDA_SUCCESS; }

#define FUSOR_ALIAS(name) \
  asm(".weak " FUSOR_SPELLING(name) "\n.set " FUSOR_SPELLING(name) ", Succeed");
FUSOR_DRIVER_FUNCTIONS(FUSOR_ALIAS)
