"""A sweep's policies: the built-in ones, and a user's own as `module:Name` or as an object."""

import copy
import hashlib
import importlib
import inspect
import runpy
import secrets
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from pmca_sdp.formats import files
from pmca_sdp.formats.wording import shorten, suggest, within
from pmca_sdp.problem.errors import InputError
from pmca_sdp.rules.registry import POLICY_NAMES


@dataclass(frozen=True)
class NamedPolicy:
    """A policy with its name in a sweep. cloudpickle takes it to the workers."""

    name: str
    #: A digest of its source, which tells an edited policy from the one that was stored.
    fingerprint: str = ""
    #: A user's function, object or class; None for a built-in policy.
    given: Any = None

    def build(self) -> Any:
        """What `simulate` takes. Each call gives a new object, so no run can affect another."""
        if self.is_built_in:
            return self.name
        with within(f"policy {shorten(self.name)}"):
            found = self.given
            runs = callable(found) and not isinstance(found, type)
            if not runs and not callable(getattr(found, "start", None)):
                raise InputError(
                    f"`{self.name.rpartition(':')[2]}` has no method `start(problem, rng)`, and is "
                    "not a function"
                )
            try:
                return found() if isinstance(found, type) else copy.deepcopy(found)
            except Exception as error:
                raise InputError(f"cannot make one: {describe(error)}") from error

    @property
    def is_built_in(self) -> bool:
        """Whether this is one of the package's own."""
        return self.given is None and self.name in POLICY_NAMES


def check_portable(entry: Any, label: str) -> None:
    """Refuse a policy, or a rule or a noise that goes with it, that no other process can take."""
    try:
        cloudpickle.dumps(entry)
    except Exception as error:
        raise InputError(
            f"policy {shorten(label)}: cannot be sent to a worker: {describe(error)}"
        ) from error


def find_policy(name: Any, label: str) -> NamedPolicy:
    """A policy or its name, checked. A module is looked for in the working folder too."""
    if not isinstance(name, str):
        policy = NamedPolicy(label, fingerprint_of(name), False if name is None else name)
        policy.build()
        return policy
    if name != label:
        found = find_policy(name, name)
        return replace(found, fingerprint=name + found.fingerprint)
    if name in POLICY_NAMES:
        return NamedPolicy(name)
    module, colon, attribute = name.partition(":")
    if not colon:
        advice = suggest(name, POLICY_NAMES, "built-in policies")
        raise InputError(f"policy {shorten(name)}: not built in, and not module:Name; {advice}")
    if module.endswith(".py") or not all(map(str.isidentifier, [*module.split("."), attribute])):
        raise InputError(
            f"policy {shorten(name)}: expected module:Name, such as mine:Policy for the class "
            "Policy in the working folder's mine.py"
        )
    with within(f"policy {shorten(name)}"):
        members = _members(module)
        if attribute not in members:
            known = [k for k, v in members.items() if callable(getattr(v, "start", None))]
            advice = f"; {suggest(attribute, known, 'policies there')}" if known else ""
            raise InputError(f"the module has no `{attribute}`{advice}")
    origin = members.get("__file__")
    text = files.read_bytes(origin) if origin and Path(origin).is_file() else b""
    policy = NamedPolicy(name, digest(text), members[attribute])
    policy.build()
    return policy


def _members(module: str) -> dict[str, Any]:
    """The names in a module.

    A file in the working folder is run afresh and not imported, so cloudpickle sends what it
    defines by value. A worker then needs no copy of it, and never runs an outdated one.
    """
    folder = Path.cwd()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        if "." not in module and (local := folder / f"{module}.py").is_file():
            return runpy.run_path(str(local), run_name=f"<{module}>")
        return vars(importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import `{module}`: {describe(error)}") from error


def fingerprint_of(policy: Any) -> str:
    """A digest of a policy's own text and data. Where they cannot be read, no other is the same."""
    code = policy if inspect.isfunction(policy) or isinstance(policy, type) else type(policy)
    try:
        data = {} if policy is code else vars(policy)
        if inspect.isfunction(policy):
            data = {0: policy.__defaults__, 1: inspect.getclosurevars(policy).nonlocals}
        return digest(inspect.getsource(code).encode() + cloudpickle.dumps(data))
    except Exception:
        return secrets.token_hex(8)


def digest(content: bytes) -> str:
    """A short name for some content."""
    return hashlib.sha256(content).hexdigest()[:16]


def describe(error: BaseException) -> str:
    """An exception from a user's code, on one line."""
    return shorten(f"{type(error).__name__}: {error}".removesuffix(": "), 300)
