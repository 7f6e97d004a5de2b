"""Where the provider gets weights from, and where it keeps what it has compiled of them."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.provider.support import (
    CPU,
    INGOT,
    check,
    dense_model,
    open_session,
    parse,
    random,
    session_options,
    split_model,
)

FEED = {"x": random(3, 64)}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Lists the default cache."""
    monkeypatch.setenv("INGOT_CACHE", str(tmp_path / "cache"))
    return lambda: list(tmp_path.glob("cache/artifacts/*"))


def saved(model, path, **options):
    onnx.save(model, path, **options)
    return path


def outcome(lines):
    [line] = [line for line in lines if line.startswith("partition 1 was")]
    return line.removeprefix("partition 1 was ")


def test_the_cache_is_keyed_on_all_that_matters(tmp_path, cache, log):
    database = tmp_path / "tuning.jsonl"
    database.write_text("")
    sigmoid = dense_model()
    sigmoid.graph.node[1].op_type = "Sigmoid"
    uses = [
        (dense_model(), {}),
        (dense_model(seed=1), {}),
        (sigmoid, {}),
        (dense_model(), {"untie": "n"}),
        (dense_model(), {"tuning_database": database}),
        (dense_model(), {"tuning_database": database, "tuning_threads": 13}),
    ]
    for expected in ("compiled", "found in the cache"):
        for model, options in uses:
            check(open_session(saved(model, tmp_path / "m.onnx"), **options), model, FEED)
            assert outcome(log()) == expected
    assert len(cache()) == len(uses)


def test_the_cache_can_be_moved_or_turned_off(tmp_path, cache, log):
    path = saved(dense_model(), tmp_path / "m.onnx")
    for nowhere in ("", None):
        open_session(path, cache_directory=nowhere)
    open_session(path, cache_directory=tmp_path / "own")
    assert (len(cache()), len(list(tmp_path.glob("own/*.ingot")))) == (0, 1)
    check(open_session(path, cache_directory=path / "no folder"), path, FEED)
    assert any(line.startswith("partition 1 is not cached") for line in log())


def test_a_session_does_not_need_its_files_again(tmp_path):
    model = parse(
        "m (float[n, 64] x, float[n, 1] z) => (float[?, 300] y) { p = MatMul(x, w)\n y = Add(p, z) }",
        w=random(64, 300) / 8,
    )
    whole = model.SerializeToString()
    session = open_session(saved(model, tmp_path / "m.onnx", save_as_external_data=True, location="data"))
    with (tmp_path / "data").open("r+b") as data:
        data.write(bytes(64 * 300 * 4))
    check(session, whole, FEED | {"z": random(3, 1)}, FEED | {"z": random(1, 1)})


def test_weights_from_memory_are_used_and_not_written(tmp_path, cache, log):
    check(open_session(dense_model()), dense_model(), FEED)

    path = saved(dense_model(), tmp_path / "m.onnx", save_as_external_data=True, location="data")
    other = onnx.numpy_helper.to_array(dense_model(seed=1).graph.initializer[0]).copy()
    value = onnxruntime.OrtValue.ortvalue_from_numpy(other)
    given, in_file = session_options(), session_options()
    given.add_initializer("w", value)
    in_file.add_external_initializers_from_files_in_memory(["data"], [other], [other.nbytes])
    for options in (given, in_file):
        check(open_session(path, options), dense_model(seed=1), FEED)
    assert log().count("partition 1 has run in Ingot") == 3

    external = session_options()
    external.add_external_initializers(["w"], [value])
    check(open_session(path, external), dense_model(seed=1), FEED)
    assert cache() == []


def test_the_provider_writes_none_of_the_files_that_the_options_ask_for(tmp_path):
    options = session_options(enable_profiling=True, profile_file_prefix=str(tmp_path / "profile"))
    session = open_session(dense_model(), options)
    session.run(None, FEED)
    assert [session.end_profiling()] == [str(path) for path in tmp_path.iterdir()]


@pytest.mark.unsanitized
def test_weights_may_pass_two_gigabytes(tmp_path, log):
    rows, width = 2**19 + 3, 1024
    with (tmp_path / "data").open("wb") as data:
        data.seek((rows - 1) * width * 4)
        data.write(random(width).tobytes())
    model = parse(f"m (int64[n] x) => (float[n, {width}] y) {{ y = Gather(table, x) }}")
    table = model.graph.initializer.add(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, width])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="data")
    session = open_session(saved(model, tmp_path / "m.onnx"), cache_directory="")
    np.testing.assert_array_equal(
        session.run(None, {"x": np.array([-1, 0])})[0], [random(width), np.zeros(width)]
    )
    assert "partition 1 has run in Ingot" in log()


def write_context(model, folder, entries, **options):
    folder.mkdir()
    source = saved(model, folder / "m.onnx")
    session = open_session(source, session_options({"ep.context_enable": 1, **entries}), **options)
    source.unlink()
    return session


@pytest.mark.parametrize(("embed_mode", "artifacts"), [(0, 2), (1, 0)])
def test_a_context_model_starts_with_no_compile(embed_mode, artifacts, tmp_path, cache, log):
    feeds = [{"x": random(n, 4, 512)} for n in (1, 6)]
    writer = write_context(split_model(), tmp_path / "made", {"ep.context_embed_mode": embed_mode})
    check(writer, split_model(), *feeds)
    folder = (tmp_path / "made").rename(tmp_path / "moved")
    assert len(list(folder.glob("*.ingot"))) == artifacts
    context = onnx.load(folder / "m_ctx.onnx")
    assert [node.op_type for node in context.graph.node] == ["EPContext", "SampleOp", "EPContext"]
    assert not context.graph.initializer

    log()
    check(open_session(folder / "m_ctx.onnx"), split_model(), *feeds)
    assert [line.split('" ')[1] for line in log()] == ["was loaded with no compile"] * 2
    assert cache() == []


def test_onnx_runtimes_compiler_writes_a_context_model(tmp_path):
    options = session_options()
    options.add_provider_for_devices(
        [each for each in onnxruntime.get_ep_devices() if each.ep_name == INGOT], {}
    )
    compiler = onnxruntime.ModelCompiler(options, dense_model().SerializeToString())
    compiler.compile_to_file(str(tmp_path / "compiled.onnx"))
    check(open_session(tmp_path / "compiled.onnx"), dense_model(), FEED)
    from_bytes = session_options({"ep.context_file_path": tmp_path / "compiled.onnx"})
    check(open_session((tmp_path / "compiled.onnx").read_bytes(), from_bytes), dense_model(), FEED)


def test_a_context_model_that_is_not_whole_is_refused(tmp_path):
    write_context(dense_model(), folder := tmp_path / "made", {})
    path, [artifact] = folder / "m_ctx.onnx", folder.glob("*.ingot")
    with pytest.raises(Exception, match="give the model by its path"):
        open_session(path.read_bytes())
    with pytest.raises(Exception, match="holds machine code"):
        open_session(path, trust_context=0)
    with pytest.raises(Exception, match="EPContext"):
        open_session(path, providers=[CPU])

    model = onnx.load(path)
    [name] = [each for each in model.graph.node[0].attribute if each.name == "ep_cache_context"]
    name.s = b"../" + name.s
    with pytest.raises(Exception, match="outside the model's folder"):
        open_session(saved(model, folder / "escaping.onnx"))

    artifact.write_bytes(artifact.read_bytes()[:-1])
    with pytest.raises(Exception, match=artifact.name):
        open_session(path)
    artifact.unlink()
    with pytest.raises(Exception, match="is missing"):
        open_session(path)
