#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"

namespace ingot::tir {

/// The type of an expression: a scalar, or after vectorisation `lanes` of them.
struct Type {
  Type(DType dtype = DType::I64, int lanes = 1) : dtype(dtype), lanes(lanes) {}
  bool operator==(const Type&) const = default;

  DType dtype;
  int lanes;
};

/// What an expression computes. Integers wrap, and dividing one by zero gives zero.
enum class Op : uint8_t {
  // Leaves. A bool constant is an Integer of 0 or 1.
  Integer,
  Float,
  Variable,
  // Memory.
  Load,        ///< One index for each dimension of the buffer.
  MaskedLoad,  ///< (index, mask) on a flat buffer. Lanes that are off touch no memory and give zero.
  Address,     ///< Where an element lies, as a u64. Only an argument of a Call.
  // Conversions.
  Cast,         ///< Float to integer truncates and saturates, with NaN as zero. To bool is `!= 0`.
  Reinterpret,  ///< The same bits as another type of the same size.
  // Arithmetic.
  Add,
  Sub,
  Mul,
  Div,       ///< Integers round toward zero.
  Rem,       ///< Has the sign of the dividend, for floats too.
  FloorDiv,  ///< Integers only.
  FloorMod,  ///< Integers only. Has the sign of the divisor.
  Min,       ///< NaN if either operand is.
  Max,       ///< NaN if either operand is.
  Neg,
  Abs,
  // Dot products of i32 words that each hold several small numbers, the first lowest.
  DotShorts,      ///< Two i16 by two i16.
  DotBFloats,     ///< Two bf16 by two bf16, as an f32. Denormals may count as zero.
  DotBytes,       ///< Four i8 by four i8.
  DotMixedBytes,  ///< Four u8 by four i8.
  DotBytePairs,   ///< The same, but each pair has a sum of its own, which saturates to an i16.
  // Comparisons. With a NaN, only NotEqual holds.
  Equal,
  NotEqual,
  Less,
  LessEqual,
  // Logic on bools, and bitwise on integers. Both operands are evaluated.
  And,
  Or,
  Xor,
  Not,
  ShiftLeft,   ///< A count outside [0, bits) shifts everything out.
  ShiftRight,  ///< Keeps the sign of a signed type.
  // Choices.
  Select,        ///< (condition, then, otherwise). Both sides are evaluated.
  IfElse,        ///< Like Select, but only the chosen side is evaluated, so the condition can guard a load.
  CheckedIndex,  ///< (index, extent): the index if in [0, extent), else zero, and the kernel fails with
                 ///< `code`.
  // Functions of floats.
  Exp,
  Log,
  Sqrt,
  Pow,
  Tanh,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Floor,
  Ceil,
  Round,  ///< Halves go to the even neighbour.
  // Vectors.
  Ramp,       ///< (base, stride): lane i is base + i * stride.
  Broadcast,  ///< A scalar in every lane.
  ReduceAdd,  ///< This and the next three combine the lanes of a vector into a scalar.
  ReduceMul,
  ReduceMin,
  ReduceMax,
  // GPU warps. All 32 threads of a warp evaluate one together, as the whole value of a Let. A thread's lane
  // is its place in the block, x fastest, modulo 32.
  ShuffleXor,  ///< (scalar, constant mask): the scalar of the thread whose lane is this one's xor the mask.
  /// (16 bytes): threads 8i to 8i + 7 give the rows of matrix i, and thread 4g + t gets word t of row g of
  /// each of the four. On a load from shared memory it is PTX's `ldmatrix`.
  LoadMatrices,
  Mma,  ///< (a, b, c): this thread's part of A × B + C, in the fragments of PTX's `mma.sync`.
};

inline bool is_dot_product(Op op) { return op >= Op::DotShorts && op <= Op::DotBytePairs; }

inline constexpr int kWarpSize = 32;
/// The widest load of a GPU thread, and a row of one of the matrices of which tensor cores' operands are
/// made.
inline constexpr int kPieceBytes = 16;
inline bool is_warp_operation(Op op) { return op >= Op::ShuffleXor; }

/// The name of an operation in text, such as "floor_div".
std::string_view name_of(Op op);
/// How many operands it takes, or -1 where that is the rank of a buffer.
int arity_of(Op op);
/// Whether it takes operands of this dtype.
bool accepts(Op op, DType dtype);
constexpr int kOpCount = static_cast<int>(Op::Mma) + 1;

struct ExprNode;
class Buffer;

/// An immutable expression. The same class serves shapes, indices (both i64) and tensor elements.
/// `==` compares structure, with variables and buffers by identity; `equal()` builds a comparison.
class Expr {
 public:
  Expr() = default;
  Expr(int64_t value);
  Expr(int value) : Expr(int64_t{value}) {}
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}
  /// Refused, since it would be truncated silently. See `constant` and `like`.
  Expr(double) = delete;

  explicit operator bool() const { return node_ != nullptr; }
  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode* get() const { return node_.get(); }

  Op op() const;
  Type type() const;
  DType dtype() const { return type().dtype; }
  int lanes() const { return type().lanes; }
  bool is(Op op) const { return this->op() == op; }
  const std::vector<Expr>& operands() const;
  const Expr& operand(size_t index) const { return operands()[index]; }

  bool is_integer() const { return is(Op::Integer); }
  bool is_integer(int64_t value) const;
  /// The value of an Integer.
  int64_t integer() const;
  /// The buffer of a Load, MaskedLoad or Address.
  const Buffer& buffer() const;

 private:
  std::shared_ptr<const ExprNode> node_;
};

inline bool operator==(const Expr& left, const Expr& right);
/// A total order on structure. Variables and buffers go by age, so it is the same in every run.
int compare(const Expr& left, const Expr& right);

/// A variable. Two are the same only if one is a copy of the other: the name is for people.
class Var : public Expr {
 public:
  Var() = default;
  explicit Var(std::string name, Type type = DType::I64);
  /// A variable that stands for an extent, and so is known to lie in [0, kLargestSize].
  static Var size(std::string name);
  /// Views an expression that is a Variable.
  static Var from(const Expr& variable);

  const std::string& name() const;
  bool is_size() const;
};

constexpr int64_t kLargestSize = int64_t{1} << 48;

using Shape = std::vector<Expr>;

/// Asks that a dimension's stride be the least that is `offset` more than a multiple of `factor`.
struct StrideAlignment {
  size_t dimension;
  int64_t factor;
  int64_t offset;
};

struct BufferInfo {
  std::string name;
  DType dtype = DType::F32;
  Shape shape;
  /// "global" is main memory, "local" belongs to one thread and becomes registers where it can, and
  /// "shared" belongs to a GPU block. Other names are the user's own, and behave like "local".
  std::string scope = "global";
  /// Row-major unless given.
  std::vector<Expr> strides;
  /// Set by `storage_align`. Lowering turns them into strides once it has shrunk the buffer.
  std::vector<StrideAlignment> alignments;
  uint64_t serial = 0;
};

/// A named array in a tensor program. Like variables, buffers are told apart by identity.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(BufferInfo info);
  Buffer(std::string name, DType dtype, Shape shape, std::string scope = "global");

  explicit operator bool() const { return info_ != nullptr; }
  bool operator==(const Buffer&) const = default;
  const BufferInfo* operator->() const { return info_.get(); }
  const BufferInfo& operator*() const { return *info_; }
  size_t rank() const { return info_->shape.size(); }

  /// Loads an element.
  Expr operator()(std::vector<Expr> indices) const;

 private:
  std::shared_ptr<const BufferInfo> info_;
};

struct ExprNode {
  Op op;
  Type type;
  std::vector<Expr> operands;
  /// An Integer's value, a CheckedIndex's code, or a Variable's age.
  int64_t integer = 0;
  double number = 0;
  Buffer buffer;
  std::string name;
  bool is_size = false;
  size_t hash = 0;
  /// Each variable in the expression sets one bit, by its age. That rules out most others at a glance.
  uint64_t variables = 0;
  /// Whether a load, a check or a warp operation lies anywhere in the expression.
  bool touches_data = false;
  /// The levels and the nodes of the expression as a tree, in which a part counts each time that it is used.
  int height = 1;
  int64_t nodes = 1;
};

/// Passes recurse over expressions, so no higher one can be built.
constexpr int kGreatestHeight = 4000;
/// No expression may be read or rewritten with more. Replacing a variable that is used twice doubles it.
constexpr int64_t kMostNodes = 1'000'000;

inline Op Expr::op() const { return node_->op; }
inline Type Expr::type() const { return node_->type; }
inline const std::vector<Expr>& Expr::operands() const { return node_->operands; }
inline bool Expr::is_integer(int64_t value) const { return is_integer() && node_->integer == value; }
inline int64_t Expr::integer() const { return node_->integer; }
inline const Buffer& Expr::buffer() const { return node_->buffer; }
inline bool operator==(const Expr& left, const Expr& right) {
  return left.get() == right.get() ||
         (left && right && left->hash == right->hash && compare(left, right) == 0);
}

// Construction. These check types, throwing Error, and fold nothing: see tir/arith/analyzer.h for that.
// Operands must have one dtype, except that an i64 constant takes the dtype of the operand beside it.
// A scalar beside a vector is broadcast.

/// A constant of any dtype. Integers wrap to it, and floats round to it.
Expr constant(DType dtype, double value);
Expr integer_constant(DType dtype, int64_t value);
Expr boolean(bool value);
/// A constant of the dtype of `other`.
inline Expr like(const Expr& other, double value) { return constant(other.dtype(), value); }
/// The smallest and largest values of a dtype: the infinities, for floats.
Expr lowest(DType dtype);
Expr highest(DType dtype);

/// Any operation whose type follows from its operands alone.
Expr apply(Op op, std::vector<Expr> operands);
/// The same operation as `original` on other operands.
Expr with_operands(const Expr& original, std::vector<Expr> operands);

Expr load(const Buffer& buffer, std::vector<Expr> indices);
Expr masked_load(const Buffer& buffer, Expr index, Expr mask);
Expr address_of(const Buffer& buffer, std::vector<Expr> indices);
/// How many elements lie between two addresses in one buffer, as an i64. Only in an argument of a Call.
Expr distance(const Expr& from, const Expr& to);
bool is_distance(const Expr& expr);
/// Returns `value` itself if it already has the dtype.
Expr cast(DType dtype, const Expr& value);
Expr reinterpret(DType dtype, const Expr& value);
/// An artifact holds a message for each code up to the largest that its program uses.
inline constexpr int64_t kLargestCheckCode = 65535;
Expr checked_index(Expr index, Expr extent, int code);
Expr ramp(Expr base, Expr stride, int lanes);
/// Returns `value` itself if it already has the lanes.
Expr broadcast(const Expr& value, int lanes);

inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Sub, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Mul, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Div, {a, b}); }
inline Expr operator-(const Expr& a) { return apply(Op::Neg, {a}); }
inline Expr operator<(const Expr& a, const Expr& b) { return apply(Op::Less, {a, b}); }
inline Expr operator<=(const Expr& a, const Expr& b) { return apply(Op::LessEqual, {a, b}); }
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
inline Expr operator&(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
inline Expr operator|(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
inline Expr operator~(const Expr& a) { return apply(Op::Not, {a}); }
inline Expr equal(const Expr& a, const Expr& b) { return apply(Op::Equal, {a, b}); }
inline Expr not_equal(const Expr& a, const Expr& b) { return apply(Op::NotEqual, {a, b}); }
inline Expr floor_div(const Expr& a, const Expr& b) { return apply(Op::FloorDiv, {a, b}); }
inline Expr floor_mod(const Expr& a, const Expr& b) { return apply(Op::FloorMod, {a, b}); }
/// For a positive divisor.
inline Expr ceil_div(const Expr& a, const Expr& b) { return floor_div(a + b - 1, b); }
inline Expr minimum(const Expr& a, const Expr& b) { return apply(Op::Min, {a, b}); }
inline Expr maximum(const Expr& a, const Expr& b) { return apply(Op::Max, {a, b}); }
inline Expr select(const Expr& c, const Expr& a, const Expr& b) { return apply(Op::Select, {c, a, b}); }
inline Expr if_else(const Expr& c, const Expr& a, const Expr& b) { return apply(Op::IfElse, {c, a, b}); }

/// The product of some extents, or 1.
Expr product(std::span<const Expr> factors);
/// The conjunction of some conditions, or true; and the reverse, which leaves out a plain `true`.
Expr all_of(std::span<const Expr> conditions);
std::vector<Expr> conjuncts(const Expr& condition);
/// The row-major position of an element, and the reverse.
Expr flatten_index(std::span<const Expr> indices, std::span<const Expr> shape);
std::vector<Expr> unflatten_index(const Expr& position, std::span<const Expr> shape);

}  // namespace ingot::tir

template <>
struct std::hash<ingot::tir::Expr> {
  size_t operator()(const ingot::tir::Expr& expr) const { return expr->hash; }
};
template <>
struct std::hash<ingot::tir::Var> : std::hash<ingot::tir::Expr> {};
template <>
struct std::hash<ingot::tir::Buffer> {
  size_t operator()(const ingot::tir::Buffer& buffer) const { return buffer->serial; }
};
