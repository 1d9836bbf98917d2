"""What conda's and pixi's projects share: how conda packages are moved to another CUDA.

A solver takes a build for the CPU as gladly as one for CUDA, so every change comes with specs that
hold the CUDA builds. A spec that starts with "[" adds to the user's own, and any other replaces it.
"""

from __future__ import annotations

import contextlib
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Tuple

from environment import reachable, users_of
from libraries import numbers
from model import Change, NoMatchError, Package, Project, Request, Resolution

# A channel's CUDA builds all depend on one of these, whose version is that of CUDA.
CUDA_PACKAGES = ("pytorch-cuda", "cuda-version", "cudatoolkit")
GPU_BUILD = re.compile("cuda|gpu")
SUBDIRS = {("linux", "x86_64"): "linux-64", ("windows", "x86_64"): "win-64"}
Numbers = Tuple[int, ...]


def name_in(spec: str) -> str:
    """Only the name is taken from a spec. What the rest means is left to the solver."""
    return re.split(r"[\s<>=!~\[]", spec.rpartition("::")[2].strip())[0].lower()


def spec_after(old: str, change: Change) -> str:
    channel, colons, rest = old.rpartition("::")
    if not change.spec.startswith("["):
        return f"{channel}{colons}{change.name}{change.spec}"
    is_held = "[" in rest or GPU_BUILD.search(rest[len(change.name) :])
    return old if is_held else (old or change.name) + change.spec


def package_of(record: dict[str, Any]) -> Package:
    package = Package(record["name"], record["version"], "conda", record.get("url") or "")
    package.sha256, package.size = record.get("sha256") or "", int(record.get("size") or 0)
    package.build = record.get("build") or ""
    package.requires = sorted({name_in(it) for it in record.get("depends") or []})
    return package


def installed_in(prefix: str) -> list[Package]:
    paths = sorted(Path(prefix, "conda-meta").glob("*.json")) if prefix else []
    return [replace(package_of(json.loads(it.read_bytes())), installed=True) for it in paths]


def identity(package: Package) -> tuple[str, ...]:
    return package.name, package.version, package.build, package.sha256


def ranges_of_cuda(now: Numbers, low: Numbers, high: Numbers) -> list[tuple[Numbers, Numbers]]:
    """Returns the first and the end of each range to try, unless `now` suits already.

    A whole major release comes first, since any driver of it runs all of it but new PTX.
    """
    if not high or low <= now <= high:
        return [(low, ())] * (now < low)
    major = high[0]
    first = max(low, (major,))
    whole: list[tuple[Numbers, Numbers]] = [(first, (major + 1,))] * (now[0] != major or now < low)
    earlier = [(max(low, (major - 1,)), (major,))] * (low < (major,))
    return [*whole, *[(first, (major, high[1] + 1))] * (high[1] < 9), *earlier]


class CondaProject(Project):
    def __init__(self, request: Request, path: Path | None, prefix: str) -> None:
        super().__init__(request, path)
        self.prefix = prefix
        self.installed = installed_in(prefix)
        system, machine = self.target.system, self.target.machine
        self.subdir = SUBDIRS.get((system, machine), f"{system}-{machine}")
        self.present: dict[str, Package] = {}
        self.conda_names = set(CUDA_PACKAGES)  # in any resolution so far; all others are wheels
        self.companions: list[Change] = []  # the first proposal, which goes with any other release

    def bounds(self) -> dict[str, str]:
        """Returns the user's own text for each package whose version or build it limits."""
        raise NotImplementedError

    def solve(self, changes: list[Change]) -> list[Package]:
        raise NotImplementedError

    def search(self, name: str) -> list[dict[str, Any]]:
        raise NotImplementedError

    def is_conda(self, change: Change) -> bool:
        return (change.replaces or change.name) in self.conda_names

    def resolve(self, changes: list[Change]) -> Resolution:
        self.present = self.present or {it.name: it for it in self.solve([])}
        packages = list(self.present.values())
        if any(it.index or it.replaces for it in changes if self.is_conda(it)):
            raise NoMatchError("a wheel cannot take the place of a conda package")
        if changes:
            changes, packages = self.solve_with_room(changes)
        self.conda_names |= {it.name for it in packages if it.kind == "conda"}
        self.conda_names -= {it.name for it in packages if it.kind != "conda"}
        there = set(map(identity, self.installed))
        packages = [replace(it, installed=identity(it) in there) for it in packages]
        return Resolution(packages, changes)

    def held(self, changes: list[Change]) -> list[Change]:
        """A CUDA build that another one requires follows that one, and needs no spec."""
        if not any(map(self.is_conda, changes)):
            return changes
        found = {it.name: it for it in changes}
        found.update({it.name: it for it in self.companions if it.name not in found})
        builds = {k: GPU_BUILD.findall(v.build) for k, v in self.present.items()}
        builds.update({it.name: ["cuda"] for it in self.companions if it.spec.startswith("[")})
        builds = {k: v for k, v in builds.items() if v}
        for name in sorted(set(builds) - (reachable(builds, self.present) - set(found))):
            change = found.get(name, Change(name))
            spec = f"{change.spec.partition('[')[0]}[build=*{builds[name][0]}*]"
            found[name] = replace(change, spec=spec)
        return list(found.values())

    def solve_with_room(self, changes: list[Change]) -> tuple[list[Change], list[Package]]:
        """Frees the bounds on what uses a changed package, and then on what those require."""
        changes = self.held(changes)
        firm = {it.name for it in changes if not it.spec.startswith("[")}
        users, bounds = users_of((it.name for it in changes), self.present), self.bounds()
        movable = set(bounds) - firm - {"python"}
        around = users | reachable(users, self.present)
        for free in dict.fromkeys(map(frozenset, ((), users & movable, around & movable))):
            try:
                packages = self.solve(self.with_specs(changes, dict.fromkeys(free, ">=0")))
                break
            except NoMatchError as error:
                failure = error
        else:
            raise failure
        if not free:
            return changes, packages
        before = set(map(identity, self.present.values()))
        moved = (it for it in packages if it.name in free and identity(it) not in before)
        pins = {it.name: f"=={it.version}" for it in moved}
        for name in sorted(pins):
            # Only the solver knows whether a bound holds, unless it names the old version.
            if self.present[name].version not in bounds[name]:
                others = {k: v for k, v in pins.items() if k != name}
                with contextlib.suppress(NoMatchError):
                    self.solve(self.with_specs(changes, others))
                    pins = others
        changes = self.with_specs(changes, pins)
        return changes, self.solve(changes)

    def with_specs(self, changes: list[Change], specs: dict[str, str]) -> list[Change]:
        kept = [it for it in changes if it.name not in specs]
        return self.held(kept + [Change(name, specs[name]) for name in sorted(specs)])

    def proposals(self, failing: list[str], lowest: str, highest: str) -> list[list[Change]]:
        own = next((self.present[it] for it in CUDA_PACKAGES if it in self.present), None)
        now = numbers(own.version)[:2] if own else (99,)
        users = users_of(self.conda_names & set(failing), self.present)
        for_cpu = (it for it in sorted(users) if "cpu" in self.present[it].build)
        builds = [Change(it, "[build=*cuda*]") for it in for_cpu]
        found = []
        for first, end in ranges_of_cuda(now, numbers(lowest), numbers(highest)) if users else []:
            # From CUDA 12 on there is no cudatoolkit.
            is_there = own and (own.name != "cudatoolkit" or first < (12,))
            name = own.name if own and is_there else "cuda-version"
            ends = [sign + ".".join(map(str, it)) for sign, it in ((">=", first), ("<", end)) if it]
            found += [[Change(name, ",".join(ends)), *builds]] if own or builds else []
        found = found or [builds] * bool(builds)
        self.companions = found[0] if found else []
        return found

    def releases(self, name: str) -> list[Package]:
        """The solver chooses among the builds of a release, so any one stands for them."""
        is_gpu = name in self.present and re.search("cuda|gpu|cpu", self.present[name].build)
        found = {
            it["version"]: Package(name, it["version"], "conda")
            for it in self.search(name)
            if (not is_gpu or GPU_BUILD.search(it["build"]))
            and not re.search(r"[\d.](a|b|rc|dev)\d", it["version"])
        }
        return [found[it] for it in sorted(found, key=numbers)]

    def driver_variables(self, info: object) -> dict[str, str]:
        """`info` lists the tool's virtual packages. A driver that is only named is not one."""
        own = re.findall(r"__cuda\W+([\d.]+)", str(info))
        return {} if own == [self.request.driver] else {"CONDA_OVERRIDE_CUDA": self.request.driver}
