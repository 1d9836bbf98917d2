"""pip and uv, as resolvers of requirement lines. Neither is allowed to build anything."""

from __future__ import annotations

import contextlib
import os
import pickle
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterable, TypeVar

import downloads
from environment import Environment
from libraries import OLDEST_PIP, Version, canonical, internal, numbers, read_toml, vendored
from model import BudgetError, Change, Command, NoMatchError, Package, RefusalError, Request
from target import Target, file_name
from tools import run, troubles, write_stub

RELEASE_LIMIT = 300
Answer = TypeVar("Answer")


def packages_of_pylock(lock: dict[str, Any], folder: Path, target: Target) -> list[Package]:
    """Returns the files that an installer takes from a pylock.toml for the target."""
    found = []
    for entry in lock.get("packages", []):
        if not marker_of_pylock_applies(entry.get("marker", ""), lock, target):
            continue
        package = Package(canonical(entry["name"]), entry.get("version", ""), "source")
        package.requires = [canonical(it["name"]) for it in entry.get("dependencies", [])]
        files = entry.get("wheels", []) + ([entry["archive"]] if "archive" in entry else [])
        urls = {it.get("url") or (folder / it["path"]).resolve().as_uri(): it for it in files}
        best = target.best(urls)
        if best:
            package.kind, package.url, package.size = "wheel", best, urls[best].get("size", 0)
            package.sha256 = urls[best].get("hashes", {}).get("sha256", "")
        if {"archive", "directory", "vcs"} & set(entry):
            package.origin = "local"
        found.append(package)
    return found


def marker_of_pylock_applies(marker: str, lock: dict[str, Any], target: Target) -> bool:
    """Only a recent `packaging` knows the tests for extras and groups, so they are filled in."""

    def fill(test: re.Match[str]) -> str:
        chosen = test[3] != "extras" and test[1] in lock.get("default-groups", [])
        return f"os_name {'!=' if chosen != bool(test[2]) else '=='} ''"

    pattern = r"""['"]([\w.-]+)['"]\s+(not\s+)?in\s+(extras|dependency_groups)"""
    return target.applies(re.sub(pattern, fill, marker))


class Installer:
    def __init__(self, request: Request, target: Target, environment: Environment | None = None):
        self.request, self.target, self.environment = request, target, environment
        self.python = request.shown_python or (environment.python if environment else "python")
        self.settings: list[str] = []  # lines of options from the user's requirements file
        self.constraints: list[str] = []
        self.prefers_wheels = False  # to a later release that has only a source archive

    def solve(self, lines: list[str], preferences: dict[str, str]) -> list[Package]:
        """Resolves for an empty environment. A preferred version is taken wherever it can be."""
        raise NotImplementedError

    def releases(self, name: str) -> list[Package]:
        raise NotImplementedError

    def has_source(self, package: Package) -> bool:
        raise NotImplementedError

    def index_options(self, changes: list[Change]) -> list[list[str]]:
        """Returns the options that make PyTorch's index known, each with its value."""
        raise NotImplementedError

    def command(self, verb: str, words: list[str]) -> Command:
        raise NotImplementedError

    def fetch(self, package: Package) -> Path | None:
        return None

    def write(self, lines: Iterable[str], with_constraints: bool = True) -> Path:
        """Returns a requirements file in a new folder."""
        folder = Path(tempfile.mkdtemp(dir=self.request.folder))
        constraints = self.constraints if with_constraints else []
        (folder / "constraints.txt").write_text("\n".join(constraints), "utf-8")
        text = "\n".join([*self.settings, "-c constraints.txt", *lines])
        (folder / "requirements.txt").write_text(text, "utf-8")
        return folder / "requirements.txt"


class Pip(Installer):
    """pip's own `install` reads the settings, in a child process, up to where it would resolve.

    Its command line can neither prefer a version, nor set markers, nor skip a build.
    """

    def call(self, lines: list[str], job: Callable[[Any, Callable[[], Any]], Answer]) -> Answer:
        """`job` gets pip's resolver, and a function that runs it."""
        path = self.write(lines)
        internal("commands.install"), internal("resolution.resolvelib.resolver")
        child = os.fork()
        if not child:
            try:
                self.serve(path, job)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        if not path.with_name("answer").exists():
            log = path.with_name("log").read_text(errors="replace").strip().splitlines()
            raise RefusalError(["pip failed", *log][-1])
        answer, failures, downloads.spent = pickle.loads(path.with_name("answer").read_bytes())
        if failures and isinstance(answer, NoMatchError):
            raise RefusalError(failures[0])
        troubles.extend(failures)
        if isinstance(answer, Exception):
            raise answer
        return answer  # type: ignore[no-any-return]

    def serve(self, path: Path, job: Callable[[Any, Callable[[], Any]], Any]) -> None:
        sys.stdout = sys.stderr = open(path.with_name("log"), "w", buffering=1)  # noqa: SIM115
        failures: list[str] = []
        resolver = internal("resolution.resolvelib.resolver").Resolver
        resolve = resolver.resolve

        def note_failure(link: Any, reason: object, *_: object, **__: object) -> None:
            # PyTorch's index answers 403 for a package that it lacks.
            is_torchs = re.match(re.escape(self.request.torch_index) + r"/(cu\d+|cpu)/", link.url)
            absent = "40[34]" if is_torchs else "404"
            if not re.match(absent, str(reason)):
                failures.append(f"cannot read {link.url}: {reason}")

        def take_over(this: Any, *arguments: Any, **named: Any) -> None:
            # Older pips hold Requires-Python against themselves, whatever --python-version says.
            python = internal("resolution.resolvelib.candidates").RequiresPythonCandidate
            this.factory._python_candidate = python(Version(self.target.full_python).release)
            try:
                answer = job(this, lambda: resolve(this, *arguments, **named))
            except (BudgetError, NoMatchError, RefusalError) as error:
                answer = error
            except Exception as error:
                answer = explain_pip(error)
            path.with_name("answer").write_bytes(pickle.dumps((answer, failures, downloads.spent)))
            os._exit(0)

        resolver.resolve = take_over
        internal("index.collector")._handle_get_simple_fail = note_failure
        internal("cli.cmdoptions").check_dist_restriction = lambda *_, **__: None
        vendored("packaging.markers").default_environment = lambda: dict(self.target.markers)
        os.environ.update(PIP_REQUIRE_VIRTUALENV="0", PIP_REQUIRE_HASHES="0", PIP_USER="0")
        sys.prefix = self.environment.prefix if self.environment else sys.prefix
        words = ["--dry-run", "--report", os.devnull, "--ignore-installed", "-r", str(path)]
        words += ["--no-cache-dir", "--no-input", "--disable-pip-version-check", "--quiet"]
        words += ["--prefer-binary"] * self.prefers_wheels
        if not self.target.is_own:
            words += ["--python-version", self.target.full_python, "--abi", self.target.abi_tag]
            words += [f"--platform={it}" for it in self.target.platforms]
        internal("commands").create_command("install").main(words)

    def solve(self, lines: list[str], preferences: dict[str, str]) -> list[Package]:
        def job(resolver: Any, resolve: Callable[[], Any]) -> list[Package]:
            evaluator = internal("index.package_finder").CandidateEvaluator
            rank, versions = evaluator._sort_key, {}

            def prefer(this: Any, candidate: Any) -> tuple[Any, ...]:
                versions[candidate.link.url] = version = str(candidate.version)
                is_preferred = preferences.get(canonical(candidate.name)) == version
                is_here = is_preferred and candidate.link.is_file
                return (is_preferred, is_here, *rank(this, candidate))

            evaluator._sort_key = prefer
            preparer = resolver.factory.preparer
            preparer.prepare_linked_requirements_more = lambda *_, **__: None
            preparer.prepare_linked_requirement = preparer.prepare_editable_requirement = (
                lambda it, **_: self.metadata_of(it, versions.get(it.link.url, "0"), preparer)
            )
            resolve()
            return packages_of_result(resolver._result)

        return self.call(lines, job) if lines else []

    def metadata_of(self, requirement: Any, version: str, preparer: Any) -> Any:
        """What would have to be built stands in as a package that requires nothing."""
        link, name = requirement.link, canonical(requirement.name)
        folder = self.request.folder / f"metadata-{downloads.place_of(link.url).parent.name}"
        wheel = next(folder.glob("*.whl"), None) or downloads.local_path(link.url)
        if not link.is_wheel:
            wheel = write_stub(folder, name, version, [])
        elif not wheel:
            preparer.use_lazy_wheel = True
            served = getattr(preparer, "_fetch_metadata_using_link_data_attr", lambda _: None)
            dist = served(requirement) or preparer._fetch_metadata_using_lazy_wheel(link)
            dist = dist or distribution_of(downloads.download(link.url, preparer._session), name)
            wheel = write_stub(folder, name, str(dist.version), [], dist.metadata)
        return distribution_of(wheel, name)

    def files(self, name: str, indexes: list[str] | None, yanked: bool = False) -> list[Package]:
        """Lists the best last. With None for `indexes`, it asks those of pip's settings."""

        def job(resolver: Any, _: object) -> list[Package]:
            finder = resolver.factory._finder
            rank = finder.make_candidate_evaluator(name)._sort_key
            found = sorted(finder.find_all_candidates(name), key=rank)
            found = [it for it in found if yanked or not it.link.is_yanked]
            return [package_of_link(name, str(it.version), it.link) for it in found]

        links = [f"--find-links {it.rstrip('/')}/{name}/" for it in indexes or []]
        return self.call([name] if indexes is None else ["--no-index", *links, name], job)

    def releases(self, name: str, indexes: list[str] | None = None) -> list[Package]:
        wheels = {it.version: it for it in self.files(name, indexes) if it.kind == "wheel"}
        return [wheels[it] for it in sorted(wheels, key=Version) if not Version(it).is_prerelease]

    def has_source(self, package: Package) -> bool:
        files = self.files(package.name, None)
        return any(it.kind == "source" and it.version == package.version for it in files)

    def index_options(self, changes: list[Change]) -> list[list[str]]:
        return [["--extra-index-url", it] for it in sorted({it.index for it in changes} - {""})]

    def command(self, verb: str, words: list[str]) -> Command:
        return Command([*self.program(), verb, *["-y"] * (verb == "uninstall"), *words])

    def program(self) -> list[str]:
        """The interpreter is always named, since the shell's own pip may be another one's."""
        if not self.environment or self.request.shown_python or has_pip(self.environment):
            return [self.python, "-m", "pip"]
        for other in filter(shutil.which, ("pip", "pip3")):
            return [other, "--python", self.python]
        raise RefusalError("neither uv nor pip 22.2 or later was found; install one of them")


def distribution_of(wheel: Path, name: str) -> Any:
    metadata = internal("metadata")
    return metadata.get_wheel_distribution(metadata.FilesystemWheel(str(wheel)), name)


def package_of_link(name: str, version: str, link: Any) -> Package:
    package = Package(canonical(name), version, "wheel" if link.is_wheel else "source", link.url)
    package.sha256 = link.hash if link.hash_name == "sha256" else ""
    return package


def packages_of_result(result: Any) -> list[Package]:
    """The resolver has a node for each package, for each with extras, and for Python itself."""
    found = {}
    for key, it in result.mapping.items():
        if it.source_link and "[" not in key:
            found[key] = package_of_link(key, str(it.version), it.source_link)
            if it._ireq.original_link and it._ireq.req.url:
                found[key].origin = "local"
    for parent, child in result.graph.iter_edges():
        user, used = (str(it).partition("[")[0] for it in (parent, child))
        if user in found and used in found and used not in (user, *found[user].requires):
            found[user].requires.append(used)
    return list(found.values())


def explain_pip(error: Exception) -> Exception:
    causes = getattr(error.__cause__, "causes", None)
    if not causes:
        return RefusalError(str(error).strip().partition("\n")[0] or repr(error))
    reasons = [
        f"{parent.name} {parent.version} requires {str(wanted).partition(';')[0]}"
        for wanted, parent in causes
        if parent
    ]
    wanted = " and ".join(sorted({str(it.requirement) for it in causes})[:2])
    return NoMatchError("; ".join(reasons[:2]) or f"no release meets {wanted} and the constraints")


class UnbuiltError(NoMatchError):
    """uv found no solution, and says that the package of this name has no wheel."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} has no wheel")
        self.name = canonical(name)


def unfrozen() -> dict[str, str]:
    """Images and CI often set these, under which uv would leave the lock file as it is."""
    return {it: "0" for it in ("UV_FROZEN", "UV_LOCKED") if it in os.environ}


def run_uv(words: list[str], request: Request, folder: Path | None = None) -> str:
    """Returns the output, or raises the gist of uv's complaint."""
    options = ["--color=never", "--no-python-downloads", f"--cache-dir={request.folder / 'uv'}"]
    # UV_PROJECT and its like must not lead uv from the copy back to the user's files.
    options += ["--directory", str(folder), "--project", str(folder)] if folder else []
    done = run(["uv", *options, *words], folder, unfrozen())
    if not done.returncode:
        return done.stdout
    text = " ".join(re.split(r"(?m)^error:|^\s*\u00d7", done.stderr, maxsplit=1)[-1].split())
    # uv goes on past an index that refuses it, and says so only in a hint.
    refusal = re.search(r"An index [^:]*(?:://[^)]*\))?[^.]*40[13] (Unauthorized|Forbidden)", text)
    if re.search("unexpected argument|invalid value 'pylock", text):
        raise RefusalError(f"uv 0.6.15 or later is needed: {text[:100]}")
    if refusal or "No solution found" not in text:
        raise RefusalError(refusal[0] if refusal else text[:500])
    unbuilt = re.search(r"Wheels are required for `(\S+)`", text)
    if unbuilt:
        raise UnbuiltError(unbuilt[1])
    pattern = (
        r"\S+ depends? on [^\s,]+(?:,\S+)*|no versions? of \S+|\S+ was not found|\S+ has no wheels"
    )
    # uv writes a requirement's marker in braces after its name.
    found = re.findall(pattern, re.sub(r"\{.*?\}", "", text))
    reasons = [it for it in found if not it.startswith("project")]
    raise NoMatchError("; ".join(reasons[:2]) or "no release meets all bounds and the constraints")


def without_builds(solve: Callable[[list[str]], list[Package]]) -> list[Package]:
    """uv cannot resolve what has no wheel, so `solve` is given overrides that leave it out."""
    unbuilt: list[str] = []
    while True:
        try:
            found = solve([f"{it}; os_name == 'none'" for it in unbuilt])
            return found + [Package(name, "", "source") for name in unbuilt]
        except UnbuiltError as error:
            if error.name in unbuilt:
                raise
            unbuilt.append(error.name)


class Uv(Installer):
    folder: Path | None = None  # where uv looks for its settings
    options: tuple[str, ...] = ()

    def pip(self, *words: str) -> str:
        target, own = self.target, self.environment and not self.request.sites
        python = self.environment.python if self.environment and own else sys.executable
        options = ["--python", python, *self.options]
        options += ["--only-binary", ":all:"] * ("--only-binary" not in words)
        if not target.is_own and (target.named or not own):
            # uv knows only these releases of glibc.
            glibc = max(it for it in (17, 28, *range(31, 41)) if it <= max(target.glibc, 17))
            system = "pc-windows-msvc" if target.system == "windows" else f"manylinux_2_{glibc}"
            options += ["--python-platform", f"{target.machine}-{system}"]
            options += ["--python-version", target.full_python]
        return run_uv(["pip", *words, *options], self.request, self.folder)

    def compile(self, path: Path, *options: str) -> list[Package]:
        """The output is always named, since the user's settings may name their own lock file."""
        lock = path.with_name("pylock.toml")
        self.pip("compile", str(path), "-o", str(lock), "--format", "pylock.toml", *options)
        return packages_of_pylock(read_toml(lock), path.parent, self.target)

    def solve(self, lines: list[str], preferences: dict[str, str]) -> list[Package]:
        def attempt(overrides: list[str]) -> list[Package]:
            path = self.write(lines)
            pins, override = path.with_name("pins.txt"), path.with_name("override.txt")
            override.write_text("\n".join(overrides))
            options = ["--override", str(override)] if overrides else []
            entries = (f'[[packages]]\nname="{k}"\nversion="{v}"\n' for k, v in preferences.items())
            head = 'lock-version="1.0"\ncreated-by="kimg"\n'
            path.with_name("pylock.toml").write_text(head + ("".join(entries) or "packages=[]"))
            found = {it.name: it for it in self.compile(path, *options)}
            # Only the annotations of the other format say what requires what.
            pins.write_text(
                "".join(f"{it.name}=={it.version}\n" for it in found.values() if it.version)
            )
            options += ["--format", "requirements.txt", "--annotation-style", "line", "--annotate"]
            text = self.pip("compile", str(path), "-o", str(pins), *options).replace("\\\n", "")
            for name, users in re.findall(r"(?m)^([\w.-]+).*\s+# via (.*)", text):
                for user in set(users.split(", ")) & set(found):
                    found[user].requires.append(canonical(name))
            return list(found.values())

        return without_builds(attempt) if lines else []

    def releases(self, name: str) -> list[Package]:
        """uv cannot list releases, so it is asked for each next one. That reads no wheel."""
        found: list[Package] = []
        with contextlib.suppress(NoMatchError):
            while len(found) < RELEASE_LIMIT:
                public = found[-1].version.partition("+")[0] if found else ""
                seen = [f"!={it.version}" for it in found if it.version.partition("+")[0] == public]
                bounds = ",".join([f"<={public}", *seen]) if found else ""
                options = ("--no-deps", "--resolution", "highest", "--prerelease", "disallow")
                path = self.write([name + bounds], with_constraints=False)
                (package,) = self.compile(path, *options)
                # An override takes the place of these bounds.
                if package.version in (it.version for it in found):
                    break
                found.append(package)
        return [it for it in reversed(found) if it.kind == "wheel"]

    def has_source(self, package: Package) -> bool:
        """Once a wheel is known to be there, uv may see the source without building it."""
        path = self.write([f"{package.name}=={package.version}"], with_constraints=False)
        try:
            self.compile(path, "--no-deps")
        except NoMatchError as error:
            return isinstance(error, UnbuiltError)
        self.compile(path, "--no-deps", "--only-binary", ":none:")
        return "sdist" in read_toml(path.with_name("pylock.toml"))["packages"][0]

    def index_options(self, changes: list[Change]) -> list[list[str]]:
        """As an index, PyTorch's would win for every name that it has, old copies included."""
        return [["--find-links", f"{it.index}/{it.name}/"] for it in changes if it.index]

    def command(self, verb: str, words: list[str]) -> Command:
        # The option takes the place of the variable.
        if "--find-links" in words and os.environ.get("UV_FIND_LINKS"):
            words = [f"--find-links={it}" for it in os.environ["UV_FIND_LINKS"].split(",")] + words
        python = ["--python", self.python] if self.environment else []
        return Command(["uv", "pip", verb, *python, *words])

    def fetch(self, package: Package) -> Path | None:
        """uv has logins of its own. It keeps no wheel, so the files then come unpacked."""
        with contextlib.suppress(downloads.DeniedError):
            return downloads.download(package.url, sha256=package.sha256)
        downloads.afford(package.size)
        digest = f" --hash=sha256:{package.sha256}" if package.sha256 else ""
        path = self.write([f"{package.name} @ {package.url}{digest}"])
        unpacked = downloads.place_of(package.url).with_name("unpacked") / file_name(package.url)
        options = ("--no-deps", "--link-mode=hardlink", "--target", str(unpacked))
        self.pip("install", *options, "-r", str(path))
        run_uv(["cache", "clean", package.name], self.request)
        downloads.spend(package.size or sum(it.stat().st_size for it in unpacked.rglob("*")))
        return unpacked


def has_pip(environment: Environment) -> bool:
    if "pip" in environment.packages:
        return numbers(environment.packages["pip"].version) >= OLDEST_PIP
    return any(Path(it, "pip").is_dir() for it in environment.sites)


def installer_for(request: Request, target: Target, environment: Environment | None) -> Installer:
    """Prefers the installer that filled the environment, since it has the user's settings."""
    if environment:
        names = [it.installer for it in environment.installed.values()]
        by_uv = names.count("uv") > names.count("pip") or not has_pip(environment)
    else:
        is_set_up = any(re.match("UV_.*(INDEX|FIND_LINKS)", it) for it in os.environ)
        by_uv = is_set_up or not any(map(shutil.which, ("pip", "pip3")))
    by_uv = by_uv and not request.sites and bool(shutil.which("uv"))
    return (Uv if by_uv else Pip)(request, target, environment)


def option_lines(options: list[list[str]]) -> list[str]:
    return [" ".join(map(shlex.quote, it)) for it in options]
