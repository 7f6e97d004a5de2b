// The whole pipeline, from the top of the file to the bottom: graph passes, legalization, schedules,
// lowering, machine code, bytecode.

#include "driver/compile.h"

#include "codegen/bytecode/program_emitter.h"
#include "codegen/gpu_kernel.h"
#include "codegen/target.h"
#include "driver/kernel_set.h"
#include "driver/loaded_model.h"
#include "driver/model_memory.h"
#include "driver/node_ledger.h"
#include "driver/parallel.h"
#include "driver/precision/layers.h"
#include "driver/precision/search.h"
#include "driver/recorded_choices.h"
#include "driver/reporter.h"
#include "driver/tuner_hooks.h"
#include "driver/variants.h"
#include "frontend/import.h"
#include "graph/ir/control_flow.h"
#include "graph/passes/passes.h"
#include "plan/algorithms/offload_products.h"
#include "plan/algorithms/trees.h"
#include "plan/algorithms/winograd.h"
#include "plan/gpu/gpu_rules.h"
#include "plan/layout/words.h"
#include "plan/legalize.h"
#include "plan/regions/regions.h"
#include "plan/scalar_work.h"
#include "plan/schedule.h"
#include "runtime/io/mapped_file.h"
#include "tir/lower/lower.h"
#include "tir/text/printer.h"
#include "vm/bytecode/disassembler.h"
#include "vm/key_value_cache.h"
#include "vm/virtual_machine.h"

namespace ingot::driver {
namespace {

std::vector<Tensor> evaluate_on_host(const graph::Function& function);

tir::Target target_of(const CompileOptions& options) {
  tir::Target target = codegen::find_target(options.target);
  target.shares_weights = options.shares_weights;
  const bool gains_by_tf32 =
      checked_precision(options.precision) == "fast" && target.gpu && target.gpu->capability >= 80;
  if (!options.tf32 && !gains_by_tf32) return target;
  if (!target.gpu) throw Error("tf32 is for CUDA targets, and the target is {}", options.target);
  return target.gpu->allow_tf32 ? target : codegen::find_target(options.target + "+tf32");
}

/// Whether what depends on constants alone is computed at compile time. It is not while that itself is being
/// done.
enum class Weights : uint8_t { Folded, Computed };

class Compiler {
 public:
  explicit Compiler(const CompileOptions& options, Edit edit = nullptr)
      : options_(options),
        edit_(std::move(edit)),
        target_(target_of(options)),
        reporter_(options),
        recorded_(options, target_) {}

  template <typename Model>
  graph::Function import(const Model& model) {
    reporter_.begin("importing", 1);
    const frontend::ImportOptions options{.shapes = options_.shapes,
                                          .dims = options_.dims,
                                          .track_tensors = options_.track_tensors,
                                          .on_node = std::bind_front(&NodeLedger::imported, &ledger_),
                                          .untied = options_.untied,
                                          .on_tensor = std::bind_front(&ModelMemory::add, &model_memory_)};
    graph::Function function = frontend::import_onnx(model, options);
    reporter_.lap("import", stopwatch_);
    return function;
  }

  graph::Function optimize(graph::Function function, bool is_body = false) {
    const bool is_gpu = target_.gpu.has_value();
    function = graph::transform_bodies(is_gpu ? function : graph::widen_control_flow(function),
                                       [this](const auto& body) { return optimize(body, true); });

    using Pass = std::function<graph::Function(const graph::Function&)>;
    const auto with = [](auto pass, auto argument) -> Pass {
      return [=](const graph::Function& input) { return pass(input, argument); };
    };
    std::vector<std::pair<std::string_view, Pass>> passes{
        {"eliminate_dead_code", graph::eliminate_dead_code}};
    if (options_.optimize) {
      passes.insert(
          passes.end(),
          {
              {"eliminate_common_subexpressions", graph::eliminate_common_subexpressions},
              {"propagate_layouts", graph::propagate_layouts},
              {"recognize_normalizations", graph::recognize_normalizations},
              {"absorb_padding", graph::absorb_padding},
              {"recognize_quantized_products",
               with(graph::recognize_quantized_products, plan::left_bytes_of(target_))},
              {"keep_weights_narrow", graph::keep_weights_narrow},
              {"fold_scales", graph::fold_scales},
              {"skip_padding", is_gpu ? std::identity() : Pass(graph::skip_padding)},
              {"recognize_attention", graph::recognize_attention},
              {"merge_parallel_products", graph::merge_parallel_products},
              {"offload_products", options_.cublas ? with(plan::offload_products, target_) : std::identity()},
              {"fold_filters", is_gpu ? std::identity() : Pass([&](const auto& input) {
                 return fold_filters(input, is_body);
               })},
              {"lay_out_trees", is_gpu ? std::identity() : with(plan::lay_out_trees, target_)},
              {"encode_bytes", with(plan::encode_bytes, target_)},
              {"eliminate_common_subexpressions", graph::eliminate_common_subexpressions},
          });
    }
    // A GPU rounds 16-bit floats where they leave a kernel.
    passes.emplace_back("skip_rounding", [&](const graph::Function& input) {
      return is_gpu ? graph::skip_rounding(input, [&] { return plan::find_stored_values(input); })
                    : graph::skip_rounding(input);
    });
    if (options_.optimize) passes.emplace_back("append_in_loops", graph::append_in_loops);
    reporter_.begin("optimizing", passes.size());
    dump_graph(function, "input");
    for (const auto& [name, pass] : passes) {
      ledger_.before_pass(function, name);
      function = pass(function);
      reporter_.lap(name, stopwatch_);
      dump_graph(function, name);
      reporter_.step();
    }
    graph::verify(function);
    if (const std::optional<graph::Leeway> leeway = leeway_of(options_); leeway && !is_body)
      function = with_leeway(std::move(function), [&](const graph::Node&) { return leeway; });
    if (edit_ && !is_body) function = edit_(std::move(function));
    if (options_.optimize) constants_.merge(graph::find_constants(function, allowance_));
    return function;
  }

  vm::Executable generate(std::vector<graph::Function> functions, Weights weights = Weights::Folded) {
    // A decoder gets a second entry point, with the same weights and nearly the same kernels.
    if (functions.size() == 1 && functions[0].name == vm::kMainFunction && !options_.after_legalize) {
      if (auto cached = graph::with_cache_in_place(functions[0], std::string(vm::kCachedFunction)))
        functions.push_back(std::move(*cached));
    }
    for (graph::Function& function : functions) {
      ledger_.before_pass(function, "legalize");
      function = legalize(function, weights);
    }
    reporter_.lap("legalize", stopwatch_);
    functions = fold_constants(std::move(functions));
    reporter_.lap("fold_constants", stopwatch_);

    KernelSet kernels;
    for (graph::Function& function : functions) {
      ledger_.legalized(function);
      if (options_.after_legalize) function = options_.after_legalize(function);
      dump_graph(function, "legalize");
      kernels.add(function);
    }
    const std::vector<codegen::CompiledKernel> compiled = compile_all(kernels);
    stopwatch_ = {};
    codegen::ProgramEmitter emitter(target_, link(compiled), [&](const graph::CallKernel& call) -> auto& {
      return compiled[kernels.index_of(call)];
    });
    reporter_.lap("link", stopwatch_);
    for (const graph::Function& function : functions) emitter.add_function(function);
    vm::Program program = emitter.finish();
    model_memory_.copy_out(program.constants);
    for (size_t i = 0; i < compiled.size(); ++i) {
      const KernelSet::Kernel& kernel = kernels.kernels()[i];
      if (!compiled[i].schedule.empty())
        program.schedules.push_back({kernel.program.name, compiled[i].schedule});
      program.precisions.push_back({kernel.program.name, precision_of(*kernel.call, target_)});
    }
    program.absent_nodes = ledger_.absent_from(program.call_sites);
    reporter_.lap("emit bytecode", stopwatch_);
    reporter_.dump("bytecode.txt", [&] { return vm::disassemble(program); });
    return vm::Executable(std::move(program));
  }

 private:
  graph::Function fold_filters(const graph::Function& function, bool is_body) {
    const auto gives_one_of = [](const graph::ValueSet& values) {
      return [&](const graph::Node& node) {
        return std::ranges::any_of(node.outputs, [&](const auto& output) { return values.contains(output); });
      };
    };
    const graph::ValueSet filters =
        graph::find_constants(function, allowance_, gives_one_of(plan::find_winograd_filters(function)));
    try {
      return graph::fold_constants({function}, gives_one_of(filters), evaluate_on_host).front();
    } catch (const Error&) {
      if (!is_body) throw;
      return function;
    }
  }

  graph::Function legalize(const graph::Function& outer, Weights weights) {
    const graph::Function function = graph::transform_bodies(outer, [&](const graph::Function& body) {
      const graph::Function legal = legalize(body, weights);
      try {
        return fold_constants({legal}).front();
      } catch (const Error&) {
        // A branch or a loop may never run, so its faults are left to the run.
        return plan::legalize(legal, target_, nullptr);
      }
    });
    if (!options_.optimize) return plan::legalize_plainly(function);
    return recorded_.follow(
        plan::legalize(function, target_, weights == Weights::Folded ? &constants_ : nullptr));
  }

  /// After legalization, the operators that are left are those that compute weights.
  static std::vector<graph::Function> fold_constants(std::vector<graph::Function> functions) {
    return graph::fold_constants(
        std::move(functions), [](const graph::Node& node) { return !node.op->is_instruction(); },
        evaluate_on_host);
  }

  codegen::CompiledKernel compile_one(const KernelSet::Kernel& kernel) const {
    tir::Function program = kernel.program;
    const auto dump = [&](const char* suffix) {
      reporter_.dump(program.name + suffix, [&] { return tir::to_string(program); });
    };
    dump(".tir");
    if (auto library = target_.gpu ? codegen::as_library_kernel(program) : std::nullopt) return *library;
    runtime::Stopwatch stopwatch;
    vm::Scheduler scheduler = kernel.call->is_scheduled ? vm::Scheduler::Hand : vm::Scheduler::None;
    std::vector<std::string> decisions;
    if (options_.optimize && !kernel.call->is_scheduled) {
      const tir::Schedule* recorded = recorded_.schedule_of(program);
      tir::Knobs usual;
      const auto [schedule, made] = recorded != nullptr ? plan::Scheduled{*recorded}
                                                        : plan::schedule_kernel(*kernel.call, target_, usual);
      for (const plan::Decision& decision : made) decisions.push_back(to_string(decision));
      reporter_.dump(program.name + ".schedule",
                     [&, &schedule = schedule] { return tir::to_string(schedule.trace()); });
      program = schedule.function();
      program.name = kernel.program.name;
      for (const std::string& block :
           target_.gpu ? plan::gpu::find_serial_work(program) : std::vector<std::string>())
        decisions.push_back("serial: " + block);
      scheduler = recorded != nullptr ? vm::Scheduler::Record : vm::Scheduler::Rule;
    }
    reporter_.lap("schedule kernels", stopwatch);
    dump(".scheduled.tir");
    program = tir::lower(program, target_);
    reporter_.lap("lower kernels", stopwatch);
    dump(".lowered.tir");
    codegen::CompiledKernel result = codegen::compile_kernel(program, target_, reporter_.dumps());
    reporter_.lap("generate machine code", stopwatch);
    result.scheduler = scheduler;
    for (const std::string& buffer :
         decisions.empty() || target_.gpu ? std::vector<std::string>() : plan::find_scalar_work(program))
      decisions.push_back("scalar: " + buffer);
    result.schedule = std::move(decisions);
    reporter_.dump(program.name + ".ll", [&] { return result.llvm_text; });
    reporter_.dump(program.name + (target_.gpu ? ".ptx" : ".s"), [&] { return result.assembly; });
    return result;
  }

  std::vector<codegen::CompiledKernel> compile_all(const KernelSet& kernels) {
    const size_t count = kernels.kernels().size();
    reporter_.begin("compiling kernels", count);
    std::vector<codegen::CompiledKernel> compiled(count);
    for_each_in_parallel(count, [&](size_t i) {
      const KernelSet::Kernel& kernel = kernels.kernels()[i];
      const auto compile = [&] { return compile_one(kernel); };
      const bool is_watched = options_.tuner != nullptr && options_.tuner->around_kernel;
      compiled[i] = is_watched ? options_.tuner->around_kernel(kernel.program, compile) : compile();
      reporter_.step();
    });
    return compiled;
  }

  std::string link(const std::vector<codegen::CompiledKernel>& kernels) const {
    if (target_.gpu) {
      if (!options_.objects.empty())
        throw Error("object files hold code for a CPU, and the target is {}", target_.name);
      return codegen::bundle_gpu_kernels(kernels, *target_.gpu);
    }
    if (kernels.empty()) return "";
    std::vector<std::string> objects;
    for (const codegen::CompiledKernel& kernel : kernels) objects.push_back(kernel.object);
    for (const std::string& path : options_.objects) objects.emplace_back(runtime::MappedFile(path).text());
    return codegen::link(objects);
  }

  void dump_graph(const graph::Function& function, std::string_view stage) {
    reporter_.dump(fmt::format("{:02}_{}.graph", graphs_dumped_++, stage),
                   [&] { return graph::to_string(function); });
  }

  const CompileOptions& options_;
  Edit edit_;
  tir::Target target_;
  Reporter reporter_;
  RecordedChoices recorded_;
  runtime::Stopwatch stopwatch_;
  NodeLedger ledger_;
  ModelMemory model_memory_;
  graph::ValueSet constants_;
  graph::Cost allowance_ = graph::kFoldingAllowance;
  int graphs_dumped_ = 0;
};

/// Large constants are folded by the back half of this same compiler.
std::vector<Tensor> evaluate_on_host(const graph::Function& function) {
  const CompileOptions options;
  vm::VirtualMachine machine(Compiler(options).generate({function}, Weights::Computed));
  const std::span<const Tensor> results = machine.run_positional({});
  return {results.begin(), results.end()};
}

/// `functions_of` gives the functions as they are before any pass.
vm::Executable compile_functions(const CompileOptions& options,
                                 const std::function<std::vector<graph::Function>(Compiler&)>& functions_of) {
  const auto compile_edited = [&](const CompileOptions& given, const Edit& edit) {
    Compiler compiler(given, edit);
    std::vector<graph::Function> functions = functions_of(compiler);
    if (edit && functions.size() != 1) throw Error("max_error takes one function, not {}", functions.size());
    for (graph::Function& function : functions) function = compiler.optimize(std::move(function));
    return compiler.generate(std::move(functions));
  };
  return compile_variants(options, [&](const CompileOptions& variant) {
    const bool has_budget = variant.max_error || !variant.samples.empty();
    return has_budget ? fit_budget(variant, compile_edited) : compile_edited(variant, nullptr);
  });
}

template <typename Model>
vm::Executable compile_onnx(const Model& model, const CompileOptions& options) {
  return compile_functions(options, [&](Compiler& compiler) { return std::vector{compiler.import(model)}; });
}

}  // namespace

vm::Executable compile(const std::string& onnx_path, const CompileOptions& options) {
  return compile_onnx(onnx_path, options);
}

vm::Executable compile(std::span<const std::byte> onnx_bytes, const CompileOptions& options) {
  return compile_onnx(onnx_bytes, options);
}

vm::Executable compile_loaded(const frontend::OnnxModel& model, const CompileOptions& options) {
  return compile_onnx(model, options);
}

vm::Executable compile(const std::vector<graph::Function>& functions, const CompileOptions& options) {
  return compile_functions(options, [&](Compiler&) { return functions; });
}

}  // namespace ingot::driver
