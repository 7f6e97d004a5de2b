#include "tir/ir/expr.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>

namespace ingot::tir {
namespace {

using runtime::is_float;

uint64_t next_serial() {
  static std::atomic<uint64_t> counter{1};
  return counter++;
}

size_t mix(size_t seed, size_t value) { return (std::rotl(seed, 5) ^ value) * 0x9e3779b97f4a7c15; }

Expr finish(ExprNode node) {
  size_t hash =
      mix(static_cast<size_t>(node.op), static_cast<size_t>(node.type.dtype) + node.type.lanes * 32);
  hash = mix(mix(hash, node.integer), std::bit_cast<uint64_t>(node.number));
  if (node.buffer) hash = mix(hash, node.buffer->serial);
  node.touches_data = node.buffer || node.op == Op::CheckedIndex || is_warp_operation(node.op);
  node.nodes = 1;
  node.variables = node.op == Op::Variable ? uint64_t{1} << (node.integer % 64) : 0;
  for (const Expr& operand : node.operands) {
    hash = mix(hash, operand->hash);
    node.touches_data |= operand->touches_data;
    node.variables |= operand->variables;
    node.height = std::max(node.height, operand->height + 1);
    node.nodes = std::min(node.nodes + operand->nodes, kLargestSize);
  }
  if (node.height > kGreatestHeight) throw Error("an expression has more than {} levels", kGreatestHeight);
  node.hash = hash;
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

/// Broadcasts the scalars among `operands` to the lanes of the vectors, and returns that count.
int unify_lanes(std::vector<Expr>& operands) {
  int lanes = 1;
  for (const Expr& operand : operands) lanes = std::max(lanes, operand.lanes());
  if (lanes > 1) {
    for (Expr& operand : operands) operand = broadcast(operand, lanes);
  }
  return lanes;
}

void unify_dtypes(Op op, Expr& left, Expr& right) {
  if (left.dtype() == right.dtype()) return;
  const auto is_literal = [](const Expr& expr) { return expr.is_integer() && expr.dtype() == DType::I64; };
  if (is_literal(right)) {
    right = integer_constant(left.dtype(), right.integer());
  } else if (is_literal(left)) {
    left = integer_constant(right.dtype(), left.integer());
  } else {
    throw Error("{} needs operands of one type, but they are {} and {}", name_of(op),
                runtime::name_of(left.dtype()), runtime::name_of(right.dtype()));
  }
}

Expr access(Op op, DType dtype, const Buffer& buffer, std::vector<Expr> indices) {
  if (indices.size() != buffer.rank()) {
    throw Error("\"{}\" has {} dimensions, but is given {} indices", buffer->name, buffer.rank(),
                indices.size());
  }
  for (const Expr& index : indices) {
    if (index.dtype() != DType::I64) {
      throw Error("an index of \"{}\" is {}, not i64", buffer->name, runtime::name_of(index.dtype()));
    }
  }
  const int lanes = unify_lanes(indices);
  return finish({.op = op, .type = {dtype, lanes}, .operands = std::move(indices), .buffer = buffer});
}

Expr shuffle(std::vector<Expr> operands) {
  const Expr& mask = operands[1];
  const bool is_constant = mask.is_integer() && mask.dtype() == DType::I64;
  if (operands[0].lanes() != 1 || !is_constant || mask.integer() < 0 || mask.integer() >= kWarpSize)
    throw Error("shuffle_xor takes a scalar, and a constant mask from 0 to {}", kWarpSize - 1);
  const Type type = operands[0].type();
  return finish({.op = Op::ShuffleXor, .type = type, .operands = std::move(operands)});
}

Expr load_matrices(std::vector<Expr> operands) {
  const Type type = operands[0].type();
  const size_t bytes = runtime::size_of(type.dtype);
  if (bytes > 4 || bytes * type.lanes != kPieceBytes)
    throw Error("load_matrices takes a vector of {} bytes, whose elements have at most 4", kPieceBytes);
  return finish({.op = Op::LoadMatrices, .type = type, .operands = std::move(operands)});
}

Expr multiply_fragments(std::vector<Expr> operands) {
  const auto is_byte = [](DType dtype) { return dtype == DType::I8 || dtype == DType::U8; };
  const Type left = operands[0].type();
  const Type right = operands[1].type();
  const bool are_floats =
      left.dtype == right.dtype && (right == Type(DType::F16, 2) || right == Type(DType::F16, 4) ||
                                    right == Type(DType::BF16, 4) || right == Type(DType::F32, 2));
  const bool are_bytes = is_byte(left.dtype) && is_byte(right.dtype) && right.lanes == 8;
  const Type sums(are_bytes ? DType::I32 : DType::F32, 4);
  if (!(are_floats || are_bytes) || left.lanes != 2 * right.lanes || operands[2].type() != sums) {
    throw Error(
        "mma takes f16x8 and f16x4, f16x4 and f16x2, bf16x8 and bf16x4, or f32x4 and f32x2; then f32x4. "
        "Or it takes 16 and 8 bytes, then i32x4");
  }
  return finish({.op = Op::Mma, .type = sums, .operands = std::move(operands)});
}

template <typename T>
int three_way(const T& left, const T& right) {
  return left < right ? -1 : right < left ? 1 : 0;
}

}  // namespace

Expr::Expr(int64_t value) {
  // Index arithmetic makes the same few constants over and over.
  thread_local std::array<Expr, 251> recent;
  Expr& known = recent[static_cast<uint64_t>(value) % recent.size()];
  if (!known || known.integer() != value)
    known = finish({.op = Op::Integer, .type = DType::I64, .integer = value});
  node_ = known.node_;
}

int compare(const Expr& left, const Expr& right) {
  if (left.get() == right.get()) return 0;
  int order = three_way(left.op(), right.op());
  if (order == 0) order = three_way(left.dtype(), right.dtype());
  if (order == 0) order = three_way(left.lanes(), right.lanes());
  if (order == 0) order = three_way(left->integer, right->integer);
  if (order == 0)
    order = three_way(std::bit_cast<int64_t>(left->number), std::bit_cast<int64_t>(right->number));
  if (order == 0 && left->buffer) order = three_way(left->buffer->serial, right->buffer->serial);
  for (size_t i = 0; order == 0 && i < left.operands().size(); ++i) {
    order = compare(left.operand(i), right.operand(i));
  }
  return order;
}

Var::Var(std::string name, Type type)
    : Expr(finish({.op = Op::Variable,
                   .type = type,
                   .integer = static_cast<int64_t>(next_serial()),
                   .name = std::move(name)})) {}

Var Var::size(std::string name) {
  ExprNode node = *Var(std::move(name)).get();
  node.is_size = true;
  return from(finish(std::move(node)));
}

Var Var::from(const Expr& variable) {
  INGOT_ASSERT(variable.is(Op::Variable), "a {} is no variable", name_of(variable.op()));
  Var result;
  static_cast<Expr&>(result) = variable;
  return result;
}

const std::string& Var::name() const { return get()->name; }
bool Var::is_size() const { return get()->is_size; }

Buffer::Buffer(BufferInfo info) {
  info.serial = next_serial();
  info_ = std::make_shared<const BufferInfo>(std::move(info));
}

Buffer::Buffer(std::string name, DType dtype, Shape shape, std::string scope)
    : Buffer(BufferInfo{std::move(name), dtype, std::move(shape), std::move(scope)}) {}

Expr Buffer::operator()(std::vector<Expr> indices) const { return load(*this, std::move(indices)); }

Expr constant(DType dtype, double value) {
  if (!is_float(dtype)) {
    if (dtype == DType::Bool) return boolean(value != 0);
    if (std::isnan(value)) return integer_constant(dtype, 0);
    if (std::abs(value) >= 0x1p63) return value < 0 ? lowest(dtype) : highest(dtype);
    return integer_constant(dtype, static_cast<int64_t>(value));
  }
  int64_t element = 0;
  runtime::store_number(dtype, &element, value);
  return finish({.op = Op::Float, .type = dtype, .number = runtime::load_number(dtype, &element)});
}

Expr integer_constant(DType dtype, int64_t value) {
  if (is_float(dtype)) return constant(dtype, static_cast<double>(value));
  if (dtype == DType::String && value != 0) throw Error("the only constant string is the empty one, 0");
  int64_t element = 0;
  runtime::store_integer(dtype, &element, value);
  return finish({.op = Op::Integer, .type = dtype, .integer = runtime::load_integer(dtype, &element)});
}

Expr boolean(bool value) { return integer_constant(DType::Bool, value ? 1 : 0); }

Expr lowest(DType dtype) {
  if (is_float(dtype)) return constant(dtype, -std::numeric_limits<double>::infinity());
  if (!runtime::is_signed_integer(dtype)) return integer_constant(dtype, 0);
  return integer_constant(dtype, static_cast<int64_t>(uint64_t{1} << (runtime::size_of(dtype) * 8 - 1)));
}

Expr highest(DType dtype) {
  if (is_float(dtype)) return constant(dtype, std::numeric_limits<double>::infinity());
  return integer_constant(dtype, ~lowest(dtype).integer());
}

Expr apply(Op op, std::vector<Expr> operands) {
  if (static_cast<int>(operands.size()) != arity_of(op)) {
    throw Error("{} takes {} operands, not {}", name_of(op), arity_of(op), operands.size());
  }
  if (op == Op::ShuffleXor) return shuffle(std::move(operands));
  if (op == Op::LoadMatrices) return load_matrices(std::move(operands));
  if (op == Op::Mma) return multiply_fragments(std::move(operands));
  const bool is_choice = op == Op::Select || op == Op::IfElse;
  if (is_choice && operands[0].dtype() != DType::Bool) {
    throw Error("the condition of {} is {}, not bool", name_of(op), runtime::name_of(operands[0].dtype()));
  }
  if (operands.size() >= 2) unify_dtypes(op, operands.end()[-2], operands.back());
  DType dtype = operands.back().dtype();
  if (!accepts(op, dtype)) throw Error("{} does not take {}", name_of(op), runtime::name_of(dtype));

  // A scalar condition stays scalar: choosing between whole vectors is cheaper than blending lanes.
  const Expr condition = operands[0];
  int lanes = unify_lanes(operands);
  if (is_choice) operands[0] = condition;
  if (op >= Op::Equal && op <= Op::LessEqual) dtype = DType::Bool;
  if (op == Op::DotBFloats) dtype = DType::F32;
  if (op >= Op::ReduceAdd) {
    if (lanes == 1) return operands[0];
    lanes = 1;
  }
  return finish({.op = op, .type = {dtype, lanes}, .operands = std::move(operands)});
}

Expr with_operands(const Expr& original, std::vector<Expr> operands) {
  switch (original.op()) {
    case Op::Load: return load(original.buffer(), std::move(operands));
    case Op::MaskedLoad: return masked_load(original.buffer(), operands[0], operands[1]);
    case Op::Address: return address_of(original.buffer(), std::move(operands));
    case Op::Cast: return cast(original.dtype(), operands[0]);
    case Op::Reinterpret: return reinterpret(original.dtype(), operands[0]);
    case Op::CheckedIndex:
      return checked_index(operands[0], operands[1], static_cast<int>(original->integer));
    case Op::Ramp: return ramp(operands[0], operands[1], original.lanes());
    case Op::Broadcast: return broadcast(operands[0], original.lanes());
    default: return operands.empty() ? original : apply(original.op(), std::move(operands));
  }
}

Expr load(const Buffer& buffer, std::vector<Expr> indices) {
  return access(Op::Load, buffer->dtype, buffer, std::move(indices));
}

Expr masked_load(const Buffer& buffer, Expr index, Expr mask) {
  if (mask.dtype() != DType::Bool) throw Error("the mask of a load from \"{}\" is not bool", buffer->name);
  if (mask.lanes() != 1 && index.lanes() != 1 && mask.lanes() != index.lanes())
    throw Error("a load of {} lanes from \"{}\" has a mask of {}", index.lanes(), buffer->name, mask.lanes());
  ExprNode node = *load(buffer, {broadcast(index, std::max(index.lanes(), mask.lanes()))}).get();
  node.op = Op::MaskedLoad;
  node.operands.push_back(std::move(mask));
  return finish(std::move(node));
}

Expr address_of(const Buffer& buffer, std::vector<Expr> indices) {
  return access(Op::Address, DType::U64, buffer, std::move(indices));
}

Expr distance(const Expr& from, const Expr& to) { return cast(DType::I64, to - from); }

bool is_distance(const Expr& expr) {
  if (!expr.is(Op::Cast) || expr.dtype() != DType::I64 || !expr.operand(0).is(Op::Sub)) return false;
  const std::vector<Expr>& ends = expr.operand(0).operands();
  return ends[0].is(Op::Address) && ends[1].is(Op::Address) && ends[0].buffer() == ends[1].buffer();
}

Expr cast(DType dtype, const Expr& value) {
  if (value.dtype() == dtype) return value;
  if (dtype == DType::String || value.dtype() == DType::String) {
    throw Error("{} cannot be cast to {}: a tensor program only moves strings",
                runtime::name_of(value.dtype()), runtime::name_of(dtype));
  }
  if (runtime::is_narrow(dtype) || runtime::is_narrow(value.dtype())) {
    throw Error("{} cannot be cast to {}: a type of quantization is only stored, or reinterpreted as a byte",
                runtime::name_of(value.dtype()), runtime::name_of(dtype));
  }
  return finish({.op = Op::Cast, .type = {dtype, value.lanes()}, .operands = {value}});
}

Expr reinterpret(DType dtype, const Expr& value) {
  if (value.dtype() == dtype) return value;
  const auto has_plain_bits = [](DType each) { return each != DType::Bool && each != DType::String; };
  if (runtime::size_of(dtype) != runtime::size_of(value.dtype()) || !has_plain_bits(dtype) ||
      !has_plain_bits(value.dtype())) {
    throw Error("{} cannot be reinterpreted as {}", runtime::name_of(value.dtype()), runtime::name_of(dtype));
  }
  return finish({.op = Op::Reinterpret, .type = {dtype, value.lanes()}, .operands = {value}});
}

Expr checked_index(Expr index, Expr extent, int code) {
  if (code < 1 || code > kLargestCheckCode)
    throw Error("the code of a checked_index must be from 1 to {}, not {}", kLargestCheckCode, code);
  ExprNode node = *apply(Op::CheckedIndex, {std::move(index), std::move(extent)}).get();
  node.integer = code;
  return finish(std::move(node));
}

Expr ramp(Expr base, Expr stride, int lanes) {
  ExprNode node = *apply(Op::Ramp, {std::move(base), std::move(stride)}).get();
  if (node.type.lanes != 1 || lanes < 2) throw Error("a ramp makes two or more lanes from scalars");
  node.type.lanes = lanes;
  return finish(std::move(node));
}

Expr broadcast(const Expr& value, int lanes) {
  if (value.lanes() == lanes) return value;
  if (value.lanes() != 1 || lanes < 1)
    throw Error("a vector of {} lanes cannot become {}", value.lanes(), lanes);
  return finish({.op = Op::Broadcast, .type = {value.dtype(), lanes}, .operands = {value}});
}

Expr product(std::span<const Expr> factors) {
  Expr result;
  for (const Expr& factor : factors) result = result ? result * factor : factor;
  return result ? result : Expr(1);
}

Expr all_of(std::span<const Expr> conditions) {
  Expr result;
  for (const Expr& condition : conditions) result = result ? result & condition : condition;
  return result ? result : boolean(true);
}

std::vector<Expr> conjuncts(const Expr& condition) {
  if (!condition || condition.is_integer(1)) return {};
  if (!condition.is(Op::And)) return {condition};
  std::vector<Expr> result = conjuncts(condition.operand(0));
  for (Expr& conjunct : conjuncts(condition.operand(1))) result.push_back(std::move(conjunct));
  return result;
}

Expr flatten_index(std::span<const Expr> indices, std::span<const Expr> shape) {
  if (indices.empty()) return 0;
  Expr position = indices[0];
  for (size_t i = 1; i < indices.size(); ++i) position = position * shape[i] + indices[i];
  return position;
}

std::vector<Expr> unflatten_index(const Expr& position, std::span<const Expr> shape) {
  std::vector<Expr> indices(shape.size());
  Expr rest = position;
  for (size_t i = shape.size(); i-- > 0;) {
    indices[i] = i == 0 ? rest : floor_mod(rest, shape[i]);
    rest = floor_div(rest, shape[i]);
  }
  return indices;
}

}  // namespace ingot::tir
