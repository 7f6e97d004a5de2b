#include "frontend/control/branches.h"

#include <algorithm>
#include <utility>

#include "frontend/control/border.h"
#include "frontend/operators/common.h"
#include "graph/ir/control_flow.h"

namespace ingot::frontend {
namespace {

bool is_plain(const Datum& datum) { return datum.tensor && datum.cases.empty() && !datum.is_present; }

bool is_fully_known(const ShapeCase& each) {
  return each.condition && std::ranges::count(each.shape, Expr()) == 0;
}

/// The value whose elements a side's result holds, in the same order.
Value source_of(const Side& side, const Value& value) {
  const graph::Node* producer = side.builder.producer(value);
  return producer != nullptr && producer->as<graph::Reshape>() ? producer->inputs[0] : value;
}

/// Joins two sides that have no fault.
class Junction {
 public:
  Junction(Builder& builder, Side& then, Side& otherwise)
      : builder_(builder), then_(then), otherwise_(otherwise) {}

  std::vector<Datum> run() {
    if (then_.results.size() != otherwise_.results.size())
      throw Refusal("the branches give different numbers of results");
    std::vector<Receiver> receivers;
    for (size_t i = 0; i < then_.results.size(); ++i)
      receivers.push_back(send(then_.results[i], otherwise_.results[i]));
    const std::vector<Value> outputs = graph::branch(builder_, then_.condition, then_.builder, from_then_,
                                                     otherwise_.builder, from_otherwise_);
    std::span<const Value> rest = outputs;
    std::vector<Datum> results;
    for (const Receiver& receive : receivers) results.push_back(receive(rest));
    return results;
  }

 private:
  /// Makes a result from the first of the branch's outputs, which it takes off.
  using Receiver = std::function<Datum(std::span<const Value>&)>;

  Receiver send(Datum first, Datum second) {
    Border border(builder_, first);
    border.admit(second);
    if (const Datum known = without_crossing(border, first, second)) return [known](auto&) { return known; };
    // A formula, unlike a rank that has been read from a tensor, shows which ranks go together.
    std::vector<ShapeCase> cases;
    for (const auto& [rank, shape] : border.outline().shapes) {
      if (!border.has_one_rank()) cases.push_back({has_rank(first, second, rank), shape});
    }
    if (!cases.empty() && !first.is_present && std::ranges::all_of(cases, is_fully_known)) {
      from_then_.push_back(elements_of(then_.builder, first));
      from_otherwise_.push_back(elements_of(otherwise_.builder, second));
      return [this, cases](std::span<const Value>& outputs) {
        return shaped(builder_, std::exchange(outputs, outputs.subspan(1)).front(), cases);
      };
    }
    if (first.tensor && border.has_one_rank()) agree_on_extents(first.tensor, second.tensor);
    border.send(then_.builder, first, from_then_);
    border.send(otherwise_.builder, second, from_otherwise_);
    return [this, border, cases](std::span<const Value>& outputs) {
      Datum result = border.receive(builder_, outputs);
      for (size_t i = 0; i < cases.size(); ++i) {
        if (cases[i].condition) result.cases[i].condition = cases[i].condition;
      }
      return result;
    };
  }

  /// A result that needs nothing from the branch, or null.
  Datum without_crossing(const Border& border, const Datum& first, const Datum& second) {
    if (!is_plain(first) || !is_plain(second)) return {};
    if (first.tensor == second.tensor) return first;
    if (hold_same_sizes(first.tensor, second.tensor)) {
      if (first.tensor->data) return first;
      const Shape& sizes = *first.tensor->elements;
      if (can_use(sizes))
        return builder_.from_elements(first.dtype(), *graph::static_shape(first.tensor.shape()), sizes);
    }
    const Value source = source_of(then_, first.tensor);
    const Shape& one = first.tensor.shape();
    const Shape& other = second.tensor.shape();
    if (!can_use(one) || !can_use(other)) return {};
    if (border.has_one_rank() || source != source_of(otherwise_, second.tensor)) return {};
    return shaped(builder_, source, {{then_.condition, one}, {otherwise_.condition, other}});
  }

  bool can_use(const Shape& shape) const {
    return std::ranges::all_of(shape, [&](const Expr& extent) { return builder_.can_use(extent); });
  }

  /// Where one side has 1 and the other `batch`, but the first is taken only for a batch of 1, both get
  /// `batch`.
  void agree_on_extents(Value& first, Value& second) {
    Shape one = first.shape();
    Shape other = second.shape();
    const auto serves = [&](const Expr& extent, const Side& side, const Expr& own) {
      return builder_.can_use(extent) && side.builder.simplify(equal(extent, own)).is_integer(1);
    };
    for (size_t axis = 0; axis < one.size(); ++axis) {
      if (one[axis] == other[axis]) continue;
      if (serves(other[axis], then_, one[axis])) {
        one[axis] = other[axis];
      } else if (serves(one[axis], otherwise_, other[axis])) {
        other[axis] = one[axis];
      }
    }
    first = reshape(then_.builder, first, one);
    second = reshape(otherwise_.builder, second, other);
  }

  /// When a result has this rank, or null if that depends on something within the branch.
  Expr has_rank(const Datum& first, const Datum& second, size_t rank) const {
    Expr condition = tir::boolean(false);
    for (const Side* side : {&then_, &otherwise_}) {
      for (const ShapeCase& each : cases_of(side == &then_ ? first : second)) {
        if (each.shape.size() == rank) condition = condition | (side->condition & each.condition);
      }
    }
    constexpr int64_t kLongestCondition = 64;
    return condition->nodes <= kLongestCondition && builder_.can_use(condition) ? simplify(condition)
                                                                                : Expr();
  }

  Builder& builder_;
  Side& then_;
  Side& otherwise_;
  std::vector<Value> from_then_;
  std::vector<Value> from_otherwise_;
};

/// Puts a side's nodes in line, after a check that raises the other's fault.
std::vector<Datum> take_only(Builder& builder, Side& side, const std::exception_ptr& fault) {
  if (decide(builder, side.condition).is_integer(0)) std::rethrow_exception(fault);
  builder.require(side.condition, message_of(fault));
  builder.absorb(side.builder);
  return side.results;
}

std::vector<Datum> choose_from(Builder& builder, const std::vector<Expr>& conditions, size_t first,
                               const Alternative& build) {
  if (first + 1 == conditions.size()) return build(builder, first);
  const Expr condition = decide(builder, conditions[first]);
  if (condition.is_integer(1)) return build(builder, first);
  if (condition.is_integer(0)) return choose_from(builder, conditions, first + 1, build);
  Side then(builder, "then", condition);
  Side otherwise(builder, "else", ~condition);
  then.attempt([&] { then.results = build(then.builder, first); });
  otherwise.attempt(
      [&] { otherwise.results = choose_from(otherwise.builder, conditions, first + 1, build); });
  return join(builder, then, otherwise);
}

}  // namespace

Expr decide(const Builder& builder, const Expr& condition) {
  return builder.simplify(~condition).is_integer(1) ? tir::boolean(false) : builder.simplify(condition);
}

bool hold_same_sizes(const Value& one, const Value& other) {
  const Expr count = simplify(volume(one.shape()));
  if (one.type() != other.type() || is_float(one.dtype()) || !count.is_integer() ||
      count.integer() > kLongestList)
    return false;
  const std::optional<Shape> elements = known_elements(one);
  return elements && elements == known_elements(other);
}

Side::Side(const Builder& outer, std::string name, const Expr& condition)
    : condition(simplify(condition)), builder(std::move(name), &outer) {
  builder.assume(condition);
}

void Side::attempt(const std::function<void()>& work) {
  if (fault) return;
  try {
    work();
  } catch (const Refusal&) {
    throw;
  } catch (const Error&) {
    fault = std::current_exception();
  }
}

std::vector<Datum> join(Builder& builder, Side& then, Side& otherwise) {
  if (then.fault && otherwise.fault) std::rethrow_exception(then.fault);
  if (then.fault) return take_only(builder, otherwise, then.fault);
  if (otherwise.fault) return take_only(builder, then, otherwise.fault);
  return Junction(builder, then, otherwise).run();
}

std::vector<Datum> choose(Builder& builder, const std::vector<Expr>& conditions, const Alternative& build) {
  return choose_from(builder, conditions, 0, build);
}

Datum for_each_rank(Builder& builder, const Datum& datum,
                    const std::function<Value(Builder&, const Value&)>& function) {
  const std::vector<ShapeCase> cases = cases_of(datum);
  return choose(builder, conditions_of(cases), [&](Builder& inner, size_t position) {
    return std::vector<Datum>{function(inner, reshape(inner, datum.tensor, cases[position].shape))};
  })[0];
}

}  // namespace ingot::frontend
