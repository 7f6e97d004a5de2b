#include "frontend/control/loops.h"

#include <algorithm>

#include "frontend/control/border.h"
#include "frontend/control/branches.h"
#include "frontend/operators/common.h"
#include "graph/ir/control_flow.h"

namespace ingot::frontend {
namespace {

/// Abandons a loop whose body gives something that its borders did not allow for, or needs fewer of them.
struct Widened : std::exception {};

std::vector<Value> send_all(Builder& builder, const std::vector<Border>& borders,
                            const std::vector<Datum>& data) {
  std::vector<Value> tensors;
  for (size_t i = 0; i < data.size(); ++i) borders[i].send(builder, data[i], tensors);
  return tensors;
}

std::vector<Datum> receive_all(Builder& builder, const std::vector<Border>& borders,
                               std::span<const Value>& tensors) {
  std::vector<Datum> data;
  for (const Border& border : borders) data.push_back(border.receive(builder, tensors));
  return data;
}

/// A stack of tensors of several ranks has that of its first item, or the lowest if it has none.
Datum receive_stack(Builder& builder, const Border& border, std::span<const Value>& tensors) {
  const Value stack = tensors[0];
  const std::span<const Value> own = tensors.first(border.has_one_rank() ? 1 : 2);
  tensors = tensors.subspan(own.size());
  if (border.has_one_rank()) return stack;
  const Shape lowest = replaced(Shape(own[1].shape()[1].integer(), 0), 0,
                                static_cast<int64_t>(border.outline().shapes.begin()->first));
  const Value rows =
      concat(builder, {own[1], builder.from_elements(DType::I64, {1, std::ssize(lowest)}, lowest)}, 0);
  const Shape sizes = builder.elements(take(builder, rows, 0, 0), /*are_sizes=*/true);
  std::vector<ShapeCase> cases = cases_within(border.outline(), sizes[0], part(sizes, 1));
  for (ShapeCase& each : cases) each.shape = inserted(each.shape, 0, stack.shape()[0]);
  return shaped(builder, stack, cases);
}

Value empty_stack(const OnnxType& item) {
  std::vector<int64_t> shape{0};
  for (const OnnxType::Dimension& dimension : item.shape.value_or(std::vector<OnnxType::Dimension>())) {
    const auto* size = std::get_if<int64_t>(&dimension);
    shape.push_back(size != nullptr ? std::max<int64_t>(*size, 0) : 0);
  }
  return graph::constant(Tensor::zeros(item.dtype(), shape));
}

class LoopBuilder {
 public:
  LoopBuilder(Builder& builder, const std::vector<Datum>& initial, const TripBuilder& body)
      : builder_(builder), given_(initial), initial_(initial), body_(body) {
    for (const Datum& datum : initial) {
      positions_.push_back(carried_.size());
      carried_.emplace_back(builder, datum);
    }
  }

  /// Borders only widen, and there are only so many ranks, so this ends.
  std::vector<Datum> run(const Expr& limit) {
    while (true) {
      try {
        return results_from(repeat(builder_, limit, send_all(builder_, carried_, initial_),
                                   std::bind_front(&LoopBuilder::build_body, this)),
                            limit);
      } catch (const Widened&) {
        continue;
      }
    }
  }

  /// Whether the body has been built for the initial values.
  bool has_first_trip() const { return last_.has_value(); }

 private:
  graph::Iteration build_body(Builder& inner, const Expr& index, std::span<const Value> tensors) {
    const std::vector<Datum> received = receive_all(inner, carried_, tensors);
    Trip& trip = last_.emplace(body_(inner, index, among_given(received)));
    std::vector<Datum> changing;
    for (const size_t position : positions_) changing.push_back(trip.carried[position]);
    trip.carried = std::move(changing);
    if (drop_unchanged(received, trip.carried)) {
      // With more of its operands known, the first trip may yet show a fault.
      last_.reset();
      throw Widened();
    }
    bool has_widened = false;
    for (size_t i = 0; i < carried_.size(); ++i) has_widened |= carried_[i].admit(trip.carried[i]);
    if (has_widened) throw Widened();
    stacked_.clear();
    for (const Datum& datum : trip.stacked) stacked_.emplace_back(builder_, datum);
    return {send_all(inner, carried_, trip.carried), send_all(inner, stacked_, trip.stacked), trip.continues};
  }

  /// The data that the loop was given, with these in the places of those that it carries.
  std::vector<Datum> among_given(const std::vector<Datum>& carried) const {
    std::vector<Datum> all = given_;
    for (size_t i = 0; i < carried.size(); ++i) all[positions_[i]] = carried[i];
    return all;
  }

  /// A tensor that the body passes on as it came need not be carried. If it is a weight, it is then a
  /// constant.
  bool drop_unchanged(const std::vector<Datum>& received, const std::vector<Datum>& sent) {
    const auto is_plain = [](const Datum& datum) {
      return datum.tensor && datum.cases.empty() && !datum.is_present;
    };
    for (size_t i = received.size(); i-- > 0;) {
      if (!is_plain(received[i]) || !is_plain(sent[i]) || received[i].tensor != sent[i].tensor) continue;
      const auto drop = [i](auto& list) { list.erase(list.begin() + static_cast<ptrdiff_t>(i)); };
      drop(positions_);
      drop(initial_);
      drop(carried_);
    }
    return positions_.size() < received.size();
  }

  std::vector<Datum> results_from(std::span<const Value> tensors, const Expr& limit) {
    std::vector<Datum> results = receive_all(builder_, carried_, tensors);
    if (decide(builder_, limit > 0).is_integer(1)) {
      for (size_t i = 0; i < results.size(); ++i) keep_ranks_of(last_->carried[i], results[i]);
    }
    results = among_given(results);
    for (const Border& border : stacked_) results.push_back(receive_stack(builder_, border, tensors));
    return results;
  }

  /// A loop that is sure to run does not end with its placeholder.
  void keep_ranks_of(const Datum& given, Datum& result) {
    if (result.cases.empty()) return;
    const Outline outline = outline_of(given);
    std::erase_if(result.cases,
                  [&](const ShapeCase& each) { return !outline.shapes.contains(each.shape.size()); });
    result = with_cases(builder_, result, result.cases);
  }

  Builder& builder_;
  const std::vector<Datum>& given_;
  /// Of those among them that are carried.
  std::vector<size_t> positions_;
  std::vector<Datum> initial_;
  const TripBuilder& body_;
  std::vector<Border> carried_;
  std::vector<Border> stacked_;
  std::optional<Trip> last_;
};

}  // namespace

std::vector<Datum> iterate(Builder& builder, const Expr& limit, const std::vector<Datum>& initial,
                           std::span<const OnnxParameter> declared, const TripBuilder& body) {
  LoopBuilder loop(builder, initial, body);
  try {
    return loop.run(limit);
  } catch (const Refusal&) {
    throw;
  } catch (const Error& fault) {
    const auto has_type = [](const OnnxParameter& output) { return output.type.element_type != 0; };
    if (loop.has_first_trip() || decide(builder, limit > 0).is_integer(1) ||
        !std::ranges::all_of(declared, has_type))
      throw;
    builder.require(limit <= 0, fault.what());
  }
  std::vector<Datum> results = initial;
  for (const OnnxParameter& output : declared) results.emplace_back(empty_stack(output.type));
  return results;
}

}  // namespace ingot::frontend
