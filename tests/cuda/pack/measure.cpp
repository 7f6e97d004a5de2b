// Checks and times one artifact of the GPU pack. It needs nothing but the C library and NVIDIA's driver.
//
//     measure                           describes the GPU
//     measure ARTIFACT FOLDER SECONDS   prints the error, the GPU's time and a call's time, in milliseconds

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/cuda/context.h"
#include "runtime/cuda/cublas_api.h"
#include "runtime/io/npy.h"
#include "runtime/platform/stopwatch.h"
#include "vm/benchmark.h"

namespace ingot::test {
namespace {

using runtime::read_npy;

/// Enough for the launches to be recorded as a graph, and for that to be replayed.
constexpr int kWarmUpRuns = 3;

std::vector<int64_t> read_shape(const std::string& path) {
  const Tensor shape = read_npy(path);
  return {shape.values<int64_t>().begin(), shape.values<int64_t>().end()};
}

Tensor read_input(const std::string& folder, size_t index) {
  const Tensor pattern = read_npy(fmt::format("{}/pattern_{}.npy", folder, index));
  const Tensor input =
      Tensor::empty(pattern.dtype(), read_shape(fmt::format("{}/shape_{}.npy", folder, index)));
  for (size_t done = 0; done < input.bytes(); done += pattern.bytes())
    std::memcpy(static_cast<char*>(input.data()) + done, pattern.data(),
                std::min(pattern.bytes(), input.bytes() - done));
  return input;
}

/// The largest error among the folded sums, over their root mean square. Throws if that is too much.
double check_output(const Tensor& on_device, const std::string& folder, std::string_view run) {
  const Tensor output = on_device.to(Location::host());
  if (output.shape() != read_shape(folder + "/expected_shape.npy"))
    throw Error("the {} run gave the wrong shape, {}", run, output.type_name());
  const Tensor expected = read_npy(folder + "/expected.npy");
  std::vector<double> sums(expected.size());
  for (int64_t i = 0; i < output.size(); ++i) sums[i % sums.size()] += output.number_at(i);

  double squares = 0;
  double largest = 0;
  for (size_t i = 0; i < sums.size(); ++i) {
    squares += std::pow(expected.number_at(i), 2);
    largest =
        std::isfinite(sums[i]) ? std::max(largest, std::abs(sums[i] - expected.number_at(i))) : INFINITY;
  }
  const double error = largest / std::sqrt(squares / static_cast<double>(sums.size()));
  const double tolerance = read_npy(folder + "/tolerance.npy").number_at(0);
  if (std::isnan(error) || error > tolerance)
    throw Error("the {} run has an error of {:.1e}, and the limit is {:.0e}", run, error, tolerance);
  return error;
}

void measure(const std::string& artifact, const std::string& folder, double seconds) {
  VirtualMachine machine(load(artifact), {.outputs_on_device = true});
  std::vector<Tensor> inputs;
  while (inputs.size() < machine.executable().signature().inputs.size())
    inputs.push_back(read_input(folder, inputs.size()).to(machine.location()));

  double error = check_output(machine.run_positional(inputs)[0], folder, "first");
  for (int run = 1; run < kWarmUpRuns; ++run) machine.run_positional(inputs);
  std::vector<double> device_times;
  std::vector<double> call_times;
  std::span<const Tensor> outputs;
  for (const runtime::Stopwatch total; call_times.empty() || total.seconds() < seconds;) {
    const runtime::Stopwatch call;
    outputs = machine.run_positional(inputs);
    call_times.push_back(call.milliseconds());
    device_times.push_back(1000 * machine.device_seconds().value());
  }
  error = std::max(error, check_output(outputs[0], folder, "last"));
  fmt::print("{:.1e}\t{:.4g}\t{:.4g}\n", error, vm::quantile(device_times, 0.5),
             vm::quantile(call_times, 0.5));
}

void describe() {
  const auto& context = runtime::cuda::Context::of(0);
  fmt::print("{}, sm_{}, CUDA {}, {} cuBLAS\n", context.title(), context.architecture(),
             runtime::cuda::version_name(context.driver().version()),
             runtime::cuda::CublasLibrary::is_available() ? "with" : "without");
}

}  // namespace
}  // namespace ingot::test

int main(int count, char** arguments) try {
  if (count == 1) {
    ingot::test::describe();
  } else if (count == 4) {
    ingot::test::measure(arguments[1], arguments[2], std::atof(arguments[3]));
  } else {
    std::fputs("usage: measure [ARTIFACT FOLDER SECONDS]\n", stderr);
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
