"""A cached kernel is never stale, a bad cache costs a compile, and compiling is off the clock."""

import ast
import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numba
import numpy as np
import pytest
from numba.core import caching, event

import pmca_sdp
from pmca_sdp.numerics import compiled, interpreting, kernel_cache
from pmca_sdp.numerics.compiled import JitKernel
from pmca_sdp.problem import clock
from pmca_sdp.problem.options import Options

HEAD = "from pmca_sdp.numerics.compiled import compiled\n"
MODULES = {
    "tolerances": "A = 1",
    "callee": HEAD
    + """
from toy.tolerances import A

@compiled
def inner(x):
    return x + A + 10
""",
    "caller": HEAD
    + """
from toy.callee import inner

@compiled
def outer(x):
    return inner(x) + 100
""",
    "plain": "UNUSED = 5",
    "alone": HEAD + "@compiled\ndef double(x):\n    return 2 * x",
    "loops": HEAD
    + """
@compiled
def bump(counts):
    counts[0] += 1

@compiled
def count(counts, times):
    for _ in range(times):
        bump(counts)

@compiled
def repeat(counts, times):
    for _ in range(times):
        count(counts, 2)

@compiled
def count_and_invert(counts, x):
    bump(counts)
    return 1 / x
""",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A package of kernels. `fresh` imports one as a new process would."""
    folder = tmp_path / "toy"
    folder.mkdir()
    for name, text in (MODULES | {"__init__": ""}).items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def forget():
        kernel_cache.cache_folder.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]

    def fresh(name):
        forget()
        return pkgutil.resolve_name(f"toy.{name}")

    def edit(name, old, new):
        assert old in MODULES[name]
        (folder / f"{name}.py").write_text(MODULES[name].replace(old, new))

    yield SimpleNamespace(fresh=fresh, edit=edit, cache=folder / "__pycache__")
    forget()


def answer(kernel, x):
    """The kernel's value, and whether its code came from the disk."""
    return kernel(x), bool(kernel.dispatcher.stats.cache_hits)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("callee", "+ 10", "+ 20"), (121, False)),
        (("tolerances", "A = 1", "A = 2"), (112, False)),
        (("plain", "UNUSED = 5", "UNUSED = 6"), (111, True)),
    ],
)
def test_a_kernel_is_compiled_again_when_what_it_uses_changes(toy, edit, expected):
    assert answer(toy.fresh("caller:outer"), 0) == (111, False)
    toy.edit(*edit)
    assert answer(toy.fresh("caller:outer"), 0) == expected
    assert answer(toy.fresh("caller:outer"), 0) == (expected[0], True)
    assert len(list(toy.cache.glob("kernels-*/*"))) == 1


def test_a_process_that_outlives_an_upgrade_leaves_no_stale_kernel(toy):
    old = toy.fresh("caller:outer")
    toy.edit("callee", "+ 10", "+ 20")
    assert old(0) == 111
    assert toy.fresh("caller:outer")(0) == 121


def zeros_inside(data):
    start = len(data) // 8
    return data[:start] + bytes(start) + data[2 * start :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-40], zeros_inside])
def test_a_damaged_cache_costs_one_compile(toy, suffix, damage):
    toy.fresh("alone:double")(1)
    (path,) = toy.cache.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert answer(toy.fresh("alone:double"), 4) == (8, False)
    assert answer(toy.fresh("alone:double"), 4) == (8, True)


def test_a_failed_write_is_no_error_and_does_not_revive_the_old_code(toy, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    toy.fresh("alone:double")(1)
    toy.edit("alone", "2 * x", "30 * x")
    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_save_data", full)
        assert toy.fresh("alone:double")(1) == 30
    assert answer(toy.fresh("alone:double"), 1) == (30, False)


def test_one_signature_never_gets_the_code_of_another(toy):
    double = toy.fresh("alone:double")
    assert (double(1), double(0.25)) == (2, 0.5)
    whole, fractional = sorted(toy.cache.rglob("*.nbc"))
    fractional.write_bytes(whole.read_bytes())
    double = toy.fresh("alone:double")
    assert double(0.25) == 0.5
    assert double.dispatcher.stats.cache_misses


def test_folders_that_deny_writing_are_tried_once_each(toy, monkeypatch):
    tried = []

    def denied(path, **options):
        tried.append(path.parent)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setenv("XDG_CACHE_HOME", str(toy.cache.parent))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: pytest.fail("hangs"))
    monkeypatch.setattr(Path, "touch", denied)
    assert toy.fresh("caller:outer")(1) == 112
    assert len(tried) == len(set(tried)) == 2
    assert not list(toy.cache.parent.rglob("*.nb?"))


def test_all_that_a_kernel_reads_is_in_the_digest():
    package = Path(pmca_sdp.__file__).parent
    sources, kernels = kernel_cache.kernel_sources(package), 0
    for found in pkgutil.walk_packages(pmca_sdp.__path__, "pmca_sdp."):
        module = importlib.import_module(found.name)
        own = [
            v
            for v in vars(module).values()
            if isinstance(v, JitKernel) and v.__module__ == found.name
        ]
        kernels += len(own)
        names = {name for kernel in own for name in kernel.source.__code__.co_names}
        assert not own or Path(module.__file__) in sources
        for node in ast.parse(Path(module.__file__).read_bytes()).body if own else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pmca_sdp"):
                for name in names & {alias.name for alias in node.names}:
                    value = vars(module)[name]
                    origin = value if isinstance(value, ModuleType) else sys.modules[node.module]
                    assert Path(origin.__file__) in sources, (found.name, name)
    assert kernels > 40


@pytest.fixture
def wall(monkeypatch):
    """A system clock that moves only when it is told to."""
    wall = SimpleNamespace(seconds=0.0, monotonic=lambda: wall.seconds)
    monkeypatch.setattr(clock, "time", wall)
    monkeypatch.setattr(clock, "_state", (0.0, None))
    return wall


def test_compiling_and_loading_do_not_count_against_the_time_limit(toy, wall):
    class Slow(event.Listener):
        def on_start(self, event):
            pass

        def on_end(self, event):
            wall.seconds += 100

    options = Options.start(time_limit=10)
    for cached in (False, True):
        outer, before = toy.fresh("caller:outer"), wall.seconds
        with event.install_listener("numba:llvm_lock", Slow()):
            assert answer(outer, 0) == (111, cached)
        assert wall.seconds > before
        wall.seconds += 3
    assert (options.remaining, options.share(0.5).remaining) == (4, 2)
    assert options.with_grace(1).remaining == 1


def test_the_clock_runs_again_after_a_failed_compile(toy, wall):
    options = Options.start(time_limit=10)
    with pytest.raises(numba.TypingError):
        toy.fresh("alone:double")(None)
    wall.seconds += 10
    assert options.expired


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_the_clock_runs_in_a_child_that_was_forked_during_a_compile(wall):
    with clock.paused():
        if (child := os.fork()) == 0:
            wall.seconds += 7
            os._exit(int(clock.now()))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


@pytest.fixture
def new_install(toy, monkeypatch):
    """The toy package under the default rule, where each look at the time takes a millisecond."""
    ticks = (k / 1000 for k in range(10**9))
    monkeypatch.delenv("PMCA_KERNELS", raising=False)
    monkeypatch.setattr(interpreting, "perf_counter", lambda: next(ticks))
    return toy


def is_machine_code(kernel):
    return "dispatcher" in vars(kernel)


def test_a_kernel_is_interpreted_until_its_runs_together_have_paid_for_compiling(new_install):
    forms = []
    for _ in range(5):
        count, counts = new_install.fresh("loops:count"), np.zeros(1)
        for _ in range(105):
            count(counts, 3)
        forms.append(is_machine_code(count))
        assert counts[0] == 315
    # A run takes 0.21 s, and the price is that of two kernels.
    assert 2 * compiled.PRICE == 0.6
    assert forms == [False, False, True, True, True]
    assert count.dispatcher.stats.cache_hits


def test_a_call_that_runs_too_long_is_undone_and_made_again_in_machine_code(new_install):
    counts, repeat = np.zeros(1), new_install.fresh("loops:repeat")
    repeat(counts, 10**6)
    assert is_machine_code(repeat)
    assert counts[0] == 2 * 10**6


def test_where_python_raises_the_machine_code_answers(new_install):
    kernel, counts = new_install.fresh("loops:count_and_invert"), np.zeros(1)
    assert (kernel(counts, 4.0), is_machine_code(kernel)) == (0.25, False)
    assert (kernel(counts, 0.0), counts[0]) == (np.inf, 2)


def test_large_arguments_and_long_work_are_compiled_at_once(new_install, caplog):
    compiled._announce.cache_clear()
    bump = new_install.fresh("loops:bump")
    bump(np.zeros(10**5))
    assert is_machine_code(bump)
    assert "compiling" in caplog.text
    double = new_install.fresh("alone:double")
    with compiled.compiling_at_once():
        assert double(2) == 4
    assert is_machine_code(double)
