"""A sweep's folder: `sweep.json` says which sweep it is, and each finished run has a file.

Every file is written atomically, so a sweep that is killed leaves only whole runs. No file holds
a date or anything about the workers, so the same sweep always gives the same folder.

The `version` in `sweep.json` is the release that began the sweep. It stands for each run that does
not name its own, as none of 0.1.0 does.
"""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from pmca_sdp.formats import files
from pmca_sdp.formats.wording import within
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import as_json, plain
from pmca_sdp.sweeps.plan import Agenda, Key, Truth, as_text
from pmca_sdp.sweeps.policies import digest
from pmca_sdp.sweeps.runs import Trial

FORMAT = 3
MANIFEST, RUNS, TABLE, PLOTS = "sweep.json", "runs", "results.csv", "plots"

_TRIAL, _TRUTH = TypeAdapter(Trial), TypeAdapter(Truth)
_DAMAGE = (KeyError, TypeError, ValueError, AttributeError)


def scored_on_distributions(version: str) -> bool:
    """Whether a release's `gamma` is that of a built-in policy's distributions, not of its runs."""
    return version in ("0.1.0", "0.2.0")


class Folder:
    """The folder of one plan. Opening it changes nothing, and refuses another sweep's folder."""

    def __init__(self, folder: Path, plan: Agenda) -> None:
        self.folder, self._plan = folder, plan
        #: What the problems that have finished runs were measured against.
        self.truths: dict[str, Truth] = {}
        self._policies: dict[str, str] = {}
        self._version = plan.protocol.version
        self._stored = sum(1 for _ in folder.glob(f"{RUNS}/*/*.json"))
        self._manifest = _read(folder / MANIFEST) if (folder / MANIFEST).exists() else None
        if self._manifest is not None:
            try:
                self._adopt(self._manifest)
            except InputError:
                raise
            except _DAMAGE:
                raise InputError(f"{folder / MANIFEST}: is damaged; use another folder") from None
            return
        for name in (RUNS, TABLE, PLOTS):
            if os.path.lexists(folder / name):
                raise InputError(
                    f"{folder}: holds `{name}` but no {MANIFEST}, and a sweep would write over "
                    "it; use another folder"
                )

    def begin(self, truths: dict[str, Truth]) -> None:
        """Record the plan, before any of its runs."""
        plan = self._plan
        problems = {
            label: {"problem": json.loads(as_text(problem)), **asdict(truths[label])}
            for label, problem in plan.problems.items()
        }
        policies = self._policies | {k: policy.fingerprint for k, policy in plan.entries.items()}
        protocol = asdict(plan.protocol) | {"version": self._version}
        manifest = {"format": FORMAT, **protocol, "problems": problems, "policies": policies}
        # A folder that has nothing new to record stays as it is, whatever its format.
        stored = (self._manifest or {}) | {"format": FORMAT}
        if json.dumps(plain(manifest)) != json.dumps(stored):
            _write(self.folder / MANIFEST, manifest)

    def finished(self) -> tuple[dict[Key, Trial], int]:
        """The plan's stored runs, and how many others there are."""
        paths = {key: self._path(key) for key in self._plan.runs()}
        runs = {
            key: _load(path, key, self._version) for key, path in paths.items() if path.exists()
        }
        return runs, self._stored - len(runs)

    def save(self, run: Trial) -> None:
        """Keep a finished run."""
        path = self._path(run.key)
        make_folder(path.parent)
        measured = {name: value for name, value in vars(run).items() if name != "key"}
        _write(path, {"format": FORMAT} | run.key._asdict() | measured)

    def _path(self, key: Key) -> Path:
        return self._group(key.problem, key.policy) / f"{key.seed}.json"

    def _group(self, problem: str, policy: str) -> Path:
        # The digest tells apart names that differ only in case or punctuation.
        unique = digest(json.dumps([problem, policy]).encode())[:8]
        return self.folder / RUNS / f"{slug(problem)}-{slug(policy)}-{unique}"

    def _adopt(self, manifest: dict[str, Any]) -> None:
        """Check that the finished runs belong to this plan. What has no runs may change freely."""
        plan, problems, policies = self._plan, manifest["problems"], manifest["policies"]
        used = [
            (label, name)
            for label in problems
            for name in policies
            if any(self._group(label, name).glob("*.json"))
        ]
        protocol = asdict(plan.protocol)
        del protocol["version"]
        for key, wanted in protocol.items():
            if (used or (self.folder / TABLE).exists()) and manifest[key] != wanted:
                stored, wanted = ("none" if v is None else v for v in (manifest[key], wanted))
                raise self._another(f"its runs have {key} = {stored}, not {wanted}")
        for label, name in used:
            if label not in plan.problems:
                raise self._another(f"it has runs of the problem {label}, which this one lacks")
            entry = problems[label]
            before, now = entry["problem"], json.loads(as_text(plan.problems[label]))
            texts = [
                {key: json.dumps(item) for key, item in each.items()} for each in (before, now)
            ]
            if changed := sorted({key for key, _ in texts[0].items() ^ texts[1].items()}):
                raise self._another(f"the problem {label} has changed in {', '.join(changed)}")
            if name in plan.entries and plan.entries[name].fingerprint != policies[name]:
                raise self._another(f"the code of the policy {name} has been edited")
            tau = math.inf if entry["tau"] is None else entry["tau"]
            self.truths[label] = _TRUTH.validate_python(entry | {"tau": tau})
            self._policies[name] = policies[name]
        if used:
            self._version = str(manifest["version"])
        if scored_on_distributions(self._version):
            self._refuse_new_runs(
                f"scored by pmca-sdp {self._version}, which took a built-in policy's sampling "
                "distributions in place of its runs"
            )
        elif self._version != plan.protocol.version and plan.stops:
            self._refuse_new_runs(
                f"stopped by pmca-sdp {self._version}, whose rules may differ from those of "
                f"{plan.protocol.version}"
            )

    def _refuse_new_runs(self, difference: str) -> None:
        """Runs that were measured or stopped in two ways must not share a table."""
        if missing := sum(not self._path(key).exists() for key in self._plan.runs()):
            raise InputError(
                f"{self.folder}: its runs were {difference}, so the {missing:,} missing cannot be "
                "added; nothing was changed. Use another folder, ask only for the runs that this "
                f"one holds, or extend it with {self._version}"
            )

    def _another(self, reason: str) -> InputError:
        return InputError(
            f"{self.folder}: holds a different sweep: {reason}; nothing was changed, "
            "so use another folder or delete this one"
        )


@contextmanager
def open_store(folder: Path, plan: Agenda) -> Iterator[Folder]:
    """The plan's store, made if need be, and closed to other sweeps within the block."""
    make_folder(folder)
    # The system lifts this lock when the process ends, however it ends, if it has `flock`.
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder}: another sweep is running in this folder; if none is, one that was killed "
            f"has left its lock, so delete {lock.lock_file}"
        ) from None
    except NotImplementedError:
        raise InputError(
            f"{lock.lock_file}: cannot be locked, since this file system has no `flock`; use a "
            "folder on another one"
        ) from None
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {str(error.strerror).lower()}") from None
    try:
        yield Folder(folder, plan)
    finally:
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def make_folder(folder: Path) -> None:
    """Make a folder, unless it is there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise InputError(f"{folder}: is a file; name a folder") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot be made: {str(error.strerror).lower()}") from None


def slug(name: str) -> str:
    """A name as part of a file's name, on any system."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("._")[:60] or "_"


def _write(path: Path, table: dict[str, Any]) -> None:
    files.write_atomically(path, as_json(table, for_file=True))


def _read(path: Path) -> dict[str, Any]:
    table = files.read_document(path)
    with within(str(path)):
        files.check_format(table, FORMAT, "part of a sweep")
    return table


def _load(path: Path, key: Key, version: str) -> Trial:
    try:
        table = {"version": version} | _read(path)
        for name, lacking in (
            ("gamma", math.inf),
            ("log_error", -math.inf),
            ("response", math.nan),
        ):
            table[name] = [lacking if value is None else value for value in table[name]]
        run = _TRIAL.validate_python(table | {"key": [table[name] for name in Key._fields]})
        lengths = {len(part) for part in (run.rounds, run.gamma, run.log_error, run.response)}
        if run.key != key or len(lengths) > 1 or not run.rounds:
            raise ValueError
    except _DAMAGE as error:
        cause = error if isinstance(error, InputError) else f"{path}: is damaged"
        raise InputError(f"{cause}; delete that file to have its run made again") from None
    return run
