#include "tir/interpreter/memory.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/core/shape.h"

namespace ingot::tir::interpreter {

Scalar to_scalar(DType dtype, Value value) {
  if (runtime::is_float(dtype)) return {dtype, 0, std::bit_cast<double>(value.bits)};
  return {dtype, value.bits};
}

Value to_value(const Scalar& scalar) {
  return {runtime::is_float(scalar.dtype) ? std::bit_cast<int64_t>(scalar.number) : scalar.integer};
}

int64_t Storage::lay_out() {
  const auto count = static_cast<int64_t>(runtime::byte_size(DType::U8, shape));
  if (strides.empty() || count == 0) {
    strides.assign(shape.size(), 1);
    for (size_t i = shape.size(); count > 0 && i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
    return count;
  }
  int64_t span = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    int64_t reach = 0;
    if (strides[i] < 0 || __builtin_mul_overflow(shape[i] - 1, strides[i], &reach) ||
        __builtin_add_overflow(span, reach, &span)) {
      throw Error("\"{}\" cannot have a stride of {}", plan->buffer->name, strides[i]);
    }
  }
  return span;
}

void Storage::hold(const Tensor& elements) {
  elements_ = elements;
  data_ = static_cast<std::byte*>(elements.data());
  element_bytes_ = runtime::size_of(elements.dtype());
  capacity_ = elements.size();
}

void Storage::adopt(const Tensor& argument) {
  const Buffer& buffer = plan->buffer;
  if (argument.dtype() != buffer->dtype || argument.size() != lay_out()) {
    throw Error("the parameter \"{}\" is {}, but its argument is {}", buffer->name,
                runtime::type_name(buffer->dtype, shape), argument.type_name());
  }
  hold(argument);
  is_parameter_ = is_all_written_ = true;
}

void Storage::allocate(uint64_t now) {
  if (const int64_t span = lay_out(); span > capacity_) {
    hold(Tensor::empty(plan->buffer->dtype, {span}));
    // A C function that reads too early should get a result that is plainly wrong, and the same in every run.
    std::fill_n(data_, elements_.bytes(), std::byte{0x7b});
    stamps_.assign(span, 0);
    histories_.clear();
  }
  ++generation_;
  allocated_at_ = now;
  is_all_written_ = false;
}

Value Storage::read(int64_t offset) const {
  if (!is_all_written_ && stamps_[offset] != generation_) return {offset, static_cast<uint32_t>(index_ + 1)};
  const std::byte* element = data_ + offset * element_bytes_;
  if (elements_.dtype() != DType::F32) return to_value(load_scalar(elements_.dtype(), element));
  float single = 0;
  std::memcpy(&single, element, sizeof single);
  return {std::bit_cast<int64_t>(double{single})};
}

void Storage::write(int64_t offset, Value value) {
  if (!is_all_written_) stamps_[offset] = value.poison == 0 ? generation_ : 0;
  if (value.poison != 0) return;
  std::byte* element = data_ + offset * element_bytes_;
  if (elements_.dtype() != DType::F32) return store_scalar(to_scalar(elements_.dtype(), value), element);
  const auto single = static_cast<float>(std::bit_cast<double>(value.bits));
  std::memcpy(element, &single, sizeof single);
}

void* Storage::expose(int64_t offset) {
  is_all_written_ = true;
  return data_ + offset * element_bytes_;
}

Storage::History& Storage::history(int64_t offset) {
  if (histories_.empty()) histories_.resize(capacity_);
  return histories_[offset];
}

std::string Storage::element_name(int64_t offset) const {
  std::string indices;
  for (const int64_t stride : strides) {
    const int64_t index = stride == 0 ? 0 : offset / stride;
    indices += (indices.empty() ? "" : ", ") + std::to_string(index);
    offset -= index * stride;
  }
  return fmt::format("{}[{}]", plan->buffer->name, indices);
}

void RaceDetector::fork(std::string strands) { groups_.push_back({std::move(strands)}); }

size_t RaceDetector::Group::number_at(uint64_t time) const {
  return numbers[std::ranges::upper_bound(starts, time) - starts.begin() - 1];
}

const RaceDetector::Group* RaceDetector::concurrent_group(const Storage& storage, uint64_t time,
                                                          size_t depth) const {
  if (time < storage.allocated_at()) return nullptr;
  for (; depth < groups_.size(); ++depth) {
    const Group& group = groups_[depth];
    if (group.starts.empty() || time < group.starts.front() || time >= group.starts.back()) continue;
    // Where every strand has had one turn, an earlier turn is another's.
    if (group.numbers.back() + 1 == group.numbers.size() || group.number_at(time) != group.numbers.back())
      return &group;
  }
  return nullptr;
}

void RaceDetector::report(const Group& group, uint64_t time, const std::string& element,
                          std::string_view earlier, std::string_view later) {
  throw Error("a race on {} between {}: number {} {} it and number {} {} it", element, group.strands,
              group.number_at(time), earlier, group.numbers.back(), later);
}

void RaceDetector::on_read(Storage& storage, int64_t offset) const {
  Storage::History& history = storage.history(offset);
  if (const Group* group = concurrent_group(storage, history.written, 0)) {
    report(*group, history.written, storage.element_name(offset), "writes", "reads");
  }
  // Two reads by different strands are enough to remember: a write that races with any races with one of
  // them.
  const bool is_another = concurrent_group(storage, history.read, storage.plan->private_depth) != nullptr;
  (is_another ? history.other_read : history.read) = now_;
}

void RaceDetector::on_write(Storage& storage, int64_t offset) const {
  Storage::History& history = storage.history(offset);
  for (const auto& [time, verb] : {std::pair(history.written, "writes"), std::pair(history.read, "reads"),
                                   std::pair(history.other_read, "reads")}) {
    if (const Group* group = concurrent_group(storage, time, storage.plan->private_depth)) {
      report(*group, time, storage.element_name(offset), verb, "writes");
    }
  }
  history.written = now_;
}

}  // namespace ingot::tir::interpreter
