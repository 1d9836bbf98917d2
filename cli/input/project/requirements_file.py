"""Files of requirements: pip's own, a plain pyproject.toml, and what is compiled from them."""

from __future__ import annotations

import contextlib
import functools
import json
import re
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import downloads
from environment import Environment
from installer import Pip, Uv, option_lines, packages_of_pylock
from libraries import Requirement, canonical, internal, parse_toml, read_toml
from model import Change, Command, NoMatchError, Package, Plan, RefusalError, Request, Resolution
from python_project import InstallerProject, names_of, versions_of
from requirements import Declaration, RequirementList, requirement_from
from saved_text import line_of, saved_like, text_of
from target import SYSTEMS
from tools import shown
from uv_project import UvProject

CUDA_INDEX = re.compile(r"/cu\d+\b")
# These options of a header do not change which files the target gets.
NEUTRAL = (
    "-o|-q|--(output-file|format|quiet|universal|allow-unsafe|resolver|generate-hashes"
    "|.*emit-.*|.*annotat.*|.*strip-.*)(=.*)?"
)


def split_by_system(text: str, old: Declaration | None, system: str, only: bool) -> list[str]:
    """Limits a new line to one system, or keeps it from that one. The others keep the old line."""
    marker = Requirement(text).marker
    others = set(SYSTEMS) - {system} if only else {system}
    if marker and not any(
        marker.evaluate({**SYSTEMS[it], "sys_platform": it, "extra": ""}) for it in others
    ):
        return [text]
    texts = [text, str(old.requirement)] if old else [text]
    also = f"({marker}) and " if marker else ""
    return [
        f'{it.partition(";")[0].strip()}; {also}sys_platform {operator} "{system}"'
        for it, operator in zip(texts, ("==", "!=") if only else ("!=", "=="))
    ]


def lines_to_save(text: str, old: Declaration | None = None) -> list[str]:
    """PyTorch's CUDA builds have no wheel for macOS, so Macs that share a file keep their line."""
    if not text or "+cu" not in str(Requirement(text).specifier):
        return [text]
    if old and "+cu" in str(old.requirement.specifier):
        return [text]
    return split_by_system(text, old, "darwin", only=False)


def with_index_of(changes: list[Change], option: str) -> str:
    for it in (it for it in changes if it.index):
        option = CUDA_INDEX.sub(f"/{it.index.rpartition('/')[2]}", option)
    return option


def with_hashes(text: str, digests: list[str]) -> str:
    return text + "".join(f" \\\n    --hash=sha256:{it}" for it in digests)


def edited(path: Path, lines: dict[int, str], added: list[str]) -> bytes:
    """Replaces the requirements that start on these lines, and keeps all else as it was saved."""
    old = text_of(path).splitlines(keepends=True)
    for number in sorted(lines, reverse=True):
        first = last = number - 1
        while old[last].rstrip("\r\n").endswith("\\") and last + 1 < len(old):
            last += 1
        lead = re.findall(r"^[ \t]*", old[first])[0]
        rest = re.findall(r"(?:[ \t]+#.*)?[\r\n]*$", old[last])[0]
        is_gone = not lines[number] and not rest.strip()
        old[first : last + 1] = [] if is_gone else [lead + lines[number] + rest]
    text = "".join(old)
    text += "\n" * bool(added and text and not text.endswith("\n"))
    return saved_like(path, text + "".join(f"{it}\n" for it in added))


class RequirementsFile(RequirementList):
    kind = "requirements file"
    path: Path

    def __init__(self, request: Request, path: Path, environment: Environment | None):
        super().__init__(request, path, environment)
        self.cuda_indexes: list[tuple[Path, int, str]] = []  # the lines that name PyTorch's
        files = internal("req.req_file")
        parser = files.RequirementsFileParser(downloads.own_session(), files.get_line_parser(None))
        try:
            for line in parser.parse(str(path), False):
                self.read(line)
        except (internal("exceptions").PipError, UnicodeError, RecursionError) as error:
            raise RefusalError(f"{shown(path)}: {str(error).strip().splitlines()[-1]}") from None
        self.options = self.installer.settings

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> RequirementList | None:
        """It is any file that no other kind takes, or the current folder's requirements.txt."""
        path = request.file or Path.cwd() / "requirements.txt"
        if not request.file and (request.python or folder != path.parent or not path.is_file()):
            return None
        is_other = path.suffix in (".toml", ".lock", ".yml", ".yaml", ".json")
        if is_other and "requirements" not in path.name:
            raise RefusalError(
                f"{shown(path)}: this is no kind of project or lock file that kimg knows"
            )
        return cls.with_environment(request, path)

    def read(self, line: Any) -> None:
        options, is_remote = line.opts, "://" in line.filename
        text = getattr(line, "requirement", None)
        if text:
            where = f"{line.filename if is_remote else shown(Path(line.filename))}:{line.lineno}"
            folder = self.path.parent / re.sub(r"\[.*\]$", "", text)
            # pip takes a folder from where it is run, which as a rule is beside the file.
            is_beside = text.startswith(".") and folder.exists()
            spelt = str(self.path.parent / text) if is_beside else text
            wanted, link = requirement_from(spelt, where)
            hashes = (getattr(options, "hashes", None) or {}).get("sha256", [])
            path = None if is_remote else Path(line.filename)
            declaration = Declaration(wanted, text, path, line.lineno, line.constraint, hashes)
            self.declare(declaration, link)
            return
        words = [["--index-url", options.index_url]] if options.index_url else []
        words += [["--extra-index-url", it] for it in options.extra_index_urls]
        words += [["--trusted-host", it] for it in options.trusted_hosts]
        base = line.filename if is_remote else Path(line.filename).absolute().as_uri()
        words += [["--find-links", urljoin(base, it)] for it in options.find_links]
        words += [["--no-index"]] * options.no_index + [["--pre"]] * bool(options.pre)
        self.installer.settings += option_lines(words)
        written = "" if is_remote else text_of(Path(line.filename)).splitlines()[line.lineno - 1]
        written = re.sub(r"\s+#.*", "", written).strip()
        if CUDA_INDEX.search(written) and not written.endswith("\\"):
            self.cuda_indexes.append((Path(line.filename), line.lineno, written))

    def options_for(self, changes: list[Change]) -> list[str]:
        """If the file names an index for one CUDA, that moves, since it may be the only index."""
        if not self.cuda_indexes:
            return super().options_for(changes)
        self.installer.settings = [with_index_of(changes, it) for it in self.options]
        return []

    def edits(self, resolution: Resolution) -> dict[Path, bytes]:
        changes = resolution.changes
        hashes = {it.name: it.sha256 for it in resolution.packages}
        is_hashed = any(it.hashes for it in self.declarations)
        if is_hashed:
            # With hashes, pip wants every package listed.
            known = names_of(changes) | {it.name for it in self.declarations}
            new = [
                it for it in resolution.packages if it.name not in known and it.origin == "index"
            ]
            changes = changes + [Change(it.name, f"=={it.version}") for it in new]

        replaced, added = self.rewritten(changes)
        # Further hashes are those of other systems' wheels, for which kimg has no new ones.
        is_shared = any(len(it.hashes) > 1 for it, text in replaced if text)

        def finish(text: str, old: Declaration | None = None) -> str:
            digest = is_hashed and text and hashes.get(canonical(Requirement(text).name))
            if not digest:
                return "\n".join(lines_to_save(text, old))
            system = self.target.markers["sys_platform"]
            texts = split_by_system(text, old, system, only=True) if is_shared else [text]
            return "\n".join(map(with_hashes, texts, ([digest], old.hashes if old else [])))

        options = [it for it in self.options_for(changes) if it not in self.options]
        added = options + list(map(finish, added))
        lines: dict[Path, dict[int, str]] = {self.path: {}}
        for path, number, old in self.cuda_indexes:
            lines.setdefault(path, {})[number] = with_index_of(changes, old)
        for it, text in replaced:
            if not it.path:
                raise NoMatchError(f"{it.text} is in a file that is not on this machine")
            lines.setdefault(it.path, {})[it.line] = finish(text, it)
        return {k: edited(k, v, added if k == self.path else []) for k, v in lines.items()}

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        plan = self.install(resolution, ["-r", shown(self.path)], with_code)
        plan.edits = self.edits(resolution)
        if any(it.hashes for it in self.declarations):
            plan.notes.append("the new hashes are only those of this platform's wheels")
        return plan


class PlainPyproject(RequirementList):
    kind = "pyproject.toml"
    path: Path

    def __init__(self, request: Request, path: Path, environment: Environment | None):
        super().__init__(request, path, environment)
        table = read_toml(path).get("project", {})
        if not table or "dependencies" in table.get("dynamic", []):
            raise RefusalError(f"{shown(path)}: only a build would tell its dependencies")
        self.texts = self.texts_of(table)
        for text in self.texts:
            wanted, link = requirement_from(text, shown(path))
            line = line_of(path, wanted.name if wanted else text)
            self.declare(Declaration(wanted, text, path, line), link)
        left = set(table.get("optional-dependencies", {})) - set(request.extras)
        self.notes += [f"the extra {it} is not judged; see --extra" for it in sorted(left)]
        self.members = [canonical(table.get("name", ""))]

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> RequirementList | None:
        path = request.file or (folder and not request.python and folder / "pyproject.toml")
        if not path or path.name != "pyproject.toml" or not path.is_file():
            return None
        is_meant = request.file or "dependencies" in read_toml(path).get("project", {})
        return cls.with_environment(request, path) if is_meant else None

    def texts_of(self, table: dict[str, Any]) -> list[str]:
        extras = table.get("optional-dependencies", {})
        for it in set(self.request.extras) - set(extras):
            raise RefusalError(f"{shown(self.path)}: it has no extra {it}")
        chosen = (text for it in self.request.extras for text in extras[it])
        return [*table.get("dependencies", []), *chosen]

    def takes_torch_index(self) -> bool:
        """The file cannot name it, so `pip install .` would fail. Windows has no other choice."""
        return self.target.system == "windows"

    def edits(self, resolution: Resolution) -> dict[Path, bytes]:
        """Each edit is tried wherever it could belong, until the file reads as it is meant to."""
        text = text_of(self.path)
        replaced, added = self.rewritten(resolution.changes)
        wanted = list(self.texts)
        for old, new in [*replaced, *((None, it) for it in added)]:
            pattern = r"(?<=\[)"
            if old:
                pattern = rf"""(["']){re.escape(old.text)}\1{"" if new else ",?"}"""
            lines = lines_to_save(new, old) if new else []
            wanted = [it for it in wanted if not old or it != old.text] + lines
            piece = ", ".join(map(json.dumps, lines)) + ("" if old else ",")
            places = re.finditer(pattern, text)
            tries = [text[: it.start()] + piece + text[it.end() :] for it in places]
            text = next((it for it in tries if self.reads_as(it, wanted)), "")
            if not text:
                needed = new or (old and old.text)
                raise RefusalError(f"{shown(self.path)}: kimg cannot edit it; it needs {needed}")
        return {self.path: saved_like(self.path, text)}

    def reads_as(self, text: str, wanted: list[str]) -> bool:
        with contextlib.suppress(RefusalError):
            return sorted(self.texts_of(parse_toml(text.encode(), "")["project"])) == sorted(wanted)
        return False

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        """Installing the project itself would build it, so its requirements are named."""
        options = self.installer.index_options(resolution.changes)
        lines = [it for it in self.lines(resolution.changes)[len(options) :] if "@" not in it]
        plan = self.install(resolution, [word for it in options for word in it] + lines, with_code)
        plan.edits = self.edits(resolution)
        plan.notes += [
            f"the file cannot name an index, so each install needs {' '.join(it)}" for it in options
        ]
        return plan


def header_of(path: Path) -> list[str]:
    head = text_of(path)[:2000]
    found = re.search(r"(?m)^#\s+((?:uv pip compile|uv export|pip-compile)\b.*)", head)
    return shlex.split(found[1]) if found else []


def source_of(path: Path, header: list[str]) -> Path | None:
    """A header's paths are taken from the file's folder, where its command is run as a rule."""
    pairs = zip(header, header[1:])
    names = [it for before, it in pairs if not re.match("-[oc]$|--(output|constr|overr)", before)]
    names = ["uv.lock"] if header[:2] == ["uv", "export"] else [*names, f"{path.stem}.in"]
    found = (path.parent / it for it in names if re.search(r"\.(in|txt|toml|lock)$", it) and header)
    return next((it for it in found if it.is_file() and it != path), None)


class CompiledFile(InstallerProject):
    """A pylock.toml or compiled requirements, which a tool wrote from a source.

    It is judged as it is, and mended at its source, from which its header's command renews it.
    """

    kind = "compiled file"
    path: Path

    def __init__(self, request: Request, path: Path, environment: Environment | None) -> None:
        super().__init__(request, path, environment)
        self.header = header_of(path)
        self.present: list[Package] = []

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> CompiledFile | None:
        paths = [request.file] if request.file else []
        if folder == Path.cwd() and not request.file and not request.python:
            paths = [folder / "pylock.toml", folder / "requirements.txt"]
        for path in filter(Path.is_file, paths):
            project = re.fullmatch(r"pylock\.(.*\.)?toml", path.name) or header_of(path)
            if project and (path.suffix == ".toml" or source_of(path, header_of(path))):
                return cls(request, path, Environment.find(request, path.parent))
        return None

    def read(self) -> list[Package]:
        if self.path.suffix != ".toml":
            listed = RequirementsFile(self.request, self.path, self.environment)
            self.installer = listed.installer
            return listed.solve([])
        lock = read_toml(self.path)
        if not str(lock.get("lock-version")).startswith("1."):
            raise RefusalError(f"{shown(self.path)}: its lock-version is not 1.x")
        found = packages_of_pylock(lock, self.path.parent, self.target)
        for it in found:
            it.file, it.line = shown(self.path), line_of(self.path, it.name, it.version)
        return found

    @functools.lru_cache(maxsize=None)  # noqa: B019
    def source(self) -> InstallerProject:
        path = source_of(self.path, self.header)
        if not path:
            raise RefusalError(f"{shown(self.path)} does not name its source; give that with -r")
        if path.name == "uv.lock":
            return UvProject(self.request, path, self.environment)
        kind = PlainPyproject if path.suffix == ".toml" else RequirementsFile
        source = kind(self.request, path, self.environment)
        tool = (Uv if self.header[0] == "uv" else Pip)(self.request, self.target, self.environment)
        tool.settings, source.installer = source.installer.settings, tool
        source.kept = versions_of(self.present)
        return source

    def releases(self, name: str) -> list[Package]:
        return self.source().releases(name)

    def takes_torch_index(self) -> bool:
        return self.source().takes_torch_index()

    def resolve(self, changes: list[Change]) -> Resolution:
        if not changes:
            self.present = self.read()
            resolution = Resolution(list(self.present))
            return self.environment.complete(resolution) if self.environment else resolution
        resolution = self.source().resolve(changes)
        others = [it for it in self.header if it.startswith("-") and not re.fullmatch(NEUTRAL, it)]
        if others:
            resolution.doubt = (
                f"it was resolved without {others[0]}, which compiles {self.path.name}"
            )
        return resolution

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        plan = self.source().plan(resolution, with_code)
        renew = list(self.header)
        # pip-tools is as a rule installed in the environment that it compiles for.
        own = self.environment and Path(self.environment.python).with_name("pip-compile")
        renew[0] = str(own) if own and own.name == renew[0] and own.exists() else renew[0]
        if not any(re.match("-o|--output-file", it) for it in renew):
            renew += ["-o", self.path.name]
        is_linked = renew[:2] == ["uv", "pip"] and any(it.index for it in resolution.changes)
        if is_linked and "--emit-find-links" not in renew and self.path.suffix != ".toml":
            renew += ["--emit-find-links"]
        if isinstance(self.source(), UvProject):
            plan.commands.append(Command(renew))
        else:
            installs = self.steps(resolution, ["-r", self.path.name]).commands
            plan.commands = [Command(renew), *(installs if self.environment else [])]
        plan.folder, plan.touched = str(self.path.parent), [*plan.touched, self.path]
        return plan
