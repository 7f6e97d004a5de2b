"""Scalar expressions compiled by nvcc, against NumPy and exact arithmetic."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo

COUNT = 256
TYPES = {
    "i8": ("int8_t", np.int8),
    "u8": ("uint8_t", np.uint8),
    "i16": ("int16_t", np.int16),
    "u16": ("uint16_t", np.uint16),
    "i32": ("int32_t", np.int32),
    "u32": ("uint32_t", np.uint32),
    "i64": ("int64_t", np.int64),
    "u64": ("uint64_t", np.uint64),
    "f16": ("__half", np.float16),
    "bf16": ("__nv_bfloat16", bfloat16),
    "f32": ("float", np.float32),
    "f64": ("double", np.float64),
}
ROUNDINGS = {"rn": round, "rz": math.trunc, "rd": math.floor, "ru": math.ceil}


def dtype(name):
    return np.dtype(TYPES[name][1])


def bits(name):
    return 8 * dtype(name).itemsize


def rounded(exact, name, rounding="rn"):
    """The float that a rational number rounds to."""
    if exact == 0:
        return 0.0
    exact, limits = Fraction(exact), finfo(dtype(name))
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    value = ROUNDINGS[rounding](exact / step) * step
    if abs(value) <= float(limits.max):
        return float(value)
    goes_outwards = rounding in ("rn", "ru" if value > 0 else "rd")
    return (math.inf if goes_outwards else float(limits.max)) * (1 if value > 0 else -1)


def quotient(a, b):
    return math.trunc(Fraction(a, b))


def clamped(value, name):
    return min(max(value, np.iinfo(dtype(name)).min), np.iinfo(dtype(name)).max)


def bytes_of(word, signed):
    return np.frombuffer((word % 2**32).to_bytes(4, "little"), np.int8 if signed else np.uint8).tolist()


def dot_product(left_is_signed, right_is_signed):
    return lambda a, b, c: c + int(np.dot(bytes_of(a, left_is_signed), bytes_of(b, right_is_signed)))


def integer_cases(name):
    width = bits(name)
    yield name, name, "(uint64_t)a * b + c - (a ^ ~c)", lambda a, b, c: a * b + c - (a ^ ~c)
    yield name, name, "a / (b & ~1 | 2)", lambda a, b, c: quotient(a, b & ~1 | 2)
    yield name, name, "a % (b | 2) + a / 7", lambda a, b, c: a - quotient(a, b | 2) * (b | 2) + quotient(a, 7)
    yield (
        name,
        name,
        f"(a >> (b & {width - 1})) | ((uint64_t)c << (b & 7))",
        lambda a, b, c: a >> b % width | c << b % 8,
    )
    yield name, name, "a < b ? max(a, c) : min(b, c)", lambda a, b, c: max(a, c) if a < b else min(b, c)
    yield (
        "i64",
        name,
        "a >= b && a != c ? (int64_t)a : -(uint64_t)c",
        lambda a, b, c: a if a >= b and a != c else -c,
    )


def rounding_cases(mode):
    def exact(name, function):
        return lambda *values: rounded(function(*map(Fraction, values)), name, mode)

    for name, letter in [("f32", "f"), ("f64", "d")]:
        yield name, name, f"__{letter}add_{mode}(a, b)", exact(name, lambda a, b, c: a + b)
        yield name, name, f"__{letter}mul_{mode}(a, b)", exact(name, lambda a, b, c: a * b)
        yield name, name, f"__{letter}div_{mode}(a, b)", exact(name, lambda a, b, c: a / b)
    yield "f32", "f32", f"__fmaf_{mode}(a, b, c)", exact("f32", lambda a, b, c: a * b + c)
    yield "f64", "f64", f"__fma_{mode}(a, b, c)", exact("f64", lambda a, b, c: a * b + c)
    for to, source, function in [
        ("f32", "f64", "double2float"),
        ("f16", "f32", "float2half"),
        ("bf16", "f32", "float2bfloat16"),
        ("f32", "i32", "int2float"),
        ("f32", "u64", "ull2float"),
        ("f64", "i64", "ll2double"),
        ("f16", "i32", "int2half"),
    ]:
        yield to, source, f"__{function}_{mode}(a)", exact(to, lambda a, b, c: a)
    for to, source, function in [
        ("i32", "f32", "float2int"),
        ("u32", "f32", "float2uint"),
        ("i64", "f64", "double2ll"),
        ("u64", "f32", "float2ull"),
        ("i16", "f16", "half2short"),
    ]:
        yield to, source, f"__{function}_{mode}(a)", lambda a, b, c, to=to: clamped(ROUNDINGS[mode](a), to)


def narrow_float_cases(name):
    def exact(function):
        return lambda *values: rounded(function(*map(Fraction, values)), name)

    pair = "__halves2half2" if name == "f16" else "__halves2bfloat162"
    yield name, name, "__hadd(a, __hneg(b))", exact(lambda a, b, c: a - b)
    yield name, name, "__hfma(a, b, c)", exact(lambda a, b, c: a * b + c)
    yield name, name, f"__hmul2({pair}(a, b), {pair}(b, c)).y", exact(lambda a, b, c: b * c)
    yield name, name, "__hlt(a, b) ? __hmax(a, c) : __habs(c)", lambda a, b, c: max(a, c) if a < b else abs(c)
    yield "f32", name, "(float)a", lambda a, b, c: a


# The type of the result, that of a, b and c, an expression, and what it should give.
EXACT_CASES = [
    *(case for name in TYPES if name[0] in "iu" for case in integer_cases(name)),
    *(case for mode in ROUNDINGS for case in rounding_cases(mode)),
    *(case for name in ("f16", "bf16") for case in narrow_float_cases(name)),
    ("i32", "i32", "__mulhi(a, b)", lambda a, b, c: a * b >> 32),
    ("i64", "i64", "__mul64hi(a, b)", lambda a, b, c: a * b >> 64),
    ("u64", "u64", "__umul64hi(a, b)", lambda a, b, c: a * b >> 64),
    ("i64", "i32", "(int64_t)a * b + abs(c / 2)", lambda a, b, c: a * b + abs(quotient(c, 2))),
    (
        "u64",
        "u64",
        "(((unsigned __int128)a << 64 | b) - c) * 3 >> 64",
        lambda a, b, c: ((a << 64 | b) - c) * 3 >> 64,
    ),
    (
        "i32",
        "u64",
        "__popcll(a) + 100 * __clzll(b)",
        lambda a, b, c: a.bit_count() + 100 * (64 - b.bit_length()),
    ),
    ("u32", "u32", "__funnelshift_l(a, b, c)", lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
    ("u32", "u32", "__funnelshift_rc(a, b, c % 40)", lambda a, b, c: (b << 32 | a) >> min(c % 40, 32)),
    (
        "u32",
        "u32",
        "__byte_perm(a, b, 0x0563)",
        lambda a, b, c: a >> 24 | b >> 8 & 0xFF00 | b << 8 & 0xFF0000 | a << 24,
    ),
    ("i32", "i32", "__dp4a(a, b, c)", dot_product(True, True)),
    ("u32", "u32", "__dp4a(a, b, c)", dot_product(False, False)),
    ("i32", "i32", 'PTX("dp4a.u32.s32 %0, %1, %2, %3;")', dot_product(False, True)),
    ("i32", "i32", 'PTX("bfe.s32 %0, %1, 5, 9;")', lambda a, b, c: (a >> 5) % 256 - (a >> 5 & 256)),
    ("u32", "u32", 'PTX("bfe.u32 %0, %1, 28, 9;")', lambda a, b, c: a >> 28),
    ("u32", "u32", 'PTX("bfi.b32 %0, %1, %2, 4, 8;")', lambda a, b, c: b & ~0xFF0 | a % 256 << 4),
    ("i32", "i32", 'PTX("prmt.b32 %0, %1, %2, 0x9991;")', lambda a, b, c: bytes_of(a, True)[1]),
    ("i32", "i32", 'PTX("shr.s32 %0, %1, %2;")', lambda a, b, c: a >> min(b % 2**32, 32)),
    ("i32", "i32", 'PTX("cvt.sat.s8.s32 %0, %1;")', lambda a, b, c: clamped(a, "i8")),
    ("f32", "f32", "floorf(a) + 0 * ceilf(b)", lambda a, b, c: math.floor(a)),
    ("f64", "f64", "a > b ? rint(a) : ceil(c)", lambda a, b, c: round(a) if a > b else math.ceil(c)),
    ("f32", "f32", "copysignf(__saturatef(a), b)", lambda a, b, c: math.copysign(min(max(a, 0), 1), b)),
    ("f32", "f32", "sqrtf(fabsf(a))", lambda a, b, c: rounded(math.sqrt(abs(a)), "f32")),
    ("f32", "f32", "fmodf(a, b)", lambda a, b, c: math.fmod(a, b)),
]

# NVIDIA's math library leans on every corner of the arithmetic, and calls functions for large arguments.
LIBRARY_CASES = [
    (name, name, expression.replace("(", suffix + "(", 1), function)
    for name, suffix in [("f32", "f"), ("f64", "")]
    for expression, function in [
        ("exp(a / 1024)", lambda a, b, c: np.exp(a / 1024)),
        ("log(fabs(a))", lambda a, b, c: np.log(abs(a))),
        ("sin(a * 1024)", lambda a, b, c: np.sin(a * 1024)),
        ("tanh(a)", lambda a, b, c: np.tanh(a)),
        ("erf(a)", lambda a, b, c: math.erf(a)),
        ("atan2(a, b)", lambda a, b, c: np.arctan2(a, b)),
        ("pow(fabs(a), b / 65536)", lambda a, b, c: np.power(abs(a), b / 65536)),
    ]
]

NAN, INFINITY = math.nan, math.inf
# Here the last field pairs a and b with the result that the PTX manual gives for them.
SPECIAL_CASES = [
    ("f32", "f32", "fminf(a, b)", {(NAN, 1): 1, (2, NAN): 2, (0.0, -0.0): -0.0, (NAN, NAN): NAN}),
    ("f16", "f16", "__hmax_nan(a, b)", {(NAN, 1): NAN, (2, NAN): NAN, (-0.0, 0.0): 0.0}),
    ("i32", "f32", "(a != b) + 2 * !(a >= b) + 4 * (a < b)", {(NAN, 1): 3, (1, 2): 7, (-0.0, 0.0): 0}),
    ("i32", "f32", "__float2int_rz(a)", {(NAN, 0): 0, (INFINITY, 0): 2**31 - 1, (-INFINITY, 0): -(2**31)}),
    ("i64", "f32", "__float2ll_rz(a)", {(NAN, 0): -(2**63), (INFINITY, 0): 2**63 - 1}),
    (
        "f16",
        "f32",
        "__float2half_rn(a)",
        {(NAN, 0): NAN, (65520, 0): INFINITY, (65519, 0): 65504, (-1e-9, 0): -0.0},
    ),
    ("f32", "f16", "(float)a", {(NAN, 0): NAN, (-INFINITY, 0): -INFINITY, (2**-24, 0): 2**-24}),
    ("f32", "f32", 'PTX("cvt.rna.tf32.f32 %0, %1;")', {(1 + 2**-11, 0): 1 + 2**-10, (-1 - 2**-12, 0): -1}),
    ("f32", "f32", 'PTX("add.ftz.f32 %0, %1, %2;")', {(1e-40, 1e-40): 0, (-1.5e-38, 1.4e-38): -0.0}),
]
ALL_CASES = EXACT_CASES + LIBRARY_CASES + SPECIAL_CASES

PRELUDE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>
#define BITS(x) "r"(*(const int*)&x)
#define PTX(text) ({ auto d = a; asm(text : "=r"(*(int*)&d) : BITS(a), BITS(b), BITS(c)); d; })
"""


@pytest.fixture(scope="module")
def kernels(compile_cuda):
    """The PTX of each case, in a module of its own."""
    source = "".join(
        f'extern "C" __global__ void case_{index}({TYPES[to][0]}* out, const {TYPES[source][0]}* in) {{'
        f"  const auto a = in[3 * threadIdx.x], b = in[3 * threadIdx.x + 1], c = in[3 * threadIdx.x + 2];"
        f"  out[threadIdx.x] = {expression}; }}\n"
        for index, (to, source, expression, _) in enumerate(ALL_CASES)
    )
    ptx = compile_cuda(PRELUDE + source)
    entry = re.compile(r"^\.visible \.entry .*?(?=^\.visible |^\.func |\Z)", re.DOTALL | re.MULTILINE)
    common = entry.sub("", ptx)
    return [common + text for text in entry.findall(ptx)]


def evaluate(gpu, kernels, case, operands):
    index = ALL_CASES.index(case)
    kernel = gpu.kernel(kernels[index], f"case_{index}")
    return gpu.compute(kernel, len(operands), dtype(case[0]), operands, block=len(operands))


def random_operands(random, name):
    """Numbers of all sizes. Many floats lie halfway between two integers, or between two narrower floats."""
    if name[0] in "iu":
        limits = np.iinfo(dtype(name))
        values = random.integers(limits.min, limits.max, (COUNT, 3), dtype(name), endpoint=True)
        values >>= random.integers(0, bits(name), values.shape, dtype(name)) * (values % 2)
        values[:4, 0] = limits.min, limits.max, 0, 1
        return values
    largest = 12 if name == "f16" else 40
    values = random.standard_normal((COUNT, 3)) * 2.0 ** random.integers(-largest, largest, (COUNT, 3))
    values[::2] = (random.integers(-3000, 3000, (COUNT // 2, 3)) + 0.5) / 4 ** random.integers(
        0, 2, (COUNT // 2, 3)
    )
    return np.where(abs(values) < 1e-7, values + (name == "f16"), values).astype(dtype(name))


def as_numbers(array):
    return (array if array.dtype.kind in "iu" else array.astype(np.float64)).tolist()


def name_of(case):
    return f"{case[1]}: {case[2]}"


@pytest.mark.parametrize("case", EXACT_CASES, ids=name_of)
def test_exact_results(gpu, kernels, random, case):
    to, source, _, function = case
    operands = random_operands(random, source)
    expected = [function(*row) for row in as_numbers(operands)]
    if to[0] in "iu":
        expected = np.array([value % 2**64 for value in expected], np.uint64).astype(dtype(to)).tolist()
    assert as_numbers(evaluate(gpu, kernels, case, operands)) == expected


@pytest.mark.parametrize("case", LIBRARY_CASES, ids=name_of)
def test_the_math_library_keeps_its_documented_accuracy(gpu, kernels, random, case):
    operands = np.fmod(random_operands(random, case[1]), 30000)
    expected = np.array([case[3](*row) for row in as_numbers(operands)])
    np.testing.assert_array_max_ulp(
        evaluate(gpu, kernels, case, operands), expected.astype(operands.dtype), 4
    )


@pytest.mark.parametrize("case", SPECIAL_CASES, ids=name_of)
def test_special_values(gpu, kernels, case):
    operands = np.array([[*pair, 0] for pair in case[3]], dtype(case[1]))
    expected = np.array(list(case[3].values()), dtype(case[0]))
    assert repr(as_numbers(evaluate(gpu, kernels, case, operands))) == repr(as_numbers(expected))
