import os
import subprocess
import sys
import zipfile

import pytest

from pmca_sdp.formats import limits

SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (600_000_000, 600_000_000))
from pmca_sdp.formats.problem.loading import arm_set
from pmca_sdp.problem.errors import InputError

assert not {"scipy", "numba", "openpyxl"} & set(sys.modules)
total = "+".join(f"x{i + 1}" for i in range(1000))
nested = "(1 + " * 5000 + "x1" + ")" * 5000 + " <= 1"
formulas = ["x1+" * 10**6, nested, "((9^999)^999)^999 <= x1", f"({total})^2 <= 1"]
for table in [
    {"kind": "ball", "dim": 10**9},
    {"kind": "ball", "dim": 3000, "features": "quadratic"},
    {"kind": "ball", "dim": 2, "constraints": ["x1 <= 1"] * 10**6},
    {"kind": "region", "dim": 1000, "constraints": ["x1^2 <= 1"] * 5000},
    *({"kind": "region", "dim": 1000, "constraints": [text]} for text in formulas),
    *({"kind": "finite", "file": name} for name in sys.argv[1:]),
]:
    try:
        print("accepted", arm_set(table))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is enforced on Linux")
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(10**10)
    (tmp_path / "wide.csv").write_text("1," * 100_000)
    (tmp_path / "long.csv").write_text("1\n" * (limits.ROWS + 1))
    with (
        zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as z,
        z.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(limits.FILE_BYTES // 10**6 + 1):
            part.write(bytes(10**6))
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT, *tmp_path.iterdir()],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )
    assert run.returncode == 0, run.stderr
    messages = run.stdout.splitlines()
    assert len(messages) == 12
    assert [text for text in messages if "limit of" not in text and "too large" not in text] == []
