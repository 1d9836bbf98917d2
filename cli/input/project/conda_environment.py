"""A conda environment or its environment.yml, with what pip adds. conda or a mamba solves it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

from conda_project import CUDA_PACKAGES, CondaProject, identity, name_in, package_of, spec_after
from environment import Environment, prefix_of, reachable, users_of
from installer import Pip, option_lines
from libraries import Version, canonical
from model import Change, Command, NoMatchError, Package, Plan, RefusalError, Request, Resolution
from python_project import InstalledEnvironment, InstallerProject, pin_of
from requirements_file import RequirementsFile
from saved_text import Scalar, list_edits, parse_yaml, saved_like, text_of
from tools import mirror, run, shadow, shown, write_stub

NO_SOLUTION = re.compile("Unsatisfiable|PackagesNotFound|ResolvePackageNotFound|ConflictError")
# These have another name on PyPI.
PYPI_NAMES = {"pytorch": "torch", "py-xgboost": "xgboost", "tensorflow-base": "tensorflow"}


def conda_prefix(request: Request) -> str:
    """Returns the conda environment that --python names, or else the active one."""
    is_meant = request.is_for_here and not os.environ.get("VIRTUAL_ENV")
    active = os.environ.get("CONDA_PREFIX", "") if is_meant else ""
    prefix = str(prefix_of(request.python)) if request.python else active
    return prefix if prefix and Path(prefix, "conda-meta").is_dir() else ""


def specs_after(specs: Sequence[str], changes: list[Change]) -> list[str]:
    """Each spec keeps its place, and new ones come at the end."""
    new = {it.name: it for it in changes}
    own = [spec_after(it.strip(), new[name_in(it)]) if name_in(it) in new else it for it in specs]
    return own + [spec_after("", it) for it in changes if it.name not in map(name_in, specs)]


def find_tool(prefix: str) -> str:
    """Prefers the one that made the environment. A shell function hides all but its variable."""
    history = Path(prefix, "conda-meta/history")
    text = history.read_text(errors="replace") if prefix and history.is_file() else ""
    used = re.findall(r"(?m)^# cmd: \S*?(micromamba|mamba|conda)(?:-env)? ", text)
    hidden = filter(None, map(os.environ.get, ("MAMBA_EXE", "CONDA_EXE")))
    found = list(filter(shutil.which, ("mamba", "conda", "micromamba", *hidden)))
    if not found:
        raise RefusalError("this needs conda, mamba or micromamba, and none is on PATH")
    return min(found, key=lambda it: [os.path.basename(it)] != used[-1:])


class CondaEnvironment(CondaProject):
    """Its bounds are those of conda-meta/pinned, which also keeps a fix through `update --all`."""

    kind = "conda environment"

    def __init__(self, request: Request, path: Path | None, prefix: str) -> None:
        super().__init__(request, path, prefix)
        self.tool = find_tool(prefix)
        self.info = self.ask(["info"], {})
        self.pinned = Path(prefix, "conda-meta/pinned")
        lines = text_of(self.pinned).split("\n") if prefix and self.pinned.exists() else [""]
        self.pins = lines if lines[-1] else lines[:-1]
        self.exact: dict[str, list[str]] = {}  # further specs for the install of some changes
        has_python = prefix and Path(prefix, "bin/python").exists()
        self.python = Environment(prefix, request) if has_python else None
        self.pip: InstallerProject | None = None
        if self.python:
            self.pip = InstalledEnvironment(request, self.python)
        # The settings may lack a channel that was only named on a command line. One that gave few
        # packages is a special one, and as a rule comes first.
        folders = [it.url.rpartition("/")[0] for it in self.installed]
        known = {it.rpartition("/")[0] for it in self.info["channels"]}
        urls = [it.rpartition("/")[0] for it in folders if it.endswith(("/noarch", self.subdir))]
        unknown = sorted(set(urls) - known, key=lambda it: (urls.count(it), it))
        names = (it.replace("https://conda.anaconda.org/", "") for it in unknown)
        self.channels = [f"--channel={it}" for it in names]

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> CondaEnvironment | None:
        # This machine's conda must not be told to change an environment for Windows.
        prefix = not (folder or request.file or request.sites) and conda_prefix(request)
        if prefix and Path(prefix, "conda-meta/pixi").exists():
            raise RefusalError(f"pixi manages {prefix}; run kimg fix in its workspace")
        return cls(request, None, prefix) if prefix else None

    def ask(self, words: list[str], variables: dict[str, str] | None = None) -> Any:
        if variables is None:
            variables = {"CONDA_OVERRIDE_CUDA": self.request.driver, "CONDA_SUBDIR": self.subdir}
        done = run([self.tool, *words, "--json"], None, variables)
        answer: Any = {"message": done.stderr.strip() or "it failed"}
        with contextlib.suppress(ValueError):
            answer = json.loads(done.stdout)
        if not done.returncode:
            return answer
        log = [it["message"] for it in answer.get("log_history", [])]
        reason = answer.get("message") or [done.stderr, *log][-1]
        is_unsolved = bool(NO_SOLUTION.search(answer.get("exception_name", "")))
        if "solver_problems" in answer:
            # mamba goes on past a channel that fails, and warns of it only without --json.
            is_unsolved = "Retrying in" not in run([self.tool, *words], None, variables).stderr
            reason = "it cannot read a channel"
        if is_unsolved:
            specs = ", ".join(it for it in words[1:] if not it.startswith("-"))
            raise NoMatchError(f"{self.tool} finds no solution for {specs}"[:200])
        raise RefusalError(f"{self.tool}: {' '.join(reason.split())[:300]}")

    def dry_run(self, verb: str, prefix: str, specs: list[str]) -> tuple[list[Package], set[str]]:
        """Returns what comes, and the names of what goes."""
        words = [verb, "--dry-run", "--yes", f"--prefix={prefix}", *self.channels, *specs]
        actions = self.ask(words).get("actions", {})
        fetched = {it["name"]: it for it in actions.get("FETCH", [])}
        records = (
            it if "url" in it else fetched.get(it["name"]) or self.cached(it)
            for it in actions.get("LINK", [])
        )
        return list(map(package_of, records)), {it["name"] for it in actions.get("UNLINK", [])}

    def cached(self, link: dict[str, Any]) -> Any:
        """conda tells little of a package that is in its cache."""
        for folder in self.info["pkgs_dirs"]:
            record = Path(folder, link["dist_name"], "info/repodata_record.json")
            with contextlib.suppress(FileNotFoundError):
                return json.loads(record.read_bytes())
        return self.search("{name}=={version}[build={build_string}]".format(**link))[-1]

    def search(self, name: str) -> list[dict[str, Any]]:
        answer = self.ask(["search", *self.channels, name])
        return list(answer["result"]["pkgs"] if "query" in answer else answer[name_in(name)])

    def bounds(self) -> dict[str, str]:
        return {name_in(it): it for it in self.pins}

    def pins_after(self, changes: list[Change]) -> str:
        return "".join(f"{it}\n" for it in specs_after(self.pins, changes))

    def installing(self, changes: list[Change], more: list[str]) -> list[Package]:
        """Solves for a copy of the records, since the real pins are not to change yet."""
        copy = Path(tempfile.mkdtemp(dir=self.request.folder))
        shutil.copytree(self.pinned.parent, copy / "conda-meta")
        (copy / "conda-meta/pinned").write_text(self.pins_after(changes), "utf-8")
        (copy / ".condarc").symlink_to(Path(self.prefix, ".condarc"))
        # mamba asks the environment's Python for its packages, which would run their .pth files.
        (copy / "bin").mkdir()
        (copy / "bin/python").symlink_to("/bin/true")
        new, gone = self.dry_run("install", str(copy), specs_after([], changes) + more)
        required = {name for it in self.installed for name in it.requires}
        for name in gone - required - {it.name for it in new}:
            raise NoMatchError(f"{self.tool} would remove {name}")
        return [it for it in self.installed if it.name not in gone] + new

    def solve(self, changes: list[Change]) -> list[Package]:
        return self.installing(changes, []) if changes else self.installed

    def pip_for(self, packages: list[Package]) -> InstallerProject | None:
        return self.pip

    def resolve(self, changes: list[Change]) -> Resolution:
        resolution = super().resolve(list(filter(self.is_conda, changes)))
        self.pip = self.pip_for(resolution.packages)
        if self.pip:
            part = self.pip.resolve([it for it in changes if not self.is_conda(it)])
            wheels = list(filter(self.is_from_pip, part.packages))
            self.conda_names -= {it.name for it in wheels}
            packages = resolution.packages + wheels
            return replace(part, packages=packages, changes=resolution.changes + part.changes)
        return resolution

    def is_from_pip(self, package: Package) -> bool:
        own = self.python and self.python.installed.get(package.name)
        return not (own and package.installed and own.installer == "conda")

    def releases(self, name: str) -> list[Package]:
        is_wheel = name not in self.conda_names
        return self.pip.releases(name) if self.pip and is_wheel else super().releases(name)

    def fetch(self, package: Package) -> Path | None:
        return self.pip.fetch(package) if self.pip and package.kind != "conda" else None

    def rebuild(self, package: Package) -> list[Command]:
        return self.pip.rebuild(package) if self.pip and package.kind != "conda" else []

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        changes = list(filter(self.is_conda, resolution.changes))
        others = [it for it in resolution.changes if it not in changes]
        wheels = [it for it in resolution.packages if it.kind != "conda"]
        self.pip = self.pip_for([it for it in resolution.packages if it.kind == "conda"])
        part = replace(resolution, packages=wheels, changes=others)
        plan = self.pip.plan(part, with_code) if self.pip and others else Plan([])
        plan.install += specs_after([], changes)
        specs = specs_after([], changes) + self.exact.get(repr(changes), [])
        if self.prefix and specs:
            words = [self.tool, "install", "--yes", "--prefix", self.prefix, *self.channels]
            plan.commands.insert(0, Command(words + specs, self.driver_variables(self.info)))
            plan.edits[self.pinned] = saved_like(self.pinned, self.pins_after(changes))
        return plan


class PipSection(RequirementsFile):
    """A temporary requirements file beside `file`. Stubs stand in for what conda has `given`."""

    def __init__(self, file: EnvironmentFile, python: str, given: dict[str, str]) -> None:
        request = replace(file.request, target=file.target.with_python(python))
        path = file.path.with_name("environment.requirements.txt")
        copy = mirror(shadow(request.folder, [path]), path)
        copy.write_text("\n".join(file.lines), "utf-8")
        super().__init__(request, copy, file.python)
        self.cuda_indexes = []  # The YAML gets another line instead, which is enough for pip.
        # conda runs pip, and has it upgrade what the section names.
        self.installer = Pip(request, self.target, file.python)
        self.kept = {k: v for k, v in given.items() if k not in self.declared()}
        folder = request.folder / "given"
        self.stubs = [write_stub(folder, *it, []).as_uri() for it in self.kept.items()]
        self.installer.settings = self.options + [f"--find-links {it}" for it in self.stubs]

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        options = self.options + option_lines(self.installer.index_options(resolution.changes))
        new = [pin_of(it) for it in resolution.packages if it.kind == "wheel" and not it.installed]
        plan = self.install(resolution, shlex.split(" ".join(options)) + new, with_code)
        plan.edits = {k.resolve(): v for k, v in self.edits(resolution).items() if k != self.path}
        return plan


class EnvironmentFile(CondaEnvironment):
    kind = "environment.yml"
    path: Path

    def __init__(self, request: Request, path: Path, prefix: str) -> None:
        self.text = text_of(path)
        document = parse_yaml(self.text, path)
        entries, channels = document.get("dependencies"), document.get("channels") or []
        if not isinstance(entries, list) or not isinstance(channels, list):
            raise RefusalError(f"{shown(path)}: it needs lists of dependencies and of channels")
        self.specs: list[Scalar] = [it for it in entries if isinstance(it, Scalar) and it]
        self.lines: list[Scalar] = []
        for key, value in (pair for it in entries if isinstance(it, dict) for pair in it.items()):
            if key != "pip" or not all(isinstance(it, Scalar) for it in value):
                raise RefusalError(f"{shown(path)}:{key.line}: this is no list for pip")
            self.lines += value
        for it in self.specs:
            if it.startswith("-"):
                raise RefusalError(f"{shown(path)}:{it.line}: {it} is no package")
        super().__init__(request, path, prefix)
        self.channels = [f"--channel={it}" for it in channels if it != "nodefaults"]
        self.channels += ["--override-channels"] * ("nodefaults" in channels)
        self.pips: dict[Any, PipSection] = {}

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> EnvironmentFile | None:
        """The active environment is the file's only if the file names it, or holds it."""
        paths = [folder / f"environment.{it}" for it in ("yml", "yaml")] if folder else []
        path = request.file or next(filter(Path.is_file, paths), None)
        if not path or path.suffix not in (".yml", ".yaml"):
            return None
        prefix = conda_prefix(request)
        if request.python:
            return cls(request, path, prefix) if prefix else None
        name = parse_yaml(text_of(path), path).get("name")
        is_own = prefix and (Path(prefix).name == name or path.parent in Path(prefix).parents)
        is_other = prefix and not is_own and os.environ.get("CONDA_DEFAULT_ENV") != "base"
        if is_other and not request.file:
            return None
        return cls(request, path, prefix if is_own else "")

    def bounds(self) -> dict[str, str]:
        return {**super().bounds(), **{name_in(it): it for it in self.specs if it != name_in(it)}}

    def solve(self, changes: list[Change]) -> list[Package]:
        """An existing environment has to end with the CUDA packages that a new one would get."""
        if self.prefix and not changes:
            return self.installed
        specs = specs_after(self.specs, changes) + ["pip"] * bool(self.lines)
        fresh, _ = self.dry_run("create", str(self.request.folder / "new"), specs)
        if not self.prefix:
            return fresh
        found = self.installing(changes, [])
        users = users_of(CUDA_PACKAGES, {it.name: it for it in fresh})
        if {identity(it) for it in fresh if it.name in users} <= set(map(identity, found)):
            return found
        exact = [f"{it.name}=={it.version}[build={it.build}]" for it in fresh if it.name in users]
        self.exact[repr(changes)] = exact
        return self.installing(changes, exact)

    def pip_for(self, packages: list[Package]) -> InstallerProject | None:
        python = next((it.version for it in packages if it.name == "python"), "")
        if not self.lines:
            return self.pip
        given = {}
        for it in packages:
            with contextlib.suppress(ValueError):
                if "python" in it.requires:
                    given[canonical(PYPI_NAMES.get(it.name, it.name))] = str(Version(it.version))
        key = (python, *sorted(given.items()))
        if key not in self.pips:
            self.pips[key] = PipSection(self, python, given)
        return self.pips[key]

    def is_from_pip(self, package: Package) -> bool:
        is_given = any(package.url in it.stubs for it in self.pips.values())
        return not is_given and super().is_from_pip(package)

    def resolve(self, changes: list[Change]) -> Resolution:
        """An indirect dependency has the line of an entry that brings it."""
        resolution = super().resolve(changes)
        packages = {it.name: it for it in resolution.packages if it.kind == "conda"}
        own = {name_in(it): it.line for it in self.specs}
        lines = {it: line for name, line in own.items() for it in reachable([name], packages)}
        for it in resolution.packages:
            if it.kind == "conda":
                it.direct, it.file = it.name in own, shown(self.path)
                it.line = own.get(it.name) or lines.get(it.name, 0)
            elif it.file.endswith("environment.requirements.txt"):
                it.file, it.line = shown(self.path), self.lines[it.line - 1].line
            elif it.file:
                it.file = shown(Path(it.file).resolve())
        return resolution

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        changes = list(filter(self.is_conda, resolution.changes))
        others = [it for it in resolution.changes if it not in changes]
        plan, text = super().plan(resolution, with_code), self.text
        pieces = list_edits(text, self.specs, specs_after(self.specs, changes))
        if isinstance(self.pip, PipSection):
            replaced, added = self.pip.rewritten(others)
            options = option_lines(self.pip.installer.index_options(others))
            own = {it.line: new for it, new in replaced if it.path == self.pip.path}
            lines = [own.get(number, it) for number, it in enumerate(self.lines, 1)]
            lines += [it for it in options + added if it not in self.lines]
            pieces += list_edits(text, self.lines, lines)
        for start, end, piece in sorted(pieces, reverse=True):
            text = text[:start] + piece + text[end:]
        parse_yaml(text, self.path)
        plan.edits = {self.path: saved_like(self.path, text), **plan.edits}
        if not self.prefix:
            plan.notes.append("only the file changes, since its environment is not active")
        return plan
