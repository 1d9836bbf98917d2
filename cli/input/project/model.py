"""What every kind of project provides, and the values that cross to C. project.h has the model.

These files run in a Python as old as 3.7, without its site folders.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from environment import Environment
    from target import Target


class NoMatchError(Exception):
    """The tool reached its indexes, and nothing meets the request. The text is one short line."""


class RefusalError(Exception):
    """The tool, an index, the disk or the user's file failed, so nothing is known."""


class BudgetError(Exception):
    """The next download would pass the limit."""


@dataclass
class Package:
    """One file of a resolution, or one release that an index offers."""

    name: str  # as the index compares names
    version: str
    kind: str = "wheel"  # or "conda", or "source" for what has to be built before it can be judged
    url: str = ""
    sha256: str = ""
    size: int = 0  # 0 if not known
    build: str = ""  # conda's build string
    requires: list[str] = field(default_factory=list)  # names, as far as the tool tells them
    # Only a package from an "index" is looked up in one. A "local" one came from a folder, a
    # repository or an address. A "foreign" one is installed, and is not the project's.
    origin: str = "index"
    installed: bool = False  # The environment has this very file, so it is judged there.
    codeless: bool = False  # It cannot hold device code, and is not downloaded.
    built_here: bool = False  # The installed files were compiled on the user's side.
    folder: str = ""  # where an editable package keeps its files
    direct: bool = False  # The user named it, so it is judged before what it brings.
    file: str = ""  # where the project declares or locks it
    line: int = 0


@dataclass
class Change:
    """One requirement that takes the place of the project's own for that name."""

    name: str
    spec: str = ""  # in the tool's own syntax, such as "==2.8.0+cu126" or ">=12,<13"
    index: str = ""  # one of PyTorch's, if the release comes from there
    extras: list[str] = field(default_factory=list)  # besides those that the project asks for
    replaces: str = ""  # the package that goes, if this is its variant for another CUDA
    remove: bool = False  # The requirement goes, and nothing takes its place.
    direction: int = 0  # 1 if the release is newer than the present one, and -1 if it is older
    settled: bool = False  # It mended an earlier fault, and may give way as the user's bounds do.


@dataclass
class Resolution:
    packages: list[Package]
    changes: list[Change] = field(default_factory=list)  # with those that they made necessary
    doubt: str = ""  # why the real steps may produce another set, which is then never verified
    leftovers: list[str] = field(default_factory=list)  # what has to be uninstalled


@dataclass
class Command:
    words: list[str]
    variables: dict[str, str] = field(default_factory=dict)


@dataclass
class Plan:
    """The steps that carry out a resolution: first the edits, then the commands."""

    commands: list[Command]
    folder: str = ""  # where the commands run, if that matters
    edits: dict[Path, bytes] = field(default_factory=dict)  # kimg writes these.
    shown: dict[Path, bytes] = field(default_factory=dict)  # The diff shows these in their place.
    touched: list[Path] = field(default_factory=list)  # other files to restore after a failure
    install: list[str] = field(default_factory=list)
    uninstall: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Request:
    """What the user asked for. `file` is -r's, and `python` is --python's."""

    folder: Path  # for temporary files
    target: Target
    file: Path | None = None
    python: str = ""
    requirements: list[str] = field(default_factory=list)
    preferences: list[str] = field(default_factory=list)  # NAME==VERSION, kept where possible
    extras: list[str] = field(default_factory=list)  # of the project
    sites: list[str] = field(default_factory=list)  # of a Python that cannot be run here
    shown_python: str = ""  # how the command names a Python that is not on this machine
    mends: bool = False  # This is `kimg fix`. `kimg check -r` looks at no environment.
    driver: str = ""  # the CUDA of the oldest driver, such as "12.2"
    torch_index: str = ""  # the address above PyTorch's cuNNN folders

    @property
    def is_for_here(self) -> bool:
        """Whether an environment that is found on this machine counts as the project's."""
        return self.mends and not self.target.named


class Project:
    """A kind of project. Only `kimg fix --apply` changes the user's files, and not through this.

    __main__.py lists the kinds, and takes the first that claims the request.
    """

    kind = ""  # such as "uv project"

    def __init__(self, request: Request, path: Path | None) -> None:
        self.request = request
        self.path = path  # the file that stands for the project in messages
        self.target = request.target
        # `kimg check --python` of this folder or interpreter judges the installed packages.
        self.prefix = ""
        self.environment: Environment | None = None
        self.notes: list[str] = []  # parts of the project that are not judged

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> Project | None:
        """Recognises `request.file`; or else a project in `folder`; or else, an environment.

        Without a file, it is asked for the current folder and each one above it (with --python,
        only for the one that holds the environment), and at last with None.
        """
        raise NotImplementedError

    def resolve(self, changes: list[Change]) -> Resolution:
        """Has the tool resolve a copy with these changes. With none, a lock file is the answer."""
        raise NotImplementedError

    def releases(self, name: str) -> list[Package]:
        """Lists, oldest first, the releases and builds that the target can install unbuilt."""
        raise NotImplementedError

    def takes_torch_index(self) -> bool:
        """Whether a build from one of PyTorch's indexes is a fix for this project."""
        return True

    def proposals(self, failing: list[str], lowest: str, highest: str) -> list[list[Change]]:
        """Returns changes to try before any single package's releases.

        The GPUs and their drivers suit CUDA from `lowest` to `highest`; either may be "".
        """
        return []

    def fetch(self, package: Package) -> Path | None:
        """Returns the archive or its files, or None to have the address downloaded."""
        return None

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        """`resolution` is one of `resolve`. `with_code` names what has device code, or had."""
        raise NotImplementedError

    def rebuild(self, package: Package) -> list[Command]:
        """Returns what builds the package again from its source, if there is one."""
        return []
