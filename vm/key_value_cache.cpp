#include "vm/key_value_cache.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/core/device.h"
#include "runtime/core/shape.h"

namespace ingot::vm {
namespace {

constexpr size_t kRank = 4;
constexpr size_t kTokenAxis = 2;

int64_t tokens_in(const Tensor& tensor) { return tensor.shape()[kTokenAxis]; }

std::vector<int64_t> with_tokens(std::vector<int64_t> shape, int64_t tokens) {
  shape[kTokenAxis] = tokens;
  return shape;
}

size_t token_bytes(const Tensor& tensor) { return tensor.shape().back() * size_of(tensor.dtype()); }

std::byte* token_address(const Tensor& tensor, int64_t head, int64_t token) {
  return static_cast<std::byte*>(tensor.data()) + (head * tokens_in(tensor) + token) * token_bytes(tensor);
}

/// Copies the first tokens of some heads to `start` in the same heads of `destination`.
void copy_heads(runtime::Device& device, const Tensor& destination, int64_t start, const Tensor& source,
                int64_t count, int64_t first_head, int64_t heads) {
  const size_t token = token_bytes(source);
  if (count * token * heads == 0) return;
  device.copy_rows({token_address(destination, first_head, start), tokens_in(destination) * token,
                    token_address(source, first_head, 0), tokens_in(source) * token, count * token,
                    static_cast<size_t>(heads)});
}

/// The same for all heads. With `positions`, each sequence's tokens go to its own, and zeros follow them as
/// far as they would otherwise reach.
void copy_tokens(runtime::Device& device, const Tensor& destination, int64_t start, const Tensor& source,
                 int64_t count, std::span<const int64_t> positions = {}) {
  const int64_t heads = source.shape()[1];
  const int64_t widest_gap = positions.empty() || count == 0 ? 0 : start - std::ranges::min(positions);
  if (widest_gap == 0)
    return copy_heads(device, destination, start, source, count, 0, source.shape()[0] * heads);
  const Tensor zeros =
      Tensor::zeros(source.dtype(), with_tokens(source.shape(), widest_gap)).to(device.location());
  for (int64_t sequence = 0; sequence < std::ssize(positions); ++sequence) {
    const int64_t position = positions[sequence];
    copy_heads(device, destination, position, source, count, sequence * heads, heads);
    copy_heads(device, destination, position + count, zeros, start - position, sequence * heads, heads);
  }
  device.synchronize();
}

/// The first `length` tokens, with room for more.
Tensor resized(runtime::Device& device, const Tensor& buffer, int64_t capacity, int64_t length) {
  std::vector<int64_t> shape = with_tokens(buffer.shape(), capacity);
  const std::shared_ptr<std::byte> block = device.allocate(runtime::byte_size(buffer.dtype(), shape));
  Tensor result(buffer.dtype(), std::move(shape), block.get(), block, device.location());
  copy_tokens(device, result, 0, buffer, length);
  device.synchronize();
  return result;
}

/// The size that some inputs give to a dimension.
std::optional<int64_t> size_among(const Dimension& dimension, const Signature& signature,
                                  const std::vector<Tensor>& inputs) {
  if (const auto* size = std::get_if<int64_t>(&dimension)) return *size;
  for (size_t input = 0; input < inputs.size() && !std::get<std::string>(dimension).empty(); ++input) {
    const std::vector<Dimension>& shape = signature.inputs[input].shape;
    if (const auto axis = std::ranges::find(shape, dimension); axis != shape.end())
      return inputs[input].shape()[axis - shape.begin()];
  }
  return std::nullopt;
}

}  // namespace

KeyValueCache::KeyValueCache(Executable executable, int64_t capacity)
    : executable_(std::move(executable)), least_capacity_(capacity), device_(runtime::make_cpu_device(1)) {
  if (capacity < 0) throw Error("a cache's capacity cannot be {}", capacity);
  const std::vector<Function>& functions = executable_.program().functions;
  if (std::ranges::count(functions, kCachedFunction, &Function::name) == 0) {
    throw Error(
        "the model has no cache that can grow in place: it must have an output that is an input, "
        "[batch, heads, tokens, size], with more tokens");
  }
  const Signature& cached = executable_.signature(kCachedFunction);
  const std::vector<Parameter>& inputs = executable_.signature().inputs;
  const std::vector<Parameter>& outputs = executable_.signature().outputs;
  if (cached.inputs.size() != inputs.size() + 1 || cached.outputs.size() - outputs.size() > 1)
    throw Error("the function \"{}\" is not the compiler's own", kCachedFunction);
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (cached.outputs[output].name == outputs[output].name) {
      signature_.outputs.push_back(outputs[output]);
    } else {
      const size_t input = find_input(executable_.signature(), cached.outputs[output].name);
      entries_.push_back({input, output, cached.inputs[input].shape != inputs[input].shape});
      if (parameter_of(entries_.back()).shape.size() != kRank)
        throw Error("a cache must have rank {}", kRank);
      if (outputs[output].dtype == DType::String) throw Error("a cache cannot hold strings");
    }
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (std::ranges::count(entries_, input, &Entry::input) == 0) signature_.inputs.push_back(inputs[input]);
  }
}

Outputs KeyValueCache::run(VirtualMachine& machine, const Inputs& inputs) {
  if (&machine.executable().program() != &executable_.program())
    throw Error("the cache and the machine were made from different executables");
  move_to(machine.location());
  std::vector<Tensor> buffers = length_ > 0 ? buffers_ : empty_buffers(inputs);
  const std::span<const Tensor> results = machine.run_positional(arguments(inputs, buffers), kCachedFunction);

  std::vector<Outputs::Entry> outputs;
  std::vector<Tensor> tokens;
  const size_t model_outputs = executable_.signature().outputs.size();
  for (size_t output = 0; output < model_outputs; ++output) {
    if (tokens.size() < entries_.size() && entries_[tokens.size()].output == output) {
      tokens.push_back(results[output]);
    } else {
      outputs.emplace_back(signature_.outputs[outputs.size()].name, results[output]);
    }
  }
  const Tensor positions =
      results.size() > model_outputs ? results.back().to(Location::host()) : Tensor::empty(DType::I64, {0});
  append(std::move(buffers), tokens, length_, positions.values<int64_t>());
  return Outputs(std::move(outputs));
}

void KeyValueCache::truncate(int64_t length) {
  if (length < 0 || length > length_)
    throw Error("a cache of {} tokens cannot be cut to {}", length_, length);
  length_ = length;
}

Inputs KeyValueCache::tensors() const {
  Inputs tensors;
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const int64_t length = entries_[index].grows ? length_ : tokens_in(buffers_[index]);
    tensors[parameter_of(entries_[index]).name] =
        resized(*device_, buffers_[index], length, length).to(Location::host());
  }
  return tensors;
}

void KeyValueCache::assign(const Inputs& tensors) {
  Signature past;
  for (const Entry& entry : entries_) past.inputs.push_back(parameter_of(entry));
  std::vector<Tensor> tokens = order_inputs(past, tensors);
  check_inputs(past, tokens);
  std::vector<Tensor> buffers;
  for (Tensor& tensor : tokens) {
    tensor = tensor.to(device_->location());
    buffers.push_back(resized(*device_, tensor, 0, 0));
  }
  append(std::move(buffers), tokens, 0);
}

void KeyValueCache::move_to(Location location) {
  if (location == device_->location()) return;
  KeyValueCache moved(executable_, least_capacity_);
  if (!location.is_host()) moved.device_ = runtime::make_cuda_device(location.index, false);
  if (!buffers_.empty()) moved.assign(tensors());
  device_ = std::move(moved.device_);
  buffers_ = std::move(moved.buffers_);
}

const Parameter& KeyValueCache::parameter_of(const Entry& entry) const {
  return executable_.signature().inputs[entry.input];
}

/// The buffers that there are, if they fit the inputs. What the inputs leave open stays as it was.
std::vector<Tensor> KeyValueCache::empty_buffers(const Inputs& inputs) const {
  const std::vector<Tensor> given = order_inputs(signature_, inputs);
  check_inputs(signature_, given);
  std::vector<Tensor> buffers;
  bool fits = !buffers_.empty();
  for (size_t index = 0; index < entries_.size(); ++index) {
    const Parameter& parameter = parameter_of(entries_[index]);
    std::vector<int64_t> shape(kRank, 0);
    for (const size_t axis : {0, 1, 3}) {
      const std::optional<int64_t> size = size_among(parameter.shape[axis], signature_, given);
      if (!size && buffers_.empty()) {
        throw Error(
            "no other input tells the size of axis {} of \"{}\" ({}): assign tensors to the cache first, "
            "with no tokens",
            axis, parameter.name, type_name(parameter));
      }
      shape[axis] = size ? *size : buffers_[index].shape()[axis];
    }
    fits = fits && shape == with_tokens(buffers_[index].shape(), 0);
    if (!entries_[index].grows) {
      shape[kTokenAxis] = size_among(parameter.shape[kTokenAxis], signature_, given).value_or(0);
      fits = fits && shape == buffers_[index].shape();
    }
    buffers.push_back(Tensor::zeros(parameter.dtype, std::move(shape)).to(device_->location()));
  }
  return fits ? buffers_ : buffers;
}

std::vector<Tensor> KeyValueCache::arguments(const Inputs& inputs, const std::vector<Tensor>& buffers) const {
  const std::vector<Parameter>& parameters = executable_.signature(kCachedFunction).inputs;
  std::vector<Tensor> given = order_inputs(signature_, inputs);
  std::vector<Tensor> all;
  all.reserve(parameters.size());
  for (size_t input = 0, next = 0; input + 1 < parameters.size(); ++input) {
    const auto entry = std::ranges::find(entries_, input, &Entry::input);
    if (entry == entries_.end()) {
      all.push_back(std::move(given[next++]));
    } else {
      all.push_back(buffers[entry - entries_.begin()]);
    }
  }
  // The last input has no elements, and gives the length by its shape.
  std::vector<int64_t> shape{0};
  shape.resize(parameters.back().shape.size(), length_);
  all.emplace_back(parameters.back().dtype, std::move(shape), nullptr, nullptr);
  return all;
}

/// Nothing changes until all that can fail is done.
void KeyValueCache::append(std::vector<Tensor> buffers, const std::vector<Tensor>& tokens, int64_t start,
                           std::span<const int64_t> positions) {
  const auto growing = std::ranges::find(entries_, true, &Entry::grows);
  const int64_t count = growing == entries_.end() ? 0 : tokens_in(tokens[growing - entries_.begin()]);
  for (const int64_t position : positions) {
    if (position < 0 || position > start)
      throw Error("a sequence has {} tokens before the new ones, but the cache has {}", position, start);
  }
  for (size_t index = 0; index < buffers.size(); ++index) {
    Tensor& buffer = buffers[index];
    const Tensor& given = tokens[index];
    if (given.shape().size() != kRank) throw Error("a cache must have rank {}", kRank);
    if (!entries_[index].grows) {
      if (given.size() > 0) buffer = resized(*device_, given, tokens_in(given), tokens_in(given));
      continue;
    }
    if (given.dtype() != buffer.dtype() || given.shape() != with_tokens(buffer.shape(), count) ||
        (!positions.empty() && std::ssize(positions) != given.shape()[0])) {
      throw Error("\"{}\" gains {}, but the caches must all gain {} tokens",
                  parameter_of(entries_[index]).name, given.type_name(), count);
    }
    if (tokens_in(buffer) < start + count)
      buffer =
          resized(*device_, buffer, std::max({least_capacity_, 2 * tokens_in(buffer), start + count}), start);
  }
  for (size_t index = 0; index < buffers.size(); ++index) {
    if (entries_[index].grows) copy_tokens(*device_, buffers[index], start, tokens[index], count, positions);
  }
  device_->synchronize();
  buffers_ = std::move(buffers);
  length_ = start + count;
}

}  // namespace ingot::vm
