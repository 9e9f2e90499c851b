/* Stands in for a driver for CUDA 12.2, and for cuDNN 8.9. */
#include <stddef.h>

int cuDriverGetVersion(int* version) {
  *version = 12020;
  return 0;
}

size_t cudnnGetVersion(void) { return 8907; }
