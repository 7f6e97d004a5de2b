"""Our schedules, and the first steps of each: a mutation late in a short one is seldom refused earlier."""

from tests.compatibility.formats import ROOT, current_folder

FOR_IRREGULAR_PROGRAMS = [
    b"split(i, 2, peel); unroll(i1)",
    b"split(k, 4); split(a, 2); vectorize(a1); parallel(b)",
    b"version 1\npartition(i, 2); compute_at(lower, j)",
]


def seeds(ingot):
    folder = current_folder("schedule")
    files = [*ROOT.glob("examples/tutorial/*.schedule"), *folder.glob("*.schedule"), *folder.glob("*.trace")]
    files += [ROOT / f"examples/reference/{name}.cpu.schedule" for name in ("batched_matmul", "custom_conv")]
    texts = [file.read_bytes() for file in files]
    parts = [text.split(b"\n\n") for text in texts]
    starts = [b"\n\n".join(each[:count]) for each in parts for count in range(1, len(each))]
    return texts + starts + FOR_IRREGULAR_PROGRAMS
