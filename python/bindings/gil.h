#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>

#include "python/bindings/bindings.h"

namespace ingot::python {

/// Runs `work` with the GIL released. Ten times a second it runs Python's signal handlers, and calls `poll`
/// if that is not None. An exception from either, such as KeyboardInterrupt, stops the work and is rethrown.
void run_without_gil(const std::function<void()>& work, nb::handle poll = nb::none());

/// The same for work that has a result.
template <typename Work>
auto without_gil(const Work& work, nb::handle poll = nb::none()) {
  std::optional<std::invoke_result_t<Work>> result;
  run_without_gil([&] { result.emplace(work()); }, poll);
  return std::move(*result);
}

/// Keeps an object alive for C++ code, which may drop it on any thread.
std::shared_ptr<const void> keep_alive(nb::object object);

}  // namespace ingot::python
