// Runs a compiled MiniLM, or another encoder with its inputs, from C. Prints the first token's vector.
//
//     embed minilm.ingot

#include <ingot/ingot.h>
#include <stdio.h>
#include <stdlib.h>

static void check(ingot_status status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "error: %s\n", ingot_last_error());
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 2) {
    fprintf(stderr, "usage: embed MODEL.ingot\n");
    return 2;
  }
  // input_ids ("hello world"), attention_mask and token_type_ids.
  int64_t values[3][4] = {{101, 7592, 2088, 102}, {1, 1, 1, 1}, {0, 0, 0, 0}};
  int64_t shape[] = {1, 4};
  DLTensor inputs[3];
  for (int i = 0; i < 3; ++i) {
    inputs[i] = (DLTensor){
        .data = values[i], .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLInt, 64, 1}, .shape = shape};
  }

  ingot_executable* executable;
  ingot_vm* vm;
  DLTensor output;
  check(ingot_load(arguments[1], &executable));
  check(ingot_vm_create(executable, 0, &vm));
  check(ingot_run(vm, NULL, inputs, 3, &output, 1));

  const float* vector = output.data;
  for (int64_t i = 0; i < output.shape[2]; ++i) printf("%g ", vector[i]);
  printf("\n");
  ingot_vm_free(vm);
  ingot_executable_free(executable);
  return 0;
}
