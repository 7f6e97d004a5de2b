#include "plan/scalar_work.h"

#include <map>

#include "plan/vocabulary.h"

namespace ingot::plan {
namespace {

struct Stores {
  double count = 0;
  bool has_vectors = false;
};

void count_stores(const Stmt& statement, double times, std::map<std::string, Stores>& by_buffer) {
  if (const auto* store = statement.as<Store>()) {
    Stores& stores = by_buffer[store->buffer->name];
    stores.count += times;
    visit(store->value, [&](const Expr& part) { stores.has_vectors |= part.lanes() > 1; });
  }
  if (const auto* loop = statement.as<For>()) times *= static_cast<double>(estimate(loop->extent));
  for_each_child(statement, [&](const Stmt& child) { count_stores(child, times, by_buffer); });
}

}  // namespace

std::vector<std::string> find_scalar_work(const Function& lowered) {
  // Fewer are over before vectors could pay.
  constexpr double kFewestStores = 1024;
  std::map<std::string, Stores> by_buffer;
  count_stores(lowered.body, 1, by_buffer);
  double all = 0;
  for (const auto& [name, stores] : by_buffer) all += stores.count;
  std::vector<std::string> scalar;
  for (const auto& [name, stores] : by_buffer) {
    if (!stores.has_vectors && stores.count >= std::max(all / 4, kFewestStores)) scalar.push_back(name);
  }
  return scalar;
}

}  // namespace ingot::plan
