/* Compiles a module and runs it, through the C API.
 *
 *   cc max_pool.c $(pkg-config --cflags --libs fusor) && ./a.out */
#include <fusor/fusor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char kModule[] =
    "HloModule pool\n"
    "ENTRY main {\n"
    "  x = f32[1,4,4,1] parameter(0)\n"
    "  ROOT y = f32[1,2,2,1] custom-call(x), custom_call_target=\"fusor.pool\",\n"
    "      backend_config={\"mode\": \"max\", \"window\": 2}\n"
    "}\n";

static void check(fusor_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", fusor_error_message(error));
  fusor_error_free(error);
  exit(1);
}

int main(void) {
  float x[16], y[4];
  for (int i = 0; i < 16; ++i) x[i] = (float)i;

  fusor_device* device;
  fusor_executable* executable;
  check(fusor_device_get("auto", &device));
  check(fusor_compile(device, kModule, strlen(kModule), NULL, &executable));

  void* stream = NULL; /* Or a cudaStream_t, with memory from cudaMalloc. */
  void *argument, *result;
  check(fusor_allocate(device, stream, sizeof(x), &argument));
  check(fusor_allocate(device, stream, sizeof(y), &result));
  check(fusor_copy(device, stream, argument, x, sizeof(x)));
  check(fusor_execute(executable, stream, &argument, &result, NULL));
  check(fusor_copy(device, stream, y, result, sizeof(y)));
  check(fusor_synchronize(device, stream));
  printf("%g %g\n%g %g\n", y[0], y[1], y[2], y[3]);

  check(fusor_free(device, stream, argument));
  check(fusor_free(device, stream, result));
  fusor_executable_free(executable);
  return 0;
}
