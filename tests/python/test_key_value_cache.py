"""Decoding with a cache that grows in place, against ONNX Runtime feeding its outputs back."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import ingot
from tests.frontend import test_group_query_attention as grouped
from tests.models.networks import PAST, SHARED, SIZE, VOCABULARY, small_decoder
from tests.python.support import text_model


@pytest.fixture(scope="module")
def decoder():
    return ingot.compile(small_decoder())


@pytest.fixture(scope="module")
def peer():
    return onnxruntime.InferenceSession(small_decoder().SerializeToString())


def tokens_of(batch, count):
    return {"input_ids": np.random.default_rng(count).integers(0, VOCABULARY, (batch, count))}


def no_past(batch):
    return {name: np.zeros((batch, SHARED, 0, SIZE), np.float32) for name in PAST}


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_a_cache_and_ordinary_runs_agree_with_the_peer(decoder, peer):
    machine = ingot.VirtualMachine(decoder)
    cache = ingot.KeyValueCache(decoder)
    assert [each.name for each in cache.inputs + cache.outputs] == ["input_ids", "logits"]
    for batch in (1, 3):
        cache.truncate(0)
        past = no_past(batch)
        for count in (13, 1, 1, 8, 9, 1, 70, 1):
            inputs = tokens_of(batch, count)
            expected = peer.run(None, inputs | past)
            assert_close(machine.run(inputs | past).values(), expected)
            assert_close([cache.run(machine, inputs)["logits"], *cache.arrays().values()], expected)
            past = dict(zip(PAST, expected[1:], strict=True))


def test_a_step_has_its_own_kernels_and_copies_no_cache(decoder):
    ordinary, cached = decoder.disassemble().split("function cached")
    assert "concat" in ordinary.split("function main")[1]
    assert "concat" not in cached
    assert "attention_step" in cached
    assert "gemv" in cached


def test_a_cache_whose_batch_has_a_name_of_its_own_still_serves(peer):
    executable = ingot.compile(small_decoder(), untie=["batch"])
    machine, cache = ingot.VirtualMachine(executable), ingot.KeyValueCache(executable)
    cache.assign(past := no_past(2))
    for count in (5, 1):
        expected = peer.run(None, tokens_of(2, count) | past)
        assert_close([cache.run(machine, tokens_of(2, count))["logits"], *cache.arrays().values()], expected)
        past = dict(zip(PAST, expected[1:], strict=True))


def test_a_decoder_for_one_token_at_a_time(peer):
    executable = ingot.compile(small_decoder(), dims={"batch": 1, "sequence": 1})
    machine, cache = ingot.VirtualMachine(executable), ingot.KeyValueCache(executable, capacity=2)
    inputs = tokens_of(1, 5)
    steps = [
        cache.run(machine, {"input_ids": [[token]]})["logits"] for token in inputs["input_ids"][0].tolist()
    ]
    assert_close([np.concatenate(steps, 1)], peer.run(["logits"], inputs | no_past(1)))


def test_truncating_and_reordering(decoder, peer):
    machine, cache = ingot.VirtualMachine(decoder), ingot.KeyValueCache(decoder)
    prompt, step = tokens_of(2, 9), tokens_of(3, 1)
    cache.run(machine, prompt)
    cache.truncate(6)
    cache.assign({name: array[[1, 1, 0]] for name, array in cache.arrays().items()})
    whole = np.concatenate([prompt["input_ids"][[1, 1, 0], :6], step["input_ids"]], 1)
    (expected,) = peer.run(["logits"], {"input_ids": whole} | no_past(3))
    assert_close(cache.run(machine, step).values(), [expected[:, -1:]])
    assert cache.length == 7


def test_a_failure_leaves_the_cache_as_it_was(decoder, executable):
    machine, cache = ingot.VirtualMachine(decoder), ingot.KeyValueCache(decoder)
    cache.run(machine, tokens_of(2, 4))
    before = cache.arrays()
    for action, message in [
        (lambda: cache.run(machine, {"input_ids": [[0], [VOCABULARY]]}), "an index is out of range"),
        (lambda: cache.run(machine, tokens_of(3, 1)), 'makes "batch" 2'),
        (lambda: cache.run(machine, tokens_of(2, 1) | before), 'no input "past.key"'),
        (lambda: cache.run(ingot.VirtualMachine(executable), tokens_of(2, 1)), "different executables"),
        (lambda: cache.truncate(5), "a cache of 4 tokens cannot be cut to 5"),
        (lambda: cache.assign({"past.key": before["past.key"]}), '"past.value" .* is missing'),
        (lambda: cache.assign(before | {"past.key": before["past.key"][:, :, :2]}), 'makes "past" 4'),
        (lambda: ingot.KeyValueCache(decoder, -1), "capacity cannot be -1"),
        (lambda: ingot.KeyValueCache(executable), "the model has no cache"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            action()
        assert_close(cache.arrays().values(), before.values())


def test_any_operator_may_read_a_cache():
    executable = ingot.compile(
        text_model("""
        total (float[rows, 1, past, 2] old, float[others, 1, 1, 2] x) => (float[] y, float[] all) {
            all = Concat<axis = 2>(old, x)
            y = ReduceSum<keepdims = 0>(all)
        }""")
    )
    machine, cache = ingot.VirtualMachine(executable), ingot.KeyValueCache(executable)
    x = np.ones((3, 1, 1, 2), np.float32)
    with pytest.raises(ingot.Error, match='no other input tells the size of axis 0 of "old"'):
        cache.run(machine, {"x": x})
    cache.assign({"old": x[:, :, :0]})
    assert [cache.run(machine, {"x": x * value})["y"] for value in (1, 2, 3)] == [6, 18, 36]


def test_group_query_attention():
    model = grouped.make_model(pairs=16, local_window_size=6)
    executable = ingot.compile(model)
    machine, cache = ingot.VirtualMachine(executable), ingot.KeyValueCache(executable)
    peer = onnxruntime.InferenceSession(model.SerializeToString())

    def inputs_of(count, lengths):
        inputs = grouped.make_inputs(model, count, 0, lengths, max(lengths))
        return inputs, {name: inputs.pop(name) for name in ("past_k", "past_v")}

    _, past = inputs_of(1, [1, 1])
    # The second sequence's prompt is padded on the right, so it stays the shorter.
    for count, lengths in ((10, [10, 10]), (1, [11, 7]), (1, [12, 8]), (1, [13, 9])):
        inputs, _ = inputs_of(count, lengths)
        expected = peer.run(None, inputs | past)
        actual = [cache.run(machine, inputs)["y"], *cache.arrays().values()]
        for row, length in enumerate(lengths):
            assert_close(
                *(
                    [each[0][row], *(part[row, :, :length] for part in each[1:])]
                    for each in (actual, expected)
                )
            )
        past = dict(zip(past, expected[1:], strict=True))
    with pytest.raises(ingot.Error, match="needs 14 tokens from the cache, which has 13"):
        cache.run(machine, inputs_of(1, [15, 9])[0])


MERGED = """merged (float[batch,2,sequence,8] x, float[batch,2,frames,8] encoded, bool[1] use_cache,
        float[batch,2,past,8] past_key_values_self, float[batch,2,held,8] past_key_values_cross)
        => (float[] y, float[] present_self, float[] present_cross) {
    y, present_self, present_cross = If (use_cache) <
        then_branch = later () => (float[] a, float[] all, float[] same) {
            all = Concat <axis = 2> (past_key_values_self, x)
            same = LATER_CROSS
            t = Attention(x, all, all)
            a = Attention(t, past_key_values_cross, past_key_values_cross)
        },
        else_branch = first () => (float[] b, float[] own, float[] cross) {
            own = Identity(x)
            cross = Tanh(encoded)
            u = Attention(x, own, own)
            b = Attention(u, cross, cross)
        }>
}"""


@pytest.mark.parametrize(
    "later_cross", ["Identity(past_key_values_cross)", "Constant <value = float[0,2,1,8] {}> ()"]
)
def test_a_merged_export(later_cross):
    model = text_model(MERGED.replace("LATER_CROSS", later_cross), 23)
    executable, peer = ingot.compile(model), onnxruntime.InferenceSession(model.SerializeToString())
    assert "concat" not in executable.disassemble().split("function cached")[1]
    machine, cache = ingot.VirtualMachine(executable), ingot.KeyValueCache(executable)
    assert [each.name for each in cache.inputs + cache.outputs] == ["x", "encoded", "use_cache", "y"]
    random = np.random.default_rng(0)
    for batch, frames in ((2, 30), (1, 7)):
        cache.truncate(0)
        encoded = random.standard_normal((batch, 2, frames, 8), np.float32)
        past = {"past_key_values_self": encoded[:, :, :0], "past_key_values_cross": encoded[:, :, :0]}
        for step, count in enumerate((3, 1, 1, 12)):
            x = random.standard_normal((batch, 2, count, 8), np.float32)
            inputs = {"x": x, "encoded": encoded, "use_cache": np.array([step > 0])}
            y, past["past_key_values_self"], _ = peer.run(None, inputs | past)
            past["past_key_values_cross"] = np.tanh(encoded)
            assert_close(
                [cache.run(machine, inputs)["y"], *map(cache.arrays().get, past)], [y, *past.values()]
            )
            if step == 2:
                cache.assign(cache.arrays())
    with pytest.raises(ingot.Error, match="starts a new cache, but the cache has 17 tokens"):
        cache.run(machine, inputs | {"use_cache": np.array([False])})


def test_the_example(decoder, peer, tmp_path):
    words = {f"w{index}": index for index in range(VOCABULARY)}
    model = {"type": "WordLevel", "vocab": words, "unk_token": "w0"}
    (tmp_path / "tokenizer.json").write_text(
        json.dumps({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model})
    )
    decoder.save(tmp_path / "model.ingot")
    tokens = [3, 1, 4]
    for _ in range(5):
        tokens.append(int(peer.run(None, {"input_ids": np.array([tokens])} | no_past(1))[0][0, -1].argmax()))
    example = Path(__file__).resolve().parents[2] / "examples/decoder/generate_text.py"
    command = [sys.executable, example, "model.ingot", "tokenizer.json", "w3 w1 w4", "--tokens", "5"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert printed.replace(" ", "") == "".join(f"w{token}" for token in tokens) + "\n"
