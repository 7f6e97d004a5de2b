#include "driver/precision/samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/digest.h"
#include "runtime/core/strings.h"

namespace ingot::driver {
namespace {

std::string digest_of(const vm::Inputs& inputs) {
  std::string text;
  for (const auto& [name, tensor] : inputs) {
    text += name + tensor.type_name();
    if (tensor.dtype() == DType::String) {
      for (const std::string& element : runtime::strings_of(tensor)) text += element + '\0';
    } else {
      text += codegen::digest({static_cast<const std::byte*>(tensor.host_data()), tensor.bytes()});
    }
  }
  return codegen::digest(std::as_bytes(std::span(text)));
}

/// Calls `visit` with a function that gives the tensor's elements. Logits are many, and nearly always f32.
template <typename Visit>
double with_elements(const Tensor& tensor, const Visit& visit) {
  if (tensor.dtype() != DType::F32) return visit([&](int64_t i) { return tensor.number_at(i); });
  return visit([values = tensor.values<float>()](int64_t i) { return double{values[i]}; });
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return INFINITY;
  return with_elements(actual, [&](const auto& actual_at) {
    return with_elements(expected, [&](const auto& expected_at) {
      double difference = 0;
      double norm = 0;
      for (int64_t i = 0, size = expected.size(); i < size; ++i) {
        const double wanted = expected_at(i);
        const double got = actual_at(i);
        // A score that is masked with an infinity need only stay so.
        if (got != wanted) difference += (got - wanted) * (got - wanted);
        if (std::isfinite(wanted)) norm += wanted * wanted;
      }
      return difference == 0 ? 0 : std::isnan(difference) ? INFINITY : std::sqrt(difference / norm);
    });
  });
}

}  // namespace

Samples divide_samples(const CompileOptions& options) {
  constexpr size_t kFewest = 4;
  Samples samples;
  std::set<std::string> seen;
  for (size_t i = 0; i < options.samples.size(); ++i) {
    if (!seen.insert(digest_of(options.samples[i])).second) continue;
    const std::string name =
        i < options.sample_names.size() ? '"' + options.sample_names[i] + '"' : std::to_string(i);
    (seen.size() % 3 == 1 ? samples.held_out : samples.for_search)
        .push_back({"sample " + name, options.samples[i]});
  }
  if (seen.size() < kFewest) {
    throw Error(
        "a budget of error needs at least {} different samples, and is safer with 20 or more, but there {} "
        "{}",
        kFewest, seen.size() == 1 ? "is" : "are", seen.size());
  }
  return samples;
}

std::vector<Tensor> run_reference(VirtualMachine& machine, size_t outputs, Sample& sample) {
  std::vector<Tensor> others;
  try {
    for (const auto& [name, tensor] :
         machine.run(sample.inputs, machine.executable().program().functions.front().name)) {
      const bool is_output = sample.expected.size() < outputs;
      if (is_output && relative_error(tensor, tensor) != 0)
        throw Error("the output \"{}\" has a NaN even in float32", name);
      (is_output ? sample.expected : others).push_back(tensor);
    }
  } catch (const Error& error) {
    throw Error("{}: {}", sample.name, error.what());
  }
  return others;
}

double error_of(const vm::Outputs& outputs, const Sample& sample) {
  double largest = 0;
  for (size_t i = 0; i < sample.expected.size(); ++i)
    largest = std::max(largest, relative_error(outputs[i], sample.expected[i]));
  return largest;
}

double likely_bound(const std::vector<double>& errors) {
  const double largest = std::ranges::max(errors);
  // An input multiplies an error, so it is the logarithms that spread evenly. One that is far below the rest
  // says nothing about the top.
  std::vector<double> logarithms;
  for (const double error : errors) {
    if (error > largest / 16) logarithms.push_back(std::log(error));
  }
  if (logarithms.size() < 2) return largest;
  const auto count = static_cast<double>(logarithms.size());
  const double mean = std::accumulate(logarithms.begin(), logarithms.end(), 0.0) / count;
  double squares = 0;
  for (const double each : logarithms) squares += (each - mean) * (each - mean);
  // The second factor allows for what so few samples leave unknown of the mean.
  return std::max(largest, std::exp(mean + 3 * std::sqrt(squares / (count - 1)) * std::sqrt(1 + 1 / count)));
}

}  // namespace ingot::driver
