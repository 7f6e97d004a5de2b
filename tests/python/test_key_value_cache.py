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
    for count in (10, 1, 1):
        inputs, _ = inputs_of(count, [cache.length + count] * 2)
        expected = peer.run(None, inputs | past)
        assert_close([cache.run(machine, inputs)["y"], *cache.arrays().values()], expected)
        past = dict(zip(past, expected[1:], strict=True))
    with pytest.raises(ingot.Error, match="every sequence must be as long as the cache"):
        cache.run(machine, inputs_of(1, [13, 9])[0])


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
