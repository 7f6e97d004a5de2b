// The graph builder, and the expressions that its shapes and elements are made of.

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "graph/ir/control_flow.h"
#include "graph/ir/rounding.h"
#include "graph/ops/call.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/ops/window.h"
#include "python/bindings/arrays.h"
#include "tir/text/printer.h"

namespace ingot::python {
namespace {

using graph::Builder;
using graph::Value;
using tir::Expr;
using tir::Shape;
using Values = std::vector<Value>;

/// Only arithmetic: the other operations need buffers, vectors or error codes.
tir::Op operation_named(std::string_view name) {
  std::string known;
  for (int number = static_cast<int>(tir::Op::Add); number <= static_cast<int>(tir::Op::Round); ++number) {
    const auto op = static_cast<tir::Op>(number);
    if (op == tir::Op::CheckedIndex) continue;
    if (name_of(op) == name) return op;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", name_of(op));
  }
  throw Error("there is no operation \"{}\"; there are {}", name, known);
}

void bind_expressions(nb::module_& module) {
  nb::class_<Expr>(module, "Expr")
      .def_static("integer", [](std::string_view dtype,
                                int64_t value) { return tir::integer_constant(dtype_named(dtype), value); })
      .def_static("number", [](std::string_view dtype,
                               double value) { return tir::constant(dtype_named(dtype), value); })
      .def_static("apply", [](std::string_view op,
                              const Shape& operands) { return tir::apply(operation_named(op), operands); })
      .def("cast",
           [](const Expr& self, std::string_view dtype) { return graph::round_to(dtype_named(dtype), self); })
      .def("simplified", [](const Expr& self) { return tir::simplify(self); })
      .def("text", [](const Expr& self) { return to_string(self); })
      .def_prop_ro("dtype", [](const Expr& self) { return numpy_name(self.dtype()); })
      .def_prop_ro("value", [](const Expr& self) {
        return self.is_integer() ? std::optional(self.integer()) : std::nullopt;
      });
}

void bind_attributes(nb::module_& module) {
  using graph::PadMode;
  using Pooling = graph::Pool::Kind;
  using Reduction = graph::Reduce::Kind;
  nb::enum_<PadMode>(module, "PadMode")
      .value("constant", PadMode::Constant)
      .value("edge", PadMode::Edge)
      .value("reflect", PadMode::Reflect)
      .value("wrap", PadMode::Wrap);
  nb::enum_<Pooling>(module, "Pooling")
      .value("max", Pooling::Max)
      .value("sum", Pooling::Sum)
      .value("average", Pooling::Average)
      .value("average_with_padding", Pooling::AverageWithPadding);
  nb::enum_<Reduction>(module, "Reduction")
      .value("sum", Reduction::Sum)
      .value("mean", Reduction::Mean)
      .value("product", Reduction::Product)
      .value("min", Reduction::Min)
      .value("max", Reduction::Max);
  nb::class_<graph::WindowAxis>(module, "WindowAxis").def(nb::init<int64_t, int64_t, int64_t, Expr, Expr>());
  nb::class_<graph::Slice::Range>(module, "Range").def(nb::init<Expr, Expr, Expr>());
}

// A body's builder is passed by pointer, so that Python borrows it.
using BranchBody = std::function<Values(Builder*)>;
using LoopBody = std::function<std::tuple<Values, Values>(Builder*, Expr, Values)>;

Values branch(Builder& builder, const Expr& condition, const BranchBody& then, const BranchBody& otherwise) {
  return graph::branch(
      builder, condition, [&](Builder& inner) { return then(&inner); },
      [&](Builder& inner) { return otherwise(&inner); });
}

Values repeat(Builder& builder, const Expr& count, const Values& initial, const LoopBody& body) {
  return graph::repeat(
      builder, count, initial, [&](Builder& inner, const Expr& index, const Values& carried) {
        auto [next, stacked] = body(&inner, index, carried);
        if (next.size() != carried.size())
          throw Error("the loop carries {} values, but its body gives {}", carried.size(), next.size());
        return graph::Iteration{std::move(next), std::move(stacked)};
      });
}

}  // namespace

void bind_graphs(nb::module_& module) {
  bind_expressions(module);
  bind_attributes(module);
  nb::class_<Value>(module, "Value")
      .def_static("constant", [](nb::handle data) { return graph::constant(to_tensor(data).clone()); })
      .def_prop_ro("dtype", [](const Value& self) { return numpy_name(self.dtype()); })
      .def_prop_ro("shape", &Value::shape, nb::rv_policy::copy)
      .def("text", [](const Value& self) { return to_string(self.type()); });
  nb::class_<graph::Function>(module, "Function")
      .def_ro("name", &graph::Function::name)
      .def("text", [](const graph::Function& self) { return to_string(self); });

  nb::class_<Builder>(module, "Builder")
      .def(nb::init<std::string>())
      .def("size",
           [](Builder& self, const std::string& name, int64_t typical) -> Expr {
             return self.size(name, typical);
           })
      .def("parameter", [](Builder& self, const std::string& name, std::string_view dtype,
                           const Shape& shape) { return self.parameter(name, {dtype_named(dtype), shape}); })
      .def("result", &Builder::result)
      .def("finish", &Builder::finish)
      .def("elements", &Builder::elements)
      .def("apply", [](Builder& self, std::string_view op,
                       const Values& inputs) { return graph::apply(self, operation_named(op), inputs); })
      .def("scalar",
           [](Builder& self, const Expr& value) {
             return graph::generate(self, "scalar", {}, [value](const graph::Indices&) { return value; });
           })
      .def("map", graph::map)
      .def("cast", [](Builder& self, const Value& input,
                      std::string_view dtype) { return graph::round_to(self, input, dtype_named(dtype)); })
      .def("broadcast_to", graph::broadcast_to)
      .def("reshape", graph::reshape)
      .def("transpose", graph::transpose)
      .def("slice",
           nb::overload_cast<Builder&, const Value&, size_t, const graph::Slice::Range&>(graph::slice))
      .def("concat", graph::concat)
      .def("pad", graph::pad)
      .def("gather", graph::gather)
      .def("matmul", [](graph::Builder& self, const graph::Value& left,
                        const graph::Value& right) { return graph::matmul(self, left, right); })
      .def("conv", graph::conv)
      .def("pool", graph::pool)
      .def("reduce", graph::reduce)
      .def("softmax", graph::softmax)
      .def("normalize", graph::normalize)
      .def("call", graph::call)
      .def("branch", branch)
      .def("repeat", repeat);
}

}  // namespace ingot::python
