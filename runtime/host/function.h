#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/tensor.h"
#include "runtime/host/attributes.h"

namespace ingot::runtime {

/// Computes a node's outputs between two kernels, on the thread that called the machine. The inputs are on
/// the host, must not be written to, and last only as long as the call. Each machine calls a copy of its
/// own. An Error that it throws ends the run, and gains the name of the node.
using HostFunction =
    std::function<std::vector<Tensor>(std::span<const Tensor> inputs, const HostAttributes& attributes)>;

/// Supplies the function that artifacts know by this name, such as "com.example.Tokenize", to all machines
/// that are made from now on. It replaces an earlier one, and null removes that. Any thread may call it.
void register_host_function(const std::string& name, HostFunction function);

}  // namespace ingot::runtime

namespace ingot {
using runtime::HostFunction;
using runtime::register_host_function;
}  // namespace ingot
