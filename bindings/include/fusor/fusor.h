/* Fusor's C API. docs/embedding.md is the guide.
 *
 * Later releases only add to this header. A function that can fail returns null, or an error that
 * the caller frees, and leaves its outputs alone if it fails. Any thread may call any function;
 * a builder or an op stream serves one thread at a time. A fork waits for the calls that other
 * threads are in, and its child may use only the host device. */
#ifndef FUSOR_FUSOR_H_
#define FUSOR_FUSOR_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Grows when functions are added. A library runs programs built for its own version or lower. */
#define FUSOR_API_VERSION 2
int fusor_api_version(void);

/* Errors. */

typedef struct fusor_error fusor_error;

typedef enum {
  FUSOR_BAD_INPUT = 1,
  FUSOR_UNSUPPORTED = 2,
  FUSOR_OUT_OF_MEMORY = 3,
  FUSOR_UNAVAILABLE = 4, /* A GPU, a driver or a library is missing. */
  FUSOR_FAILED = 5
} fusor_code;

fusor_code fusor_error_code(const fusor_error* error);
const char* fusor_error_message(const fusor_error* error);
void fusor_error_free(fusor_error* error);

/* Arrays are row-major, and aligned to 16 bytes. */

typedef enum {
  FUSOR_PRED = 0,
  FUSOR_S8 = 1,
  FUSOR_S16 = 2,
  FUSOR_S32 = 3,
  FUSOR_S64 = 4,
  FUSOR_U8 = 5,
  FUSOR_U16 = 6,
  FUSOR_U32 = 7,
  FUSOR_U64 = 8,
  FUSOR_F16 = 9,
  FUSOR_BF16 = 10,
  FUSOR_F32 = 11,
  FUSOR_F64 = 12,
  /* The real part, and then the imaginary one. */
  FUSOR_C64 = 13,
  FUSOR_C128 = 14,
  /* One element to a byte, in its low bits. */
  FUSOR_S2 = 15,
  FUSOR_S4 = 16,
  FUSOR_U2 = 17,
  FUSOR_U4 = 18,
  FUSOR_F4E2M1FN = 19,
  FUSOR_F8E3M4 = 20,
  FUSOR_F8E4M3 = 21,
  FUSOR_F8E4M3B11FNUZ = 22,
  FUSOR_F8E4M3FN = 23,
  FUSOR_F8E4M3FNUZ = 24,
  FUSOR_F8E5M2 = 25,
  FUSOR_F8E5M2FNUZ = 26,
  FUSOR_F8E8M0FNU = 27
} fusor_type;

typedef struct {
  fusor_type type;
  size_t rank;
  const int64_t* dims;
} fusor_shape;

/* 0 if the shape is not valid. */
size_t fusor_shape_bytes(const fusor_shape* shape);

typedef struct {
  void* data;
  fusor_shape shape;
} fusor_tensor;

/* Devices. They last as long as the process. A `stream` is a cudaStream_t, or null for the default
 * stream. The host device ignores it, and finishes each call before it returns. */

typedef struct fusor_device fusor_device;

/* `name` is "cuda", "cuda:N", "host", or "auto" for the first GPU if there is one. If there is
 * one that Fusor cannot use, "auto" says why on standard error, once, and gives the host. */
fusor_error* fusor_device_get(const char* name, fusor_device** device);
const char* fusor_device_name(const fusor_device* device);
/* CUDA's number for it, or -1 for the host. */
int fusor_device_ordinal(const fusor_device* device);

/* For programs with no CUDA code of their own. Each takes effect in the stream's order. */
fusor_error* fusor_allocate(fusor_device* device, void* stream, size_t bytes, void** memory);
fusor_error* fusor_free(fusor_device* device, void* stream, void* memory);
/* Host memory that an executable can use too. Freeing it first waits for the stream. */
fusor_error* fusor_allocate_pinned(fusor_device* device, size_t bytes, void** memory);
fusor_error* fusor_free_pinned(fusor_device* device, void* stream, void* memory);
/* Either side may be host memory. */
fusor_error* fusor_copy(fusor_device* device, void* stream, void* target, const void* source,
                        size_t bytes);
fusor_error* fusor_synchronize(fusor_device* device, void* stream);

/* Executables. */

typedef struct fusor_executable fusor_executable;

/* Tuples are flattened. Later releases may add fields at the end. */
typedef struct {
  size_t argument_count;
  const fusor_shape* arguments;
  size_t result_count;
  const fusor_shape* results;
  /* For each result, the argument that the module donates to it, or -1. */
  const int64_t* donors;
  size_t scratch_bytes;
  /* The device memory that the executable holds, apart from any scratch. */
  size_t own_bytes;
  /* The arithmetic and the memory traffic of a run, with one trip of each loop. */
  double operations;
  double accessed_bytes;
  /* For fusor_execute_part: each argument's last part, and each result's first. */
  size_t part_count;
  const int64_t* last_parts;
  const int64_t* first_parts;
} fusor_signature;

/* `bytes` holds HLO, as text or a proto, or a serialized executable. `options` is null or a JSON
 * object with any of "dnn", "tf32", "autotune", "cache_dir" and "explain_dir". Environment
 * variables such as FUSOR_DNN give those that it leaves out. */
fusor_error* fusor_compile(fusor_device* device, const void* bytes, size_t size,
                           const char* options, fusor_executable** executable);
/* The same, but it fails soon after another thread sets `*cancelled` to anything but 0. */
fusor_error* fusor_compile_cancellable(fusor_device* device, const void* bytes, size_t size,
                                       const char* options, const int* cancelled,
                                       fusor_executable** executable);
/* It lasts as long as the executable. */
const fusor_signature* fusor_executable_signature(const fusor_executable* executable);
/* What `fusor compile -o` writes. The bytes last as long as the executable. */
fusor_error* fusor_executable_serialize(fusor_executable* executable, const void** bytes,
                                        size_t* size);
/* The HloModuleProto that it was compiled from. The bytes last as long as the executable. */
fusor_error* fusor_executable_module(fusor_executable* executable, const void** bytes,
                                     size_t* size);
/* Waits for its runs. A CUDA graph that has captured one goes on working. */
void fusor_executable_free(fusor_executable* executable);

/* Enqueues one run. No result may overlap another array, except that it may be its donor;
 * this is not checked.
 * `scratch` has scratch_bytes, aligned to 256 on a GPU and 16 on the host; with null, the
 * executable keeps its own. Runs on several streams take turns wherever they would share its
 * memory. */
fusor_error* fusor_execute(fusor_executable* executable, void* stream, void* const* arguments,
                           void* const* results, void* scratch);
/* The same run in several calls, for parts 0, 1 and so on, with one stream and one scratch. An
 * argument may be freed after its last part, and a result may be null before its first. */
fusor_error* fusor_execute_part(fusor_executable* executable, size_t part, void* stream,
                                void* const* arguments, void* const* results, void* scratch);
/* Runs one step at a time and waits. It then reports each step, with the user's ops in it. */
typedef void (*fusor_step_report)(void* user, const char* name, const char* sources,
                                  double microseconds);
fusor_error* fusor_execute_timed(fusor_executable* executable, void* stream, void* const* arguments,
                                 void* const* results, void* scratch, fusor_step_report report,
                                 void* user);

/* Callbacks are the host's functions that a module calls by name. See docs/embedding.md. */

/* It runs inside fusor_execute, on that thread, and its arrays are in host memory. It fills the
 * results and returns null, or returns a message that lasts until the thread calls it again. */
typedef const char* (*fusor_callback)(void* context, const fusor_tensor* arguments,
                                      size_t argument_count, const fusor_tensor* results,
                                      size_t result_count);
/* For the whole process. It replaces an earlier one of that name, and null removes it. */
fusor_error* fusor_callback_set(const char* name, fusor_callback callback, void* context);

/* Lets fusor_compile read StableHLO; the Python package sets one that uses jaxlib. It points
 * `module` to a serialized HloModuleProto and returns null, or returns a message. Either lasts
 * until the thread calls it again. */
typedef const char* (*fusor_converter)(const void* stablehlo, size_t size, const void** module,
                                       size_t* module_size);
fusor_error* fusor_converter_set(fusor_converter converter);

/* Graphs. A call that fails adds nothing, and the builder goes on. */

typedef struct fusor_builder fusor_builder;

/* The arrays of a graph are numbered as they are made. A step's results are consecutive. */
typedef struct {
  int64_t first;
  size_t count;
} fusor_values;

fusor_error* fusor_builder_create(const char* name, fusor_builder** builder);
void fusor_builder_free(fusor_builder* builder);
/* Reports and profiles will say that the steps after this call came from `source`. */
fusor_error* fusor_builder_source(fusor_builder* builder, const char* source);
/* The module's next argument. */
fusor_error* fusor_builder_parameter(fusor_builder* builder, const fusor_shape* shape,
                                     int64_t* value);
fusor_error* fusor_builder_constant(fusor_builder* builder, const fusor_shape* shape,
                                    const void* data, int64_t* value);
/* A named op, with its options as a JSON object or null. See docs/ops.md. */
fusor_error* fusor_builder_op(fusor_builder* builder, const char* name, const int64_t* operands,
                              size_t operand_count, const char* options, fusor_values* results);
/* An HLO instruction, with its attributes as HLO text or null: "dimensions={0}, to_apply=add".
 * `shape` is null unless the operands leave it open, as in broadcast, convert, iota and reshape.
 * Without one, a dot or a convolution has its operands' type. */
fusor_error* fusor_builder_hlo(fusor_builder* builder, const char* opcode, const int64_t* operands,
                               size_t operand_count, const char* attributes,
                               const fusor_shape* shape, fusor_values* results);
/* Its dims last as long as the builder. */
fusor_error* fusor_builder_shape(const fusor_builder* builder, int64_t value, fusor_shape* shape);
/* A module for fusor_compile, whose bytes last until the builder's next build. `donors` is null or
 * as in fusor_signature. */
fusor_error* fusor_builder_build(fusor_builder* builder, const int64_t* results,
                                 size_t result_count, const int64_t* donors, const void** bytes,
                                 size_t* size);

/* Op streams run named ops one call at a time, and compile each the first time that they see it.
 * The first failure sticks: later calls are skipped and return it. */

typedef struct fusor_op_stream fusor_op_stream;

/* How numbers in [min, max] are kept as u8, u16 or u32. */
typedef struct {
  fusor_type type;
  double min;
  double max;
} fusor_quantization;

/* `stream` points to the cudaStream_t to use, or is null for a new one. `options` are those of
 * fusor_compile. */
fusor_error* fusor_op_stream_create(fusor_device* device, void* const* stream, const char* options,
                                    fusor_op_stream** ops);
/* Waits for the work that is left. */
void fusor_op_stream_free(fusor_op_stream* ops);
fusor_error* fusor_op_stream_run(fusor_op_stream* ops, const char* name, const fusor_tensor* inputs,
                                 size_t input_count, const fusor_tensor* outputs,
                                 size_t output_count, const char* options);
/* With a quantization, the host's side is quantized and the device converts. */
fusor_error* fusor_op_stream_upload(fusor_op_stream* ops, const void* host,
                                    const fusor_quantization* quantization,
                                    const fusor_tensor* target);
fusor_error* fusor_op_stream_download(fusor_op_stream* ops, const fusor_tensor* source,
                                      const fusor_quantization* quantization, void* host);
/* Later work of `ops` waits for the work that `leader` has now. */
fusor_error* fusor_op_stream_follow(fusor_op_stream* ops, fusor_op_stream* leader);
fusor_error* fusor_op_stream_wait(fusor_op_stream* ops);

/* The `fusor` command, with a main function's arguments and exit status. */
int fusor_main(int argc, char** argv);

#ifdef __cplusplus
}
#endif

#endif /* FUSOR_FUSOR_H_ */
