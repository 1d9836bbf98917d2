"""The packages that one Python has installed. They are read from files, and none is imported."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterable, Mapping
from urllib.parse import unquote, urlsplit

from libraries import Requirement, Version, allows, canonical, internal
from model import Change, Package, RefusalError, Request, Resolution
from tools import extras_in, run

# These only serve other packages, so they go when nothing requires them any more.
CUDA_LIBRARY = re.compile(r"nvidia-(?!ml-py|dali).*|cuda-toolkit")


@dataclass
class Installed:
    package: Package
    requirements: list[Any]
    installer: str  # such as "pip", "uv" or "poetry"
    source: list[str]  # an installer's arguments for its recorded folder or repository
    metadata: Any


def reachable(names: Iterable[str], packages: Mapping[str, Package]) -> set[str]:
    """Returns what these packages require, directly or not."""
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        new = set(packages[name].requires) - found if name in packages else set()
        found |= new
        waiting += new
    return found


def users_of(names: Iterable[str], packages: Mapping[str, Package]) -> set[str]:
    """Returns those of the names that are there, and all that requires one, directly or not."""
    wanted = set(names)
    return {it for it in packages if wanted & {it, *reachable([it], packages)}}


def prefix_of(python: str) -> Path:
    """Returns the folder of the environment that --python names."""
    path = Path(os.path.abspath(shutil.which(python) or python))
    return path if path.is_dir() else path.parent.parent


def active_conda() -> str:
    """`base` is active in every shell, and is no project's."""
    return os.environ.get("CONDA_PREFIX", "") * (os.environ.get("CONDA_DEFAULT_ENV") != "base")


def source_of(dist: Any) -> list[str]:
    origin = dist.direct_url and dist.direct_url.to_dict()
    if dist.editable_project_location:
        return ["-e", dist.editable_project_location]
    if origin and "dir_info" in origin:
        return [unquote(urlsplit(origin["url"]).path)]
    if origin and not urlsplit(origin["url"]).path.endswith(".whl"):
        helpers = internal("utils.direct_url_helpers")
        return [helpers.direct_url_as_pep440_direct_reference(dist.direct_url, dist.raw_name)]
    return []


class Environment:
    def __init__(self, python: str, request: Request) -> None:
        facts: dict[str, Any] = {"python": python, "prefix": python, "managed": False}
        self.target = request.target
        if request.sites:
            facts.update(sites=request.sites, homes=request.sites)
        else:
            program = f"{python}/bin/python" if os.path.isdir(python) else python
            script = Path(__file__).with_name("python_paths.py").read_text()
            done = run([program, "-BSc", script, "facts"])
            if done.returncode:
                raise RefusalError(f"{python}: it did not answer as Python 3 does")
            facts = json.loads(done.stdout.rpartition("\0kimg:")[2].partition("\0")[0])
            self.target = request.target.with_python(facts["version"], facts["abi"])
        self.python: str = facts["python"]
        self.prefix: str = facts["prefix"]
        self.sites: list[str] = facts["sites"]
        self.declared: set[str] = set()  # what the project, if there is one, installs unchanged
        self.homes = set(map(os.path.realpath, facts["homes"]))
        self.is_managed: bool = facts["managed"]  # by the system, so installers refuse it
        self.installed = self.read_all()
        self.packages = {name: it.package for name, it in self.installed.items()}

    @classmethod
    def find(cls, request: Request, folder: Path) -> Environment | None:
        """Returns the environment of the project in `folder`. Another platform has none here."""
        if request.python:
            return cls(request.python, request)
        if not request.is_for_here:
            return None
        active = os.environ.get("VIRTUAL_ENV"), active_conda()
        # A file such as requirements/gpu.txt is installed from the folder above it.
        folders = [folder, *[Path.cwd()] * (Path.cwd() in folder.parents)]
        for place in (*(it / name for it in folders for name in (".venv", "venv")), *active):
            if place and Path(place, "bin/python").exists():
                return cls(str(place), request)
        return None

    def read(self, dist: Any) -> Installed:
        """Raises ValueError unless the name and the version are safe to hand to an installer."""
        name = canonical(Requirement(dist.raw_name).name)
        requirements = []
        for text in dist.metadata.get_all("Requires-Dist", []):
            with contextlib.suppress(ValueError):
                requirements.append(Requirement(text))
        installer = (dist.installer or "").lower().partition(" ")[0]
        package = Package(name, str(Version(dist.metadata["Version"])), installed=True)
        # An installer replaces only what is in the interpreter's own folders.
        is_home = os.path.realpath(dist.installed_location or "") in self.homes
        is_system = self.is_managed and not installer
        if dist.direct_url or dist.editable or installer == "conda" or is_system or not is_home:
            package.origin = "local"
        source, package.folder = source_of(dist), dist.editable_project_location or ""
        wheel = dist.read_text("WHEEL") if dist.is_file("WHEEL") else ""
        is_native = re.search(r"(?m)^Tag: .*-linux_", wheel) and "+" not in package.version
        package.built_here = bool(source or (is_native and installer != "conda"))
        return Installed(package, requirements, installer, source, dist)

    def read_all(self) -> dict[str, Installed]:
        """A package in an earlier folder hides one of the same name, as it does for `import`."""
        found: dict[str, Installed] = {}
        for dist in internal("metadata").get_environment(self.sites).iter_all_distributions():
            with contextlib.suppress(ValueError, TypeError):
                it = self.read(dist)
                found.setdefault(it.package.name, it)
        extras = {name: {"", *self.extras_of(it, found)} for name, it in found.items()}
        # torch gets most of CUDA's libraries through extras of cuda-toolkit.
        for name, it in found.items():
            for wanted in self.required(it, extras[name]):
                extras.get(canonical(wanted.name), set()).update(wanted.extras)
        for name, it in found.items():
            it.package.requires = sorted(self.names_required(it, extras[name]) & set(found))
        return found

    def required(self, it: Installed, extras: set[str]) -> list[Any]:
        applies = self.target.applies
        return [each for each in it.requirements if any(applies(each.marker, e) for e in extras)]

    def names_required(self, it: Installed, extras: set[str]) -> set[str]:
        return {canonical(wanted.name) for wanted in self.required(it, extras)}

    def extras_of(self, it: Installed, installed: Mapping[str, Installed]) -> list[str]:
        """No record names the extras, so one counts if it brings CUDA and all of it is there."""
        found = []
        for extra in extras_in(" ".join(map(str, it.requirements))):
            if re.search("cuda|cudnn|ctk|gpu|cu[0-9]", extra):
                names = self.names_required(it, {extra}) - self.names_required(it, {""})
                found += [extra] if names and names <= set(installed) else []
        return found

    def mark(self, packages: list[Package]) -> None:
        for package in packages:
            own = self.packages.get(package.name) if package.kind != "conda" else None
            if own and package.version in ("", own.version) and own.origin == package.origin:
                package.version, package.installed = own.version, True
                package.built_here, package.folder = own.built_here, own.folder
                package.requires = package.requires or own.requires

    def leftovers(self, packages: list[Package], changes: list[Change]) -> list[str]:
        """Returns the replaced variants, and the project's or CUDA's packages that fall unused."""
        old, new = self.packages, {it.name: it for it in packages}
        gone = {it.replaces or it.name for it in changes if it.replaces or it.remove} & set(old)
        moved = gone | {name for name in new if name in old and not new[name].installed}
        owned = set(filter(CUDA_LIBRARY.fullmatch, reachable(moved, old)))
        owned |= self.declared & set(old) - set(new)
        staying = {name: it for name, it in old.items() if name not in moved}
        needed = reachable(set(staying) - owned, staying)
        return sorted(((owned - needed) | gone) - set(new))

    def complete(self, resolution: Resolution, *own: str) -> Resolution:
        """Adds what stays installed beside the resolution, which must not break any of that."""
        self.mark(resolution.packages)
        new = {it.name: it for it in resolution.packages}
        self.declared |= set() if resolution.changes else set(new)
        resolution.leftovers = self.leftovers(resolution.packages, resolution.changes)
        for name, it in self.installed.items():
            if name in new and not new[name].installed and self.hides(it):
                resolution.doubt = f"{it.metadata.installed_location} has another {name}"
            # No resolver has seen the bounds of a foreign package, or those of a source archive.
            if name in resolution.leftovers or (name in new and new[name].kind != "source"):
                continue
            if name not in new:
                resolution.packages.append(replace(it.package, origin="foreign"))
            # The installed copy of the project itself has the bounds that are being edited.
            for wanted in it.requirements if name not in own else ():
                other = new.get(canonical(wanted.name))
                moves = other and not other.installed and self.target.applies(wanted.marker)
                if other and moves and not allows(wanted.specifier, other.version):
                    resolution.doubt = f"the installed {name} requires {wanted}"
        return resolution

    def hides(self, it: Installed) -> bool:
        """Whether it would be imported in the place of a new release, as from PYTHONPATH."""
        sites = map(os.path.realpath, self.sites)
        earlier = itertools.takewhile(lambda site: site not in self.homes, sites)
        return os.path.realpath(it.metadata.installed_location or "") in earlier

    def damaged_by_removing(self, names: list[str]) -> list[str]:
        """Returns the other packages that list a library or a module of these as their own."""

        def files(name: str) -> set[str]:
            entries = self.installed[name].metadata.iter_declared_entries() or []
            return {it for it in entries if not re.search(r"^\w+/(__init__\.py|__pycache__)", it)}

        removed = {path for name in names for path in files(name)}
        others = (it for it in self.installed if removed and it not in names)
        return [it for it in others if files(it) & removed]
