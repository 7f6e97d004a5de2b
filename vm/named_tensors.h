#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/core/tensor.h"

namespace ingot::vm {

using Inputs = std::map<std::string, Tensor>;

/// The results of a run: pairs of a name and a tensor, in the model's order.
class Outputs {
 public:
  using Entry = std::pair<std::string, Tensor>;

  explicit Outputs(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  /// Each throws an Error if there is no such output.
  const Tensor& operator[](std::string_view name) const;
  const Tensor& operator[](size_t position) const;

  size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace ingot::vm
