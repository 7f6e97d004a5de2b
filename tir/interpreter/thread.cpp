#include "tir/interpreter/thread.h"

#include <bit>

#include "runtime/core/shape.h"
#include "tir/text/printer.h"

namespace ingot::tir::interpreter {
namespace {

Value combine(Op op, DType result, DType operand, Value a, Value b) {
  if (a.poison != 0 || b.poison != 0) {
    // A mask that is off hides whatever it is joined with.
    const Value other = a.poison != 0 ? b : a;
    const bool decides = result == DType::Bool && other.bits == (op == Op::Or ? 1 : 0);
    if ((op == Op::And || op == Op::Or) && decides) return other;
    return a.poison != 0 ? a : b;
  }
  const std::array operands{to_scalar(operand, a), to_scalar(operand, b)};
  return to_value(evaluate(op, result, operands));
}

double number_of(Value value) { return std::bit_cast<double>(value.bits); }
Value single(double number) { return {std::bit_cast<int64_t>(double{static_cast<float>(number)})}; }

}  // namespace

Value Thread::evaluate(const Node& node, int lane) const {
  using Form = Node::Form;
  switch (node.form) {
    case Form::Constant: return {node.number};
    case Form::Scalar: return slots[node.number];
    case Form::Vector: return slots[node.number + lane];
    case Form::Load: return load(node, lane);
    case Form::Other: return evaluate_other(node, lane);
    default: break;
  }
  const Value a = evaluate(*node.operands[0], lane);
  const Value b = evaluate(*node.operands[1], lane);
  if ((a.poison | b.poison) != 0) return a.poison != 0 ? a : b;
  const auto wrapping = static_cast<uint64_t>(a.bits);
  switch (node.form) {
    case Form::AddIndices: return {static_cast<int64_t>(wrapping + b.bits)};
    case Form::SubtractIndices: return {static_cast<int64_t>(wrapping - b.bits)};
    case Form::MultiplyIndices: return {static_cast<int64_t>(wrapping * b.bits)};
    case Form::AddFloats: return single(number_of(a) + number_of(b));
    default: return single(number_of(a) * number_of(b));
  }
}

Value Thread::evaluate_other(const Node& node, int lane) const {
  const Op op = node.source.op();
  const DType dtype = node.source.dtype();
  const Node& first = *node.operands.front();
  const Node& last = *node.operands.back();
  switch (op) {
    case Op::MaskedLoad: return evaluate_defined(last, lane, "a mask") != 0 ? load(node, lane) : Value{};
    case Op::IfElse:
      return evaluate(evaluate_defined(first, lane, "a branch") != 0 ? *node.operands[1] : last, lane);
    case Op::Select: {
      const Value condition = evaluate(first, lane);
      const Value then = evaluate(*node.operands[1], lane);
      const Value otherwise = evaluate(last, lane);
      return condition.poison != 0 ? condition : condition.bits != 0 ? then : otherwise;
    }
    case Op::CheckedIndex: {
      const int64_t index = evaluate_defined(first, lane, "an index");
      if (index >= 0 && index < evaluate_defined(last, lane, "an index")) return {index};
      throw FailedCheck{static_cast<int>(node.number)};
    }
    case Op::Ramp:
      return combine(Op::Add, dtype, dtype, evaluate(first),
                     combine(Op::Mul, dtype, dtype, evaluate(last), {lane}));
    case Op::Broadcast: return evaluate(first);
    case Op::ReduceAdd: return reduce(Op::Add, first);
    case Op::ReduceMul: return reduce(Op::Mul, first);
    case Op::ReduceMin: return reduce(Op::Min, first);
    case Op::ReduceMax: return reduce(Op::Max, first);
    default: {
      const Value a = evaluate(first, lane);
      return combine(op, dtype, first.source.dtype(), a, &first == &last ? a : evaluate(last, lane));
    }
  }
}

Value Thread::reduce(Op op, const Node& vector) const {
  const DType dtype = vector.source.dtype();
  Value result = evaluate(vector, 0);
  for (int lane = 1; lane < vector.source.lanes(); ++lane) {
    result = combine(op, dtype, dtype, result, evaluate(vector, lane));
  }
  return result;
}

Value Thread::load(const Node& element, int lane) const {
  Storage& storage = storage_of(element);
  const int64_t offset = locate(element, lane);
  if (races->watches(storage)) races->on_read(storage, offset);
  return storage.read(offset);
}

int64_t Thread::find(const Node& element, int lane) const {
  const Storage& storage = storage_of(element);
  int64_t offset = 0;
  for (size_t i = 0; i < storage.shape.size(); ++i) {
    const int64_t position = evaluate_defined(*element.operands[i], lane, "an index");
    if (position < 0 || position >= storage.shape[i]) return -1;
    offset += position * storage.strides[i];
  }
  return offset;
}

int64_t Thread::locate(const Node& element, int lane) const {
  if (const int64_t offset = find(element, lane); offset >= 0) return offset;
  const Storage& storage = storage_of(element);
  const Buffer& buffer = storage.plan->buffer;
  std::vector<Expr> position;
  for (size_t i = 0; i < buffer.rank(); ++i) position.emplace_back(evaluate(*element.operands[i], lane).bits);
  throw Error("{} is out of bounds: the index is {}, and \"{}\" is {}", to_string(element.source),
              to_string(position), buffer->name, runtime::type_name(buffer->dtype, storage.shape));
}

void Thread::report_poison(Value value, std::string_view use) const {
  throw Error("{} was never written with a value, but {} depends on it",
              storages[value.poison - 1]->element_name(value.bits), use);
}

}  // namespace ingot::tir::interpreter
