#include "vm/profile_report.h"

#include "runtime/table.h"
#include "runtime/text.h"

namespace ingot::vm {
namespace {

using runtime::Column;
using runtime::join;
using runtime::Row;

/// Such as "/layer1/conv1/Conv +2". The first node is the one to recognise a kernel by.
std::string summarise_nodes(const std::vector<OnnxNode>& nodes) {
  if (nodes.empty()) return "";
  return nodes.size() == 1 ? nodes[0].name : fmt::format("{} +{}", nodes[0].name, nodes.size() - 1);
}

std::string csv_cell(const std::string& text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char character : text) cell.append(character == '"' ? 2 : 1, character);
  return cell + '"';
}

}  // namespace

std::string profile_table(const Profile& profile, size_t width) {
  const auto costs = [&](const auto& entry) {
    return Row{fmt::format("{:.3f}", entry.total_ms),
               fmt::format("{:.1f}%", 100 * entry.total_ms / profile.total_ms), std::to_string(entry.calls)};
  };
  const auto table = [&](const std::vector<Column>& labels, const std::vector<Row>& rows) {
    std::vector<Column> columns{{"ms", Column::Number}, {"share", Column::Number}, {"calls", Column::Number}};
    columns.insert(columns.end(), labels.begin(), labels.end());
    return format_table(columns, rows, width);
  };

  std::vector<Row> kernels;
  double kernel_ms = 0;
  for (const KernelProfile& kernel : profile.kernels) {
    Row& row = kernels.emplace_back(costs(kernel));
    row.insert(row.end(), {kernel.site.name, summarise_nodes(kernel.site.nodes), kernel.site.shapes});
    kernel_ms += kernel.total_ms;
  }
  std::vector<Row> operators;
  for (const OperatorProfile& group : group_by_operator(profile)) {
    operators.emplace_back(costs(group)).push_back(group.op_type);
  }

  std::vector<Column> labels{{"kernel"}, {"ONNX nodes", Column::Path}};
  // In a narrow terminal, shapes would leave too little of the names to recognise.
  if (width >= 100) labels.push_back({"shapes"});
  return fmt::format("{}\n{}\n{:.3f} ms an inference, {:.3f} ms in kernels\nruns: {}, threads: {}\n",
                     table(labels, kernels), table({{"operator"}}, operators), profile.total_ms, kernel_ms,
                     profile.runs, profile.threads);
}

std::string profile_csv(const Profile& profile) {
  std::string text = "name,op_type,onnx_nodes,shapes,calls,total_ms\n";
  for (const KernelProfile& kernel : profile.kernels) {
    const CallSite& site = kernel.site;
    const Row labels{site.name, operator_of(site), join(site.nodes, ";", &OnnxNode::name), site.shapes};
    text += fmt::format("{},{},{:.6f}\n", join(labels, ",", csv_cell), kernel.calls, kernel.total_ms);
  }
  return text;
}

}  // namespace ingot::vm
