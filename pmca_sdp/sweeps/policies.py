"""A sweep's policies: the built-in ones, and a user's own as `module:Name` or as an object."""

import copy
import hashlib
import importlib
import inspect
import secrets
import sys
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from pmca_sdp.formats import files
from pmca_sdp.formats.wording import shorten, suggest, within
from pmca_sdp.problem.errors import InputError
from pmca_sdp.rules.registry import POLICY_NAMES

# A cluster's worker may run several threads, and none may see a module that is half loaded.
_loading = threading.RLock()


@dataclass(frozen=True)
class NamedPolicy:
    """A policy in a form that can be sent to any worker.

    A module that is one file in the working `folder` travels as its `source`. So a worker on
    another machine needs no copy of it, and a long-lived one never runs an outdated version.
    """

    name: str
    #: A digest of the module's file, which tells an edited policy from the one that was stored.
    fingerprint: str = ""
    folder: str = ""
    source: bytes | None = None
    #: The policy itself, if it was not given by name.
    given: Any = None

    def build(self) -> Any:
        """What `simulate` takes. Each call gives a new object, so no run can affect another."""
        if self.is_built_in:
            return self.name
        with within(f"policy {shorten(self.name)}"):
            found = self._attribute() if self.given is None else self.given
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

    def check_portable(self) -> None:
        """Refuse a policy that cannot be sent to another process."""
        try:
            cloudpickle.dumps(self.given)
        except Exception as error:
            raise InputError(
                f"policy {shorten(self.name)}: cannot be sent to a worker: {describe(error)}"
            ) from error

    def _attribute(self) -> Any:
        attribute, module = self.name.partition(":")[2], self.module()
        if not hasattr(module, attribute):
            known = [k for k, v in vars(module).items() if callable(getattr(v, "start", None))]
            advice = f"; {suggest(attribute, known, 'policies there')}" if known else ""
            raise InputError(f"the module has no `{attribute}`{advice}")
        return getattr(module, attribute)

    def module(self) -> ModuleType:
        """The module that defines a user's policy."""
        name = self.name.partition(":")[0]
        with _loading:
            if self.folder not in sys.path:
                sys.path.append(self.folder)
            try:
                if self.source is not None:
                    return _from_source(self.source, Path(self.folder, f"{name}.py"))
                importlib.invalidate_caches()
                return importlib.import_module(name)
            except (Exception, SystemExit) as error:
                raise InputError(f"cannot import `{name}`: {describe(error)}") from error


def find_policy(name: Any, label: str) -> NamedPolicy:
    """A policy or its name, checked. A module is looked for in the working folder too."""
    if not isinstance(name, str):
        policy = NamedPolicy(label, _fingerprint(name), given=False if name is None else name)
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
    folder = Path.cwd()
    local = folder / f"{module}.py"
    source = files.read_bytes(local) if "." not in module and local.is_file() else None
    policy = NamedPolicy(name, "", str(folder), source)
    policy.build()
    text = source
    if text is None:
        origin = getattr(policy.module(), "__file__", None)
        text = files.read_bytes(origin) if origin and Path(origin).is_file() else b""
    return NamedPolicy(name, digest(text), str(folder), source)


def _fingerprint(policy: Any) -> str:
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


def _from_source(source: bytes, path: Path) -> ModuleType:
    """The module with this text, under a name that no other module or version of it has."""
    name = f"{path.stem}_{digest(bytes(path) + source)}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
