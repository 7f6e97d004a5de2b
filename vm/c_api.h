#pragma once

// The runtime's C interface, installed as <ingot/ingot.h>. From a file to a result:
//
//     ingot_load("model.ingot", &executable);
//     ingot_vm_create(executable, 0, &vm);
//     ingot_run(vm, NULL, &input, 1, &output, 1);
//
// Tensors are DLPack's, in the order of the model's signature. A `function` is the
// name of an entry point, or NULL for "main", which is an ONNX model's own.
//
// A tensor of strings has the dtype {kDLOpaqueHandle, 64, 1}, and is on the host. Each element is a
// `const char*` to UTF-8 that ends in a zero.
//
// The interface grows only by new functions and new values of enums. No struct here gains a field, and no
// value changes. So take any status that you do not know for a failure.

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A compiled model. It never changes, and any number of threads and VMs may use it at once.
typedef struct ingot_executable ingot_executable;
/// Threads and working memory for one run at a time. It still works after a call that failed.
typedef struct ingot_vm ingot_vm;

typedef enum ingot_status {
  INGOT_OK = 0,
  /// A file, a tensor or a value is at fault, or memory ran out.
  INGOT_ERROR = 1,
  /// The artifact has no code that this CPU can run.
  INGOT_WRONG_CPU = 2,
  /// A pointer is null, or two threads are using one VM or one cache.
  INGOT_MISUSE = 3,
  /// A bug in Ingot.
  INGOT_INTERNAL_ERROR = 4,
  /// See `ingot_vm_cancel`.
  INGOT_CANCELLED = 5,
} ingot_status;

/// Why this thread's last failed call failed. The text lasts until its next failure.
const char* ingot_last_error(void);
/// Such as "0.1.0".
const char* ingot_version(void);

// A function that makes a handle sets it to NULL if it fails. Freeing NULL does nothing.

/// Reads an artifact into memory and checks it. It holds machine code: run only those that you trust.
ingot_status ingot_load(const char* path, ingot_executable** executable);
/// The same, but maps the file, which is quicker and lets processes share the weights. Nobody may write into
/// the file, as `cp` does, until the executable and its VMs are freed. Renaming another over it is safe.
ingot_status ingot_load_mapped(const char* path, ingot_executable** executable);

typedef enum ingot_ownership {
  /// The bytes may be freed on return.
  INGOT_COPY = 0,
  /// The bytes stay as they are until the executable and its VMs are freed. If they start on a multiple
  /// of 64, the weights are used in place.
  INGOT_BORROW = 1,
} ingot_ownership;

ingot_status ingot_load_from_memory(const void* bytes, size_t size, ingot_ownership ownership,
                                    ingot_executable** executable);
/// VMs that were made from it go on working.
void ingot_executable_free(ingot_executable* executable);

/// An input or an output.
typedef struct ingot_parameter {
  const char* name;
  DLDataType dtype;
  int ndim;
  /// -1 on an axis whose size may change from run to run.
  const int64_t* shape;
  /// The name of each such size, such as "batch", and "" for the others. An output whose rank may change
  /// too is described as one axis with the name "...".
  const char* const* symbols;
} ingot_parameter;

typedef struct ingot_signature {
  size_t input_count;
  const ingot_parameter* inputs;
  size_t output_count;
  const ingot_parameter* outputs;
} ingot_signature;

/// What it points to lasts as long as `executable`.
ingot_status ingot_get_signature(const ingot_executable* executable, const char* function,
                                 ingot_signature* signature);

/// `threads` counts the caller's. 0 means one for each CPU that the process may use.
ingot_status ingot_vm_create(const ingot_executable* executable, int threads, ingot_vm** vm);
/// For an executable that was compiled for CUDA, which `ingot_vm_create` runs on GPU 0 with results on the
/// host. `results` is where `ingot_run` leaves them: kDLCPU or kDLCUDA. Either way, the tensors that you give
/// may be on the host or, if they are row-major, on that GPU.
ingot_status ingot_vm_create_on_gpu(const ingot_executable* executable, int gpu, DLDeviceType results,
                                    ingot_vm** vm);
void ingot_vm_free(ingot_vm* vm);

/// Makes the run that is under way fail with INGOT_CANCELLED before its next kernel or iteration of a loop,
/// and so every later run until `ingot_vm_resume`. A run that has launched its last kernel may still succeed.
/// It does not wait. Any thread or signal handler may call it, for as long as the VM exists.
ingot_status ingot_vm_cancel(ingot_vm* vm);
/// Undoes that. Call it between runs, once whoever might cancel the last run is done.
ingot_status ingot_vm_resume(ingot_vm* vm);

/// Runs the model, and describes its results in `outputs`. They are row-major and belong to the VM. They last
/// until its next `ingot_run` succeeds, so they may be that run's inputs.
/// Inputs may have any strides, but only row-major ones are used without a copy.
ingot_status ingot_run(ingot_vm* vm, const char* function, const DLTensor* inputs, size_t input_count,
                       DLTensor* outputs, size_t output_count);

/// The length in bytes of an element of a result, which may have zeros before its end.
size_t ingot_string_length(const char* element);

/// Shares a result of the last `ingot_run`, with no copy. It lasts until you call its deleter.
ingot_status ingot_keep_output(ingot_vm* vm, size_t index, DLManagedTensor** output);

/// Runs the model, and writes its results into your tensors. They must be row-major, have just the right
/// dtypes and shapes, and overlap neither an input nor each other. After a failure their contents are
/// unspecified.
ingot_status ingot_run_into(ingot_vm* vm, const char* function, const DLTensor* inputs, size_t input_count,
                            const DLTensor* outputs, size_t output_count);

/// Times `runs` runs kernel by kernel, after a few that warm up. `csv` is set to what `ingot profile --csv`
/// writes, without the roofline. That belongs to the VM, and lasts until its next profile succeeds.
ingot_status ingot_profile(ingot_vm* vm, const char* function, const DLTensor* inputs, size_t input_count,
                           int64_t runs, const char** csv);

/// The keys and values of a decoder's tokens so far, which grow in place. It takes one call at a time.
typedef struct ingot_cache ingot_cache;

/// Makes an empty one, which will set aside room for `capacity` tokens, and more as it needs it.
ingot_status ingot_cache_create(const ingot_executable* executable, int64_t capacity, ingot_cache** cache);
void ingot_cache_free(ingot_cache* cache);

/// The model's inputs and outputs without the past and the present. What it points to lasts as long as
/// `cache`.
ingot_status ingot_cache_signature(const ingot_cache* cache, ingot_signature* signature);
/// How many tokens it holds.
ingot_status ingot_cache_length(const ingot_cache* cache, int64_t* length);
/// Forgets all but the first tokens.
ingot_status ingot_cache_truncate(ingot_cache* cache, int64_t length);

/// Like `ingot_run`, with the tensors of the cache's signature. Unless it fails, the cache gains the new
/// tokens.
ingot_status ingot_run_cached(ingot_vm* vm, ingot_cache* cache, const DLTensor* inputs, size_t input_count,
                              DLTensor* outputs, size_t output_count);

#ifdef __cplusplus
}
#endif
