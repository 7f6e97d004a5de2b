#include "frontend/ranks/specialize.h"

#include <algorithm>
#include <memory>
#include <unordered_set>

#include "frontend/control/branches.h"

namespace ingot::frontend {
namespace {

/// A region of more paths than this ends where it would have to fork again, and the next starts afresh. So
/// ranks that vary independently add to the code, and do not multiply it.
constexpr size_t kMostPathsToFork = 4;

/// For each name, the position of the last node that reads it; and the names of the outputs.
struct Readers {
  explicit Readers(const OnnxGraph& graph) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      for (const std::string_view name : names_read(graph.nodes[i])) last[name] = i;
    }
    for (const OnnxParameter& output : graph.outputs) outputs.insert(output.name);
  }
  bool is_read_from(std::string_view name, size_t position) const {
    const auto found = last.find(name);
    return found != last.end() && found->second >= position;
  }

  std::unordered_map<std::string_view, size_t> last;
  std::unordered_set<std::string_view> outputs;
};

std::vector<std::string> operands_of(const OnnxNode& node) {
  const std::vector<std::string_view> names = names_read(node);
  return {names.begin(), names.end()};
}

/// The first of these that has several possible ranks, or null.
const std::string* first_open(const Scope& scope, const std::vector<std::string>& names) {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) {
    const Datum* datum = scope.find(name);
    return datum != nullptr && !datum->cases.empty();
  });
  return found == names.end() ? nullptr : &*found;
}

/// Whether later nodes lose nothing that they may need at compile time, if they cannot tell the two apart.
bool is_alike(const Datum& one, const Datum& other) {
  if (one.sequence && other.sequence) return one.sequence->is_packed() && other.sequence->is_packed();
  if (!one.tensor || !other.tensor || !one.cases.empty() || !other.cases.empty()) return false;
  const auto may_be_sizes = [](const Value& value) {
    return !is_float(value.dtype()) && (value->data || value->elements);
  };
  if (may_be_sizes(one.tensor) || may_be_sizes(other.tensor))
    return one.tensor == other.tensor || hold_same_sizes(one.tensor, other.tensor);
  return one.tensor.rank() == other.tensor.rank();
}

/// One combination of ranks. It is a leaf of the region's tree until it forks.
struct Path {
  Path(const Scope& outer, std::string name, const Expr& condition)
      : side(outer.builder, std::move(name), condition), scope{side.builder, &outer} {}

  Side side;
  Scope scope;
  /// Both or neither.
  std::unique_ptr<Path> then;
  std::unique_ptr<Path> otherwise;
  /// How many names the region had defined when it forked.
  size_t shared_names = 0;
};

/// A run of nodes that are converted on several paths. Nodes among them that need nothing from it are
/// converted once, before it.
class Region {
 public:
  Region(const OnnxGraph& graph, const Readers& readers, Scope& scope, const NodeConverter& convert)
      : graph_(graph),
        readers_(readers),
        scope_(scope),
        convert_(convert),
        root_(scope, "region", tir::boolean(true)) {}

  /// Starts at a node, and returns the position of the first that it has not converted.
  size_t run(size_t first) {
    position_ = first;
    do {
      step();
      ++position_;
    } while (position_ < graph_.nodes.size() && !have_ranks_met() && can_continue());
    close(root_);
    if (root_.side.fault) std::rethrow_exception(root_.side.fault);
    scope_.builder.absorb(root_.side.builder);
    for (const std::string& name : needed_names(0)) scope_.names[name] = root_.scope.names.at(name);
    return position_;
  }

 private:
  const OnnxNode& node() const { return graph_.nodes[position_]; }

  void step() {
    const std::vector<std::string> operands = operands_of(node());
    if (!is_tied(operands) && first_open(scope_, operands) == nullptr) return convert_(node(), scope_);
    versions_ = 0;
    for (Path* path : leaves()) convert_on(*path, operands);
    const std::vector<Path*> paths = leaves();
    for (const std::string& name : node().outputs) {
      // Besides those that are omitted, a dry run may lack the outputs of a node that has failed.
      const auto lacks_it = [&](const Path* path) { return !path->scope.names.contains(name); };
      if (name.empty() || std::ranges::any_of(paths, lacks_it)) continue;
      defined_.push_back(name);
      live_.push_back(name);
      own_names_.insert(name);
    }
  }

  void convert_on(Path& path, const std::vector<std::string>& operands) {
    path.side.attempt([&] { narrow(path, operands); });
    if (path.side.fault) return;
    if (const std::string* name = first_open(path.scope, operands)) {
      fork(path, *name);
      convert_on(*path.then, operands);
      convert_on(*path.otherwise, operands);
      return;
    }
    if (++versions_ > kMostVersions) {
      throw Refusal(
          R"(node "{}" ({}): its operands have more than {} combinations of ranks; fix the sizes that )"
          "decide them with --dim or --shape",
          node().name, node().op_type, kMostVersions);
    }
    path.side.attempt([&] { convert_(node(), path.scope); });
  }

  /// Drops the ranks that the path's conditions rule out.
  static void narrow(Path& path, const std::vector<std::string>& operands) {
    for (const std::string& name : operands) {
      const Datum* datum = path.scope.find(name);
      if (datum != nullptr && !datum->cases.empty())
        path.scope.names[name] = with_cases(path.side.builder, *datum, datum->cases);
    }
  }

  /// Parts an operand's first case from its others.
  void fork(Path& path, const std::string& name) {
    const Datum& datum = *path.scope.find(name);
    const auto branch_off = [&](const char* label, const Expr& condition,
                                const std::vector<ShapeCase>& cases) {
      auto next = std::make_unique<Path>(path.scope, label, condition);
      next->side.attempt([&] { next->scope.names[name] = with_cases(next->side.builder, datum, cases); });
      return next;
    };
    const ShapeCase& first = datum.cases.front();
    path.then = branch_off("then", first.condition, {first});
    path.otherwise = branch_off("else", ~first.condition, {datum.cases.begin() + 1, datum.cases.end()});
    path.shared_names = defined_.size();
    own_names_.insert(name);
  }

  /// Those without a fault.
  std::vector<Path*> leaves() {
    std::vector<Path*> found;
    for (std::vector<Path*> pending{&root_}; !pending.empty();) {
      Path* path = pending.back();
      pending.pop_back();
      if (path->then) {
        pending.insert(pending.end(), {path->otherwise.get(), path->then.get()});
      } else if (!path->side.fault) {
        found.push_back(path);
      }
    }
    return found;
  }

  bool is_tied(const std::vector<std::string>& operands) const {
    return std::ranges::any_of(operands, [&](const std::string& name) { return own_names_.contains(name); });
  }

  bool have_ranks_met() {
    const std::vector<Path*> paths = leaves();
    if (paths.size() < 2) return true;
    std::erase_if(live_, [&](const std::string& name) { return !readers_.is_read_from(name, position_); });
    return std::ranges::all_of(live_, [&](const std::string& name) {
      const Datum& first = *paths[0]->scope.find(name);
      return std::ranges::all_of(paths,
                                 [&](const Path* path) { return is_alike(first, *path->scope.find(name)); });
    });
  }

  bool can_continue() {
    const std::vector<std::string> operands = operands_of(node());
    const std::vector<Path*> paths = leaves();
    const auto may_fork = [&](const Path* path) { return first_open(path->scope, operands) != nullptr; };
    return std::ranges::none_of(paths, may_fork) || (is_tied(operands) && paths.size() <= kMostPathsToFork);
  }

  /// Of the names that the region has defined from some point on, those that are needed after it.
  std::vector<std::string> needed_names(size_t first) const {
    std::vector<std::string> names(defined_.begin() + first, defined_.end());
    std::erase_if(names, [&](const std::string& name) {
      return !readers_.is_read_from(name, position_) && !readers_.outputs.contains(name);
    });
    return names;
  }

  /// Joins all that has forked from a path.
  void close(Path& path) {
    if (!path.then) return;
    const std::vector<std::string> names = needed_names(path.shared_names);
    for (Path* part : {path.then.get(), path.otherwise.get()}) {
      close(*part);
      if (part->side.fault) continue;
      for (const std::string& name : names) part->side.results.push_back(*part->scope.find(name));
    }
    // The branch is no node of the model's, and a fault already names its own.
    path.side.builder.set_origins({});
    path.side.attempt([&] {
      const std::vector<Datum> results = join(path.side.builder, path.then->side, path.otherwise->side);
      for (size_t i = 0; i < names.size(); ++i) path.scope.names[names[i]] = results[i];
    });
  }

  const OnnxGraph& graph_;
  const Readers& readers_;
  Scope& scope_;
  const NodeConverter& convert_;
  Path root_;
  size_t position_ = 0;
  /// Of the present node.
  size_t versions_ = 0;
  /// The outputs of its nodes, in order; and those of them that may still be read.
  std::vector<std::string> defined_;
  std::vector<std::string> live_;
  /// The names that differ from path to path.
  std::unordered_set<std::string> own_names_;
};

}  // namespace

void convert_nodes(const OnnxGraph& graph, Scope& scope, const NodeConverter& convert) {
  std::optional<Readers> readers;
  for (size_t position = 0; position < graph.nodes.size();) {
    if (first_open(scope, operands_of(graph.nodes[position])) == nullptr) {
      convert(graph.nodes[position++], scope);
      continue;
    }
    if (!readers) readers.emplace(graph);
    position = Region(graph, *readers, scope, convert).run(position);
  }
}

}  // namespace ingot::frontend
