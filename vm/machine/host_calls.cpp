#include "vm/machine/host_calls.h"

#include <algorithm>

#include "runtime/core/shape.h"

namespace ingot::vm {
namespace {

using runtime::CopyDirection;

/// The compiler takes this bound on a size for granted.
constexpr int64_t kLargestSize = int64_t{1} << 48;

[[noreturn]] void blame(const CallSite& site, const Error& error) {
  if (site.nodes.empty()) throw Error("{}: {}", site.name, error.what());
  throw Error(R"(node "{}" ({}): {})", site.nodes[0].name, site.nodes[0].op_type, error.what());
}

void point_at(Tensor& tensor, DType dtype, std::span<const int64_t> shape, void* data) {
  if (tensor.data() != data || tensor.dtype() != dtype || !std::ranges::equal(tensor.shape(), shape))
    tensor = Tensor(dtype, {shape.begin(), shape.end()}, data, nullptr);
}

}  // namespace

HostCalls::HostCalls(const Program& program, runtime::Device& device, runtime::Device& host, Reserver reserve)
    : program_(program),
      device_(device),
      host_(host),
      reserve_(std::move(reserve)),
      functions_(program.host_functions.size()),
      operands_by_site_(functions_.empty() ? 0 : program.call_sites.size()) {
  for (const CallSite& site : program.call_sites) {
    if (!site.calls_host() || functions_[site.kernel]) continue;
    const HostFunctionUse& use = program.host_functions[site.kernel];
    try {
      functions_[site.kernel] = runtime::bind_host_function(use.name, use.attributes);
    } catch (const Error& error) {
      blame(site, error);
    }
  }
}

void HostCalls::begin(const op::CallHost& call) {
  call_ = &call;
  operands_ = &operands_by_site_[call.call_site];
  operands_->inputs.resize(call.inputs.size());
  operands_->outputs.resize(call.outputs.size());
  copies_.resize(std::max(copies_.size(), call.inputs.size() + call.outputs.size()));
  addresses_.clear();
  extents_.clear();
}

void* HostCalls::on_host(size_t position, size_t bytes) {
  return device_.location().is_host() ? addresses_[position] : copies_[position].reserve(host_, bytes);
}

void HostCalls::add_input(std::span<const int64_t> shape, std::byte* data, size_t bytes) {
  const size_t position = addresses_.size();
  addresses_.push_back(data);
  extents_.insert(extents_.end(), shape.begin(), shape.end());
  void* const elements = on_host(position, bytes);
  if (elements != data) device_.copy(elements, data, bytes, CopyDirection::ToHost);
  point_at(operands_->inputs[position], call_->inputs[position].dtype, shape, elements);
}

const Tensor& HostCalls::make_output(size_t index, DType dtype, std::span<const int64_t> shape) {
  const size_t position = call_->inputs.size() + index;
  if (index >= output_count() || addresses_[position] != nullptr)
    throw Error("its host function gave an output {} that was not wanted", index);
  const op::HostOutput& output = call_->outputs[index];
  if (dtype != output.dtype || shape.size() != output.shape.size()) {
    throw Error("its host function gave {} as output {}, but its shape rule gave {} of rank {}",
                runtime::type_name(dtype, shape), index, name_of(output.dtype), output.shape.size());
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent > kLargestSize; }))
    throw Error("output {} has a size of more than 2^48", index);
  const size_t bytes = runtime::byte_size(dtype, shape);
  addresses_[position] = reserve_(output.slot, bytes);
  point_at(operands_->outputs[index], dtype, shape, on_host(position, bytes));
  return operands_->outputs[index];
}

std::span<const Tensor> HostCalls::run() {
  const CallSite& site = program_.call_sites[call_->call_site];
  addresses_.resize(call_->inputs.size() + output_count());
  try {
    functions_[site.kernel](*this);
    if (std::ranges::count(std::span(addresses_).last(output_count()), nullptr) > 0)
      throw Error("its host function left an output out");
  } catch (const Error& error) {
    blame(site, error);
  }
  size_t position = call_->inputs.size();
  for (const Tensor& output : operands_->outputs) {
    extents_.insert(extents_.end(), output.shape().begin(), output.shape().end());
    void* const address = addresses_[position++];
    if (address != output.data())
      device_.copy(address, output.data(), output.bytes(), CopyDirection::ToDevice);
  }
  return operands_->outputs;
}

void HostCalls::release_memory() {
  copies_.clear();
  strings_ = {};
}

}  // namespace ingot::vm
