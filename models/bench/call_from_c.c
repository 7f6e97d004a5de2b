// Prints the median nanoseconds of ingot_run and of ingot_run_into, on an artifact from f32[1, 16] to the
// same.

#include <ingot/ingot.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// A call is too short to time alone.
enum { kRounds = 101, kCallsInRound = 10000, kWidth = 16 };

static void check(ingot_status status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "error: %s\n", ingot_last_error());
  exit(1);
}

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

/// With a `destination`, the result goes there.
static double median_ns(ingot_vm* vm, const DLTensor* input, const DLTensor* destination) {
  double rounds[kRounds];
  DLTensor output;
  for (int round = 0; round < kRounds; ++round) {
    const double start = now_ns();
    for (int call = 0; call < kCallsInRound; ++call) {
      check(destination != NULL ? ingot_run_into(vm, NULL, input, 1, destination, 1)
                                : ingot_run(vm, NULL, input, 1, &output, 1));
    }
    rounds[round] = (now_ns() - start) / kCallsInRound;
  }
  qsort(rounds, kRounds, sizeof rounds[0], compare);
  return rounds[kRounds / 2];
}

int main(int count, char** arguments) {
  ingot_executable* executable;
  ingot_vm* vm;
  check(ingot_load(count == 2 ? arguments[1] : NULL, &executable));
  check(ingot_vm_create(executable, 0, &vm));

  float x[kWidth] = {1, -1};
  float y[kWidth];
  int64_t shape[] = {1, kWidth};
  const DLTensor input = {
      .data = x, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
  DLTensor destination = input;
  destination.data = y;
  printf("%f %f\n", median_ns(vm, &input, NULL), median_ns(vm, &input, &destination));
  ingot_vm_free(vm);
  ingot_executable_free(executable);
  return 0;
}
