#include "vm/machine/interpreter.h"

#include <algorithm>
#include <array>

#include "runtime/core/interruption.h"
#include "runtime/core/kernel.h"
#include "runtime/core/shape.h"
#include "vm/key_value_cache.h"

namespace ingot::vm {
namespace {

using runtime::CopyDirection;

std::string fill_holes(std::string message, std::span<const int64_t> values) {
  for (const int64_t value : values) {
    const size_t hole = message.find("{}");
    if (hole == std::string::npos) break;
    message.replace(hole, 2, std::to_string(value));
  }
  return message;
}

}  // namespace

Interpreter::Interpreter(Executable executable, std::unique_ptr<runtime::Device> device,
                         VirtualMachineOptions options)
    : executable_(std::move(executable)),
      program_(executable_.program()),
      device_(std::move(device)),
      empty_block_(device_->allocate(runtime::kEmptyBufferBytes)),
      random_keys_(options.random_keys ? std::move(options.random_keys) : std::make_shared<RandomKeys>()) {
  constexpr std::array<std::byte, runtime::kEmptyBufferBytes> kZeros{};
  device_->copy(empty_block_.get(), kZeros.data(), kZeros.size(), CopyDirection::ToDevice);
  for (const Kernel& kernel : program_.kernels) {
    kernels_.push_back(executable_.module(*device_).find_kernel(kernel.symbol));
  }
  for (const Tensor& constant : executable_.constants(device_->location()))
    constants_.push_back(make_buffer(constant.data(), constant.bytes(), false));
  for (const Function& function : program_.functions) {
    const Signature& signature = function.signature;
    std::vector<bool> stay;
    std::vector<OutputPool> pools;
    for (const Parameter& output : signature.outputs) {
      // New tokens go on to a cache, which lies on the device.
      const bool is_for_cache = function.name == kCachedFunction &&
                                std::ranges::count(signature.inputs, output.name, &Parameter::name) != 0;
      stay.push_back(options.outputs_on_device || is_for_cache);
      const bool is_fetched = !device_->location().is_host() && !stay.back();
      pools.emplace_back(is_fetched ? OutputPool::Holder::Machine : OutputPool::Holder::Caller);
    }
    results_by_function_.push_back({std::move(pools), std::vector<Tensor>(signature.outputs.size()),
                                    Transfers(signature, *device_, *host_, std::move(stay))});
    slots_.resize(std::max<size_t>(slots_.size(), function.slots));
  }
  if (device_->location().is_host() && runtime::GuardPages::are_wanted())
    guard_pages_ = std::make_unique<runtime::GuardPages>(*device_);
}

std::span<const Tensor> Interpreter::run(const Function& function, std::span<const Tensor> inputs,
                                         std::span<const Tensor> destinations, const PlaceOutput* place) {
  place_ = place;
  results_ = &results_by_function_[&function - program_.functions.data()];
  for (size_t index = 0; index < results_->pools.size(); ++index) {
    const Tensor* destination = destinations.empty() ? nullptr : &destinations[index];
    results_->pools[index].set_destination(results_->transfers.direct(index, destination));
  }
  // The last run's results are about to be replaced, so inputs that are those very tensors need copying.
  std::vector<Tensor> fed_back;
  if (std::ranges::any_of(results_->tensors,
                          [&](const Tensor& result) { return &result == inputs.data(); })) {
    fed_back.assign(inputs.begin(), inputs.end());
    inputs = fed_back;
  }

  try {
    interpret(function, inputs);
    results_->transfers.take_out(results_->tensors);
  } catch (...) {
    // What a failed run has grown may be the very memory that the next one needs.
    release_memory();
    drop_results();
    throw;
  }
  if (memory_history_.note_run(needed_bytes() + host_calls_.strings().used_bytes())) release_memory();
  return results_->tensors;
}

void Interpreter::drop_results() { std::ranges::for_each(results_->tensors, drop_elements); }

void Interpreter::interpret(const Function& function, std::span<const Tensor> inputs) {
  try {
    enter(function, inputs);
    while (next_ < function.code.size()) {
      std::visit([this](const auto& instruction) { execute(instruction); }, function.code[next_++]);
    }
    device_->synchronize();  // Work that has only been queued can still fail to start.
  } catch (...) {
    leave();  // If a kernel has failed, that came first, and is thrown instead.
    throw;
  }
  leave();
}

void Interpreter::enter(const Function& function, std::span<const Tensor> inputs) {
  function_ = &function;
  next_ = 0;
  integers_.assign(function.integer_registers, 0);
  buffers_.assign(function.buffer_registers, make_buffer(nullptr, 0, false));
  slot_needs_.assign(function.slots, 0);
  scratch_need_ = 0;
  host_calls_.strings().clear();
  timings_.clear();
  if (is_timing_) device_->take_times();  // Any that a failed run had no memory to collect.
  drop_results();
  check_for_stop();
  inputs_ = results_->transfers.bring_in(inputs);
}

void Interpreter::leave() {
  device_->synchronize();
  device_seconds_ = device_->take_busy_seconds();
  const std::optional<runtime::KernelFailure> failure = device_->take_failure();
  collect_timings();
  if (failure) fail(*failure);
}

void Interpreter::check_for_stop() const {
  if (is_cancelled_) throw Cancelled();
  runtime::check_interruption();
}

size_t Interpreter::needed_bytes() const {
  size_t bytes = scratch_need_ * device_->threads();
  for (const size_t need : slot_needs_) bytes += need;
  for (const Tensor& result : results_->tensors) bytes += result.bytes();
  if (device_->location().is_host()) return bytes;
  for (const Tensor& copy : inputs_) bytes += copy.bytes();
  return bytes;
}

void Interpreter::release_memory() {
  device_->release_scratch();
  host_calls_.release_memory();
  for (runtime::Storage& slot : slots_) slot = {};
  for (Results& results : results_by_function_) {
    for (OutputPool& pool : results.pools) pool.release_memory();
    results.transfers.release_memory();
  }
}

void Interpreter::check_kernels() {
  if (const std::optional<runtime::KernelFailure> failure = device_->take_failure()) fail(*failure);
}

void Interpreter::collect_timings() {
  if (!is_timing_) return;
  const std::vector<double> times = device_->take_times();
  timings_.resize(times.size() / 2);
  for (size_t index = 0; index < timings_.size(); ++index) {
    timings_[index].start_seconds = times[2 * index];
    timings_[index].seconds = times[2 * index + 1] - times[2 * index];
  }
}

size_t Interpreter::working_bytes() const {
  size_t bytes = 0;
  for (const runtime::Storage& slot : slots_) bytes += slot.capacity();
  return bytes;
}

// Integers

void Interpreter::execute(const op::LoadInteger& load) { at(load.result) = load.value; }

void Interpreter::execute(const op::Compute& compute) {
  at(compute.result) = apply(compute.operation, at(compute.left), at(compute.right));
}

void Interpreter::execute(const op::Select& select) {
  at(select.result) = at(at(select.condition) != 0 ? select.if_nonzero : select.if_zero);
}

void Interpreter::execute(const op::MoveInteger& move) { at(move.result) = at(move.source); }

void Interpreter::execute(const op::InputDim& dim) { at(dim.result) = inputs_[dim.input].shape()[dim.axis]; }

void Interpreter::execute(const op::Require& require) {
  if (at(require.condition) == 0)
    throw Error(fill_holes(program_.messages[require.message], gather(require.values)));
}

int64_t Interpreter::apply(IntegerOp operation, int64_t left, int64_t right) const {
  // C++ rounds a quotient toward zero, which is one too high when this holds.
  const auto was_rounded_up = [&] { return left % right != 0 && (left < 0) != (right < 0); };
  int64_t result = 0;
  bool overflows = false;
  switch (operation) {
    case IntegerOp::Add: overflows = __builtin_add_overflow(left, right, &result); break;
    case IntegerOp::Sub: overflows = __builtin_sub_overflow(left, right, &result); break;
    case IntegerOp::Mul: overflows = __builtin_mul_overflow(left, right, &result); break;
    case IntegerOp::FloorDiv:
      if (right != 0 && right != -1) return left / right - (was_rounded_up() ? 1 : 0);
      overflows = __builtin_mul_overflow(left, right, &result);  // By 0 and by -1, dividing is multiplying.
      break;
    case IntegerOp::FloorMod:
      return right == 0 || right == -1 ? 0 : left % right + (was_rounded_up() ? right : 0);
    case IntegerOp::Min: return std::min(left, right);
    case IntegerOp::Max: return std::max(left, right);
    case IntegerOp::Eq: return left == right ? 1 : 0;
    case IntegerOp::Lt: return left < right ? 1 : 0;
    case IntegerOp::And: return left & right;
    case IntegerOp::Or: return left | right;
    case IntegerOp::Xor: return left ^ right;
  }
  if (overflows)
    fail(fmt::format("a size is too large: {}({}, {}) overflows 64 bits", name_of(operation), left, right));
  return result;
}

// Memory

void Interpreter::execute(const op::Input& read) {
  at(read.result) = make_buffer(inputs_[read.input].data(), inputs_[read.input].bytes(), false);
}

void Interpreter::execute(const op::Constant& read) { at(read.result) = constants_[read.constant]; }

std::byte* Interpreter::reserve(uint32_t slot, size_t bytes) {
  slot_needs_[slot] = std::max(slot_needs_[slot], bytes);
  return slots_[slot].reserve(*device_, bytes);
}

void Interpreter::execute(const op::Reserve& request) {
  const int64_t bytes = size_in(request.bytes);
  at(request.result) = make_buffer(reserve(request.slot, bytes), bytes, true);
}

void Interpreter::execute(const op::View& view) {
  at(view.result) = slice(at(view.source), at(view.offset), at(view.bytes));
}

void Interpreter::execute(const op::MoveBuffer& move) { at(move.result) = at(move.source); }

void Interpreter::execute(const op::Output& output) {
  Tensor& tensor = results_->tensors[output.output];
  const Parameter& parameter = function_->signature.outputs[output.output];
  const std::span<const int64_t> shape = gather(output.shape);
  const bool is_asked = place_ != nullptr && parameter.dtype != DType::String;
  if (void* address = is_asked ? (*place_)(output.output, shape) : nullptr) {
    tensor = Tensor(parameter.dtype, {shape.begin(), shape.end()}, address, nullptr);
  } else {
    tensor = results_->pools[output.output].make(*device_, parameter, shape);
  }
  at(output.result) = make_buffer(tensor.data(), tensor.bytes(), true);
}

void Interpreter::execute(const op::Copy& copy) {
  const int64_t bytes = at(copy.bytes);
  device_->copy(slice(at(copy.destination), 0, bytes).data, slice(at(copy.source), 0, bytes).data, bytes,
                CopyDirection::WithinDevice);
}

void Interpreter::execute(const op::ReadInteger& read) {
  const Buffer element = element_of(read.buffer, read.element, read.dtype);
  int64_t bits = 0;
  device_->copy(&bits, element.data, element.bytes, CopyDirection::ToHost);
  check_kernels();  // What a failed kernel left must not steer the run.
  at(read.result) = load_integer(read.dtype, &bits);
}

void Interpreter::execute(const op::WriteInteger& write) {
  const Buffer element = element_of(write.buffer, write.element, write.dtype);
  int64_t bits = 0;
  store_integer(write.dtype, &bits, at(write.value));
  device_->copy(element.data, &bits, element.bytes, CopyDirection::ToDevice);
}

// Kernels and control

void Interpreter::execute(const op::Launch& launch) {
  check_for_stop();
  const int64_t tasks = size_in(launch.tasks);
  if (tasks == 0) return;
  const CallSite& site = program_.call_sites[launch.call_site];
  gathered_addresses_.clear();
  for (const BufferRegister source : launch.buffers) gathered_addresses_.push_back(at(source).data);
  thread_spans_.assign(observer_ ? device_->threads() : 0, {});
  const runtime::KernelCall call{kernels_[site.kernel],
                                 tasks,
                                 static_cast<size_t>(size_in(launch.scratch_bytes)),
                                 gathered_addresses_,
                                 gather(launch.scalars),
                                 thread_spans_,
                                 launch.call_site};
  scratch_need_ = std::max(scratch_need_, call.scratch_bytes);

  if (is_timing_) {
    timings_.push_back({launch.call_site});
    device_->record_time();
  }
  const int32_t failure = guard_pages_ ? launch_guarded(launch, call) : device_->launch(call);
  if (is_timing_) device_->record_time();
  if (observer_) observer_->on_launch(launch.call_site, call);

  if (failure != 0) fail(runtime::KernelFailure{launch.call_site, failure});
}

int32_t Interpreter::launch_guarded(const op::Launch& launch, const runtime::KernelCall& call) {
  gathered_buffers_.clear();
  for (const BufferRegister source : launch.buffers) gathered_buffers_.push_back(at(source));
  return guard_pages_->launch(call, gathered_buffers_, program_.call_sites[launch.call_site].name);
}

void Interpreter::execute(const op::CallHost& call) {
  check_for_stop();
  check_kernels();  // What a failed kernel left need not even be addresses.
  if (is_timing_) {
    timings_.push_back({call.call_site});
    device_->record_time();
  }
  host_calls_.begin(call);
  for (const op::HostInput& input : call.inputs) {
    const std::span<const int64_t> shape = gather(input.shape);
    const Buffer buffer =
        slice(at(input.buffer), 0, static_cast<int64_t>(runtime::byte_size(input.dtype, shape)));
    host_calls_.add_input(shape, buffer.data, buffer.bytes);
  }
  const std::span<const Tensor> results = host_calls_.run();
  const std::span<void* const> addresses = host_calls_.addresses().last(results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    const op::HostOutput& output = call.outputs[index];
    at(output.buffer) = make_buffer(addresses[index], results[index].bytes(), true);
    for (size_t axis = 0; axis < output.shape.size(); ++axis)
      at(output.shape[axis]) = results[index].shape()[axis];
  }
  if (is_timing_) device_->record_time();
  if (observer_)
    observer_->on_launch(call.call_site, {nullptr, 1, 0, host_calls_.addresses(), host_calls_.extents()});
}

void Interpreter::execute(const op::Draw& draw) {
  const CodePosition here{static_cast<uint32_t>(function_ - program_.functions.data()),
                          static_cast<uint32_t>(next_ - 1)};
  const bool is_seeded = std::ranges::count(program_.unseeded_draws, here) == 0;
  at(draw.result) = is_seeded ? random_keys_->next_seeded() : random_keys_->next_unseeded();
}

void Interpreter::execute(const op::Observe& observe) {
  if (!observer_) return;
  const Tensor copy = Tensor::empty(observe.dtype, {size_in(observe.elements)});
  const Buffer source = slice(at(observe.buffer), 0, static_cast<int64_t>(copy.bytes()));
  device_->copy(copy.data(), source.data, copy.bytes(), CopyDirection::ToHost);
  if (observe.dtype == DType::String) check_kernels();
  observer_->on_value(observe.probe, observe.dtype == DType::String ? copy.clone() : copy,
                      gather(observe.sizes));
}

void Interpreter::execute(const op::Jump& jump) {
  check_for_stop();  // A loop need not launch anything.
  next_ = jump.target;
}

void Interpreter::execute(const op::JumpIf& jump) {
  check_for_stop();
  if (at(jump.condition) != 0) next_ = jump.target;
}

void Interpreter::execute(const op::Return&) {
  for (size_t index = 0; index < results_->tensors.size(); ++index) {
    if (is_dropped(results_->tensors[index])) {
      fail(fmt::format("output \"{}\" was never made", function_->signature.outputs[index].name));
    }
  }
  next_ = function_->code.size();
}

// Operands

std::span<const int64_t> Interpreter::gather(const std::vector<IntegerRegister>& sources) {
  gathered_integers_.clear();
  for (const IntegerRegister source : sources) gathered_integers_.push_back(at(source));
  return gathered_integers_;
}

int64_t Interpreter::size_in(IntegerRegister source) {
  if (at(source) < 0) fail(fmt::format("a size is negative: {}", at(source)));
  return at(source);
}

Interpreter::Buffer Interpreter::make_buffer(void* data, size_t bytes, bool is_writable) const {
  if (bytes == 0) return {empty_block_.get(), 0, false};
  return {static_cast<std::byte*>(data), static_cast<int64_t>(bytes), is_writable};
}

Interpreter::Buffer Interpreter::slice(Buffer whole, int64_t offset, int64_t bytes) const {
  if (offset < 0 || bytes < 0 || bytes > whole.bytes - offset) {
    fail(fmt::format("{} bytes at offset {} do not lie within a buffer of {} bytes", bytes, offset,
                     whole.bytes));
  }
  return make_buffer(whole.data + offset, bytes, whole.is_writable);
}

Interpreter::Buffer Interpreter::element_of(BufferRegister buffer, IntegerRegister element, DType dtype) {
  const auto bytes = static_cast<int64_t>(size_of(dtype));
  return slice(at(buffer), apply(IntegerOp::Mul, at(element), bytes), bytes);
}

void Interpreter::fail(const std::string& cause) const {
  const size_t position = next_ - 1;
  throw Error("{} (function \"{}\", instruction {}: {})", cause, function_->name, position,
              name_of(function_->code[position]));
}

void Interpreter::fail(const runtime::KernelFailure& failure) const {
  const CallSite& site = program_.call_sites.at(failure.site);
  INGOT_ASSERT(failure.code > 0 && failure.code <= std::ssize(site.failures),
               "kernel \"{}\" returned the unknown failure {}", site.name, failure.code);
  throw Error(site.failures[failure.code - 1]);
}

}  // namespace ingot::vm
