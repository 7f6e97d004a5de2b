// What each operation is called, and what it takes.

#include <array>

#include "tir/ir/expr.h"

namespace ingot::tir {
namespace {

/// The dtypes that an operation accepts.
enum class Accepts : uint8_t { Any, Numbers, Integers, Floats, Bits, Words };

struct OpInfo {
  std::string_view name;
  int arity;
  Accepts accepts = Accepts::Any;
};

// In the order of `Op`.
constexpr std::array<OpInfo, kOpCount> kOps{{
    {"integer", 0},
    {"float", 0},
    {"variable", 0},
    {"load", -1},
    {"masked_load", 2},
    {"address", -1},
    {"cast", 1},
    {"reinterpret", 1},
    {"add", 2, Accepts::Numbers},
    {"sub", 2, Accepts::Numbers},
    {"mul", 2, Accepts::Numbers},
    {"div", 2, Accepts::Numbers},
    {"rem", 2, Accepts::Numbers},
    {"floor_div", 2, Accepts::Integers},
    {"floor_mod", 2, Accepts::Integers},
    {"min", 2},
    {"max", 2},
    {"neg", 1, Accepts::Numbers},
    {"abs", 1, Accepts::Numbers},
    {"dot_shorts", 2, Accepts::Words},
    {"dot_bfloats", 2, Accepts::Words},
    {"dot_bytes", 2, Accepts::Words},
    {"dot_mixed_bytes", 2, Accepts::Words},
    {"dot_byte_pairs", 2, Accepts::Words},
    {"equal", 2},
    {"not_equal", 2},
    {"less", 2},
    {"less_equal", 2},
    {"and", 2, Accepts::Bits},
    {"or", 2, Accepts::Bits},
    {"xor", 2, Accepts::Bits},
    {"not", 1, Accepts::Bits},
    {"shift_left", 2, Accepts::Integers},
    {"shift_right", 2, Accepts::Integers},
    {"select", 3},
    {"if_else", 3},
    {"checked_index", 2, Accepts::Integers},
    {"exp", 1, Accepts::Floats},
    {"log", 1, Accepts::Floats},
    {"sqrt", 1, Accepts::Floats},
    {"pow", 2, Accepts::Floats},
    {"tanh", 1, Accepts::Floats},
    {"erf", 1, Accepts::Floats},
    {"sin", 1, Accepts::Floats},
    {"cos", 1, Accepts::Floats},
    {"tan", 1, Accepts::Floats},
    {"asin", 1, Accepts::Floats},
    {"acos", 1, Accepts::Floats},
    {"atan", 1, Accepts::Floats},
    {"sinh", 1, Accepts::Floats},
    {"cosh", 1, Accepts::Floats},
    {"asinh", 1, Accepts::Floats},
    {"acosh", 1, Accepts::Floats},
    {"atanh", 1, Accepts::Floats},
    {"floor", 1, Accepts::Floats},
    {"ceil", 1, Accepts::Floats},
    {"round", 1, Accepts::Floats},
    {"ramp", 2, Accepts::Integers},
    {"broadcast", 1},
    {"reduce_add", 1, Accepts::Numbers},
    {"reduce_mul", 1, Accepts::Numbers},
    {"reduce_min", 1},
    {"reduce_max", 1},
    {"shuffle_xor", 2},
    {"load_matrices", 1},
    {"mma", 3},
}};

const OpInfo& info_of(Op op) { return kOps[static_cast<size_t>(op)]; }

}  // namespace

std::string_view name_of(Op op) { return info_of(op).name; }
int arity_of(Op op) { return info_of(op).arity; }

bool accepts(Op op, DType dtype) {
  const Accepts accepted = info_of(op).accepts;
  // A string is an address, which a program may only move.
  if (dtype == DType::String)
    return op <= Op::Address || op == Op::Select || op == Op::IfElse || op == Op::Broadcast;
  if (runtime::is_narrow(dtype)) return accepted == Accepts::Any;
  switch (accepted) {
    case Accepts::Any: return true;
    case Accepts::Numbers: return dtype != DType::Bool;
    case Accepts::Integers: return runtime::is_integer(dtype);
    case Accepts::Floats: return runtime::is_float(dtype);
    case Accepts::Bits: return !runtime::is_float(dtype);
    case Accepts::Words: return dtype == DType::I32;
  }
  return false;
}

}  // namespace ingot::tir
