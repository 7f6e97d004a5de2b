#include "runtime/cuda/product.h"

#include <utility>

namespace ingot::runtime::cuda {
namespace {

constexpr std::string_view kPrefix = "cublas.";
constexpr std::pair<std::string_view, bool Product::*> kFlags[] = {
    {".tf32", &Product::rounds_to_tf32},
    {".transpose_left", &Product::transposes_left},
    {".transpose_right", &Product::transposes_right},
    {".bias", &Product::has_bias},
    {".addend", &Product::has_addend},
};
constexpr std::pair<std::string_view, Product::Activation> kActivations[] = {
    {".relu", Product::Activation::Relu},
    {".gelu_tanh", Product::Activation::GeluTanh},
};

}  // namespace

std::string symbol_of(const Product& product) {
  std::string symbol(kPrefix);
  symbol += name_of(product.dtype);
  for (const auto& [word, flag] : kFlags) {
    if (product.*flag) symbol += word;
  }
  for (const auto& [word, activation] : kActivations) {
    if (product.activation == activation) symbol += word;
  }
  return symbol;
}

std::optional<Product> parse_product(std::string_view symbol) {
  if (!symbol.starts_with(kPrefix)) return std::nullopt;
  const std::string_view rest = symbol.substr(kPrefix.size());
  const std::optional<DType> dtype = parse_dtype(rest.substr(0, rest.find('.')));
  if (!dtype || !is_float(*dtype)) return std::nullopt;
  Product product{*dtype};
  for (const auto& [word, flag] : kFlags) product.*flag = rest.find(word) != std::string_view::npos;
  for (const auto& [word, activation] : kActivations) {
    if (rest.ends_with(word)) product.activation = activation;
  }
  return symbol_of(product) == symbol ? std::optional(product) : std::nullopt;
}

}  // namespace ingot::runtime::cuda
