"""What NumPy writes and what it accepts, Ingot reads as NumPy does."""

import struct

import numpy as np
import onnx
import pytest
from onnx import helper

DTYPES = ["bool", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))]
DTYPES += ["float16", "float32", "float64"]


@pytest.fixture(scope="module")
def echo(ingot, tmp_path_factory):
    """Gives back an array of rank three for each dtype."""

    def declare(name, dtype):
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [None] * 3
        )

    nodes = [helper.make_node("Identity", [name], [f"same {name}"]) for name in DTYPES]
    inputs, outputs = ([declare(prefix + name, name) for name in DTYPES] for prefix in ("", "same "))
    model = helper.make_model(helper.make_graph(nodes, "echo", inputs, outputs))
    onnx.save(model, path := tmp_path_factory.mktemp("echo") / "echo.onnx")
    ingot("compile", path, "-o", path.with_suffix(".ingot"))
    return path.with_suffix(".ingot")


@pytest.fixture
def check(echo, ingot_run, tmp_path):
    """Takes a function that writes the file for a dtype."""

    def check_files(write):
        paths = {name: tmp_path / f"un fiché {name}.npy" for name in DTYPES}
        for name, path in paths.items():
            with path.open("wb") as file:
                write(file, np.dtype(name))
        options = [word for name, path in paths.items() for word in ("--input", f"{name}={path}")]
        ingot_run(echo, *options, "--output-dir", tmp_path / "les résultats")
        for index, (name, path) in enumerate(paths.items()):
            actual = np.load(tmp_path / "les résultats" / f"output_{index}.npy")
            np.testing.assert_array_equal(actual, np.load(path).astype(name), strict=True)

    return check_files


def sample(dtype, shape):
    numbers = np.random.default_rng(0).uniform(0, 1, shape)
    return (numbers < 0.5 if dtype.kind == "b" else numbers * 2.0 ** (8 * dtype.itemsize - 1)).astype(dtype)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    ("version", "shape"), [(1, (2, 3, 4)), (2, (5, 1, 2)), (3, (3, 2, 1)), (1, (2, 0, 3))]
)
def test_every_version_and_order(check, version, shape, byte_order, order):
    def write(file, dtype):
        array = sample(dtype, shape).astype(dtype.newbyteorder(byte_order), order)
        np.lib.format.write_array(file, array, (version, 0))

    check(write)


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize(
    "header",
    [
        '{{"shape":(2,3,2),"fortran_order":True,"descr":"{0.str}"}}',
        "{{u'descr': u'{0.str}', u'fortran_order': False, u'shape': (2L, 3L, 2L), }}\n",
        "{{ 'descr' :\t'{0.name}',\r\n 'fortran_order': False, # Rows.\n 'shape': ( 2 , 3 , 2 , ) }}  \n",
        "{{'descr': '>{0.char}', 'fortran_order': True, 'shape': (2, 3, 2)}}",
        "{{'descr': '={0.kind}{0.itemsize}', 'fortran_order': False, 'shape': (1, 3, 2)}}" + " " * 1001,
    ],
    ids=["compact", "Python 2", "names and blanks", "letters", "spare bytes"],
)
def test_headers_of_other_writers(check, header):
    def write(file, dtype):
        text = header.format(dtype).encode()
        file.write(b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text + sample(dtype, 12).tobytes())

    check(write)
