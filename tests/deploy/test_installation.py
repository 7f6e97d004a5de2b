"""What is installed, as a user of it sees it."""

import re
import shlex

import numpy as np
import onnx
import pytest

from models.common import ROOT, run_program
from models.generated import ModelBuilder
from models.reference import run_reference

pytestmark = pytest.mark.unsanitized

EXAMPLES = ROOT / "examples/deploy"
SYSTEM = {"libc", "libm", "libstdc++", "libgcc_s"}
SENTENCES = [[101, 7592, 2088, 102], [101, 7592, 102]]


def install(build, folder, *components):
    """It is then moved, as it is when an archive is unpacked."""
    for component in components:
        run_program(
            ["cmake", "--install", build, "--component", component, "--prefix", folder / "a", "--strip"]
        )
    return (folder / "a").rename(folder / "moved")


@pytest.fixture(scope="module")
def runtime(build, tmp_path_factory):
    return install(build, tmp_path_factory.mktemp("runtime"), "runtime")


@pytest.fixture(scope="module")
def library(runtime):
    return next(runtime.rglob("libingot_runtime.so"))


@pytest.fixture(scope="module")
def everything(build, tmp_path_factory):
    return install(build, tmp_path_factory.mktemp("everything"), "runtime", "compiler")


@pytest.fixture(scope="module")
def examples(everything, program, tmp_path_factory):
    """The programs of an outside CMake project, by name."""
    folder = tmp_path_factory.mktemp("examples")
    run_program(["cmake", "-S", EXAMPLES, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={everything}"])
    run_program(["cmake", "--build", folder])
    return {
        name: program(folder / name)
        for name in ("compile_model", "custom_operators", "embed", "share_weights")
    }


def check_vectors(text, model, sentences):
    for line, tokens in zip(text.splitlines(), sentences, strict=True):
        ids = np.array([tokens])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        expected = run_reference(model, inputs).outputs[0][0, 0]
        np.testing.assert_allclose(np.array(line.split(), float), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["small", "minilm_xenova"])
def test_an_outside_project_compiles_and_runs(name, encoder, zoo_model, examples, tmp_path):
    model = encoder if name == "small" else zoo_model(name)
    assert examples["compile_model"](model, tmp_path / "model.ingot").stdout.endswith(" ms\n")
    check_vectors(examples["embed"](tmp_path / "model.ingot").stdout, model, SENTENCES[:1])
    check_vectors(examples["share_weights"](tmp_path / "model.ingot").stdout, model, SENTENCES)


def test_an_outside_project_has_operators_of_its_own(examples, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["com.example" : 1]>
        main (float[N] x) => (y) {
            t = com.example.ScaledSquare <scale = 0.5> (x)
            y = com.example.Distinct(t) }""")
    onnx.save(model, tmp_path / "model.onnx")
    assert examples["custom_operators"](tmp_path / "model.onnx").stdout.split() == ["0.5", "2", "4.5"]


def test_only_a_model_that_needs_the_text_library_opens_it(build, ingot, program, tmp_path):
    np.save(tmp_path / "x.npy", np.array(["ab", "c"]))

    def arguments_for(node):
        text = f'<ir_version: 10, opset_import: ["" : 21]> main (string[N] x) => (y) {{ y = {node} }}'
        onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
        ingot("compile", tmp_path / "model.onnx", "-o", artifact := tmp_path / f"{node[0]}.ingot")
        return artifact, "--input", f"x={tmp_path / 'x.npy'}"

    plain, regex = arguments_for("StringConcat(x, x)"), arguments_for('RegexFullMatch <pattern = "a."> (x)')
    prefix = install(build, tmp_path, "runtime")
    ingot_run = program(prefix / "bin/ingot-run")
    assert ingot_run(*regex).stdout.split()[-2:] == ["1", "0"]
    next(prefix.rglob("libingot_text.so*")).unlink()
    assert '"abab" "cc"' in ingot_run(*plain).stdout
    assert "(RegexFullMatch): it needs Ingot's text library" in ingot_run.error(*regex)


def test_errors_cross_the_libraries_edges(examples, encoder):
    assert "not an Ingot artifact" in examples["embed"].error(encoder)
    assert "not an Ingot artifact" in examples["share_weights"].error(encoder)
    assert "No such file" in examples["compile_model"].error("absent.onnx", "absent.ingot")


def test_plain_c_builds_with_pkg_config(ingot, library, program, encoder, tmp_path):
    search = f"PKG_CONFIG_PATH={library.parent / 'pkgconfig'}"
    flags = shlex.split(run_program(["env", search, "pkg-config", "--cflags", "--libs", "ingot"]))
    compiler = ["cc", "-std=c99", "-pedantic", "-Wall", "-Werror", f"-Wl,-rpath,{library.parent}"]
    run_program([*compiler, EXAMPLES / "embed.c", *flags, "-o", tmp_path / "embed"])
    ingot("compile", encoder, "-o", tmp_path / "model.ingot")
    check_vectors(program(tmp_path / "embed")(tmp_path / "model.ingot").stdout, encoder, SENTENCES[:1])


OPENS_THE_RUNTIME = """
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char** words) {
  void *runtime = dlopen(words[1], RTLD_NOW | RTLD_LOCAL), *executable, *vm;
  int (*load)(char*, void**) = dlsym(runtime, "ingot_load");
  int (*create)(void*, int, void**) = dlsym(runtime, "ingot_vm_create");
  char* (*error)(void) = dlsym(runtime, "ingot_last_error");
  puts(load(words[2], &executable) || create(executable, 1, &vm) ? error() : "loaded");
}
"""


def test_kernels_find_the_math_library_in_a_program_without_it(ingot, library, tmp_path):
    builder = ModelBuilder()
    x = builder.input("x", onnx.TensorProto.FLOAT, [3])
    onnx.save(builder.finish(builder.node("Atan", x), [3]), tmp_path / "model.onnx")
    ingot("compile", tmp_path / "model.onnx", "-o", tmp_path / "model.ingot")
    (tmp_path / "host.c").write_text(OPENS_THE_RUNTIME)
    run_program(["cc", tmp_path / "host.c", "-ldl", "-o", tmp_path / "host"])
    assert run_program([tmp_path / "host", library, tmp_path / "model.ingot"]) == "loaded\n"


def test_the_runtime_is_small_and_needs_only_the_system(runtime, library):
    assert library.stat().st_size <= 1 << 20
    for binary in (library, runtime / "bin/ingot-run"):
        needed = re.findall(r"\(NEEDED\).*\[(lib.+?)\.so", run_program(["readelf", "--dynamic", binary]))
        assert {"libc"} <= set(needed) <= SYSTEM


def headers_of(prefix):
    return {path: path.read_text() for path in sorted((prefix / "include").rglob("*.h"))}


def defined_symbols(*arguments):
    """Pairs of nm's letter for a symbol's kind and its name."""
    listing = run_program(["nm", "--demangle", "--defined-only", *arguments])
    return set(re.findall(r"^[0-9a-f]+ (\w) (.*)$", listing, re.MULTILINE))


def test_the_runtime_exports_its_headers_and_no_more(runtime, library):
    code = re.sub(r"//.*", "", "\n".join(headers_of(runtime).values()))
    classes = set(re.findall(r"^(?:class|struct) (\w+).*\{$", code, re.MULTILINE))
    functions = set(re.findall(r"^\S[^(\n]* (\w+)\(", code, re.MULTILINE))

    def is_declared(symbol):
        found = re.match(
            r"(?:(?:typeinfo|typeinfo name|vtable) for )?(?:ingot::\w+::(\w+)|(ingot_\w+))", symbol
        )
        return found and "fmt::" not in symbol and (found[1] or found[2]) in classes | functions

    exported = {name for _, name in defined_symbols("--dynamic", library)}
    assert [name for name in exported if not is_declared(name)] == []

    # The other way round, but for functions that only share a public one's name.
    compiled = {name for kind, name in defined_symbols(library.with_suffix(".a")) if kind == "T"}
    missing = {name.split("(")[0].split("[")[0] for name in filter(is_declared, compiled - exported)}
    stems = {re.split(r"[(\[]", name)[0].split("::")[-1] for name in exported}
    assert [name for name in missing if name.split("::")[-1] not in stems or name.count("::") > 2] == []
    assert {"ingot_load", "ingot_run", "typeinfo for ingot::runtime::Error"} <= exported


def test_the_headers_need_only_dlpack(everything, tmp_path):
    headers = headers_of(everything)
    libraries = {name for text in headers.values() for name in re.findall(r"#include <(\w+)/", text)}
    assert libraries == {"dlpack"}
    (tmp_path / "all.cpp").write_text("".join(f'#include "{path}"\n' for path in headers))
    run_program(["c++", "-std=c++20", "-fsyntax-only", f"-I{everything}/include", tmp_path / "all.cpp"])
