"""Usage: python FILE REQUEST. It runs in Poetry's own Python, for Poetry's libraries.

`poetry add` would drop the extras of an entry, and `poetry source add` the comments of all sources.
"""

# mypy: disable-error-code="import-not-found"
from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any, Iterator, NamedTuple
from urllib.parse import quote

import tomlkit
from poetry.console.application import main as run_poetry
from poetry.core.packages.dependency import Dependency
from poetry.factory import Factory
from poetry.inspection import info
from poetry.utils.authenticator import Authenticator


class Entry(NamedTuple):
    holder: Any  # a list or a table
    key: Any
    group: str
    dependency: Any
    is_text: bool  # It is one of Python's requirements, and not in a table of Poetry's own.


def entries(document: Any, markers: dict[str, Any]) -> Iterator[Entry]:
    """Yields those that apply."""
    project, tool = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    extras = project.get("optional-dependencies", {})
    lists = [("main", project.get("dependencies", []))]
    lists += [("main", v) for k, v in extras.items() if k in markers["extra"]]
    for group, texts in [*lists, *document.get("dependency-groups", {}).items()]:
        for key, text in reversed(list(enumerate(texts))):
            it = isinstance(text, str) and Dependency.create_from_pep_508(text, Path.cwd())
            if it and it.marker.validate(markers):
                yield Entry(texts, key, group, it, is_text=True)
    tables = [("main", tool.get("dependencies", {})), ("dev", tool.get("dev-dependencies", {}))]
    tables += [(k, v.get("dependencies", {})) for k, v in tool.get("group", {}).items()]
    for group, table in tables:
        for name, value in list(table.items()):
            holder = value if isinstance(value, list) else table
            for key in range(len(value)) if holder is value else [name]:
                it = Factory.create_dependency(name, holder[key].unwrap(), root_dir=Path.cwd())
                if name != "python" and it.marker.validate(markers):
                    yield Entry(holder, key, group, it, is_text=False)


def table_at(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.setdefault(key, tomlkit.table(is_super_table=key != keys[-1]))
    return document


def put(table: Any, key: Any, **fields: Any) -> None:
    """Sets the fields of an entry in a table of Poetry's own, in the shortest form."""
    old = table[key] if isinstance(key, int) else table.get(key, {})
    fields = {k: v for k, v in fields.items() if v}
    if isinstance(old, dict) and old:
        old.update(fields)
    elif list(fields) == ["version"]:
        table[key] = fields["version"]
    elif fields:
        value = tomlkit.inline_table()
        value.update(fields)
        table[key] = value


def text_of(change: dict[str, Any], marker: str) -> str:
    extras = f"[{','.join(change['extras'])}]" if change["extras"] else ""
    return f"{change['name']}{extras}{change['spec']}" + f" ; {marker.strip()}" * bool(marker)


def and_darwin(marker: str, operator: str) -> str:
    return f"({marker.strip()}) and " * bool(marker) + f"sys_platform {operator} 'darwin'"


def split_for_macs(document: Any, change: dict[str, Any], markers: dict[str, Any]) -> None:
    """PyTorch's CUDA builds have no wheel for macOS, so Macs keep a copy of each entry."""
    if all(it.dependency.name != change["name"] for it in entries(document, markers)):
        # Without an entry of their own, Poetry gives Macs the build that it has for the others.
        apply(document, {**change, "spec": "", "source": None}, markers)
    change["marker"] = and_darwin(change["marker"], "!=")
    own = [it for it in entries(document, markers) if it.dependency.name == change["name"]]
    for holder, key, _, dependency, is_text in own:
        old = holder[key].unwrap()
        if not dependency.marker.validate({"sys_platform": "darwin", "platform_system": "Darwin"}):
            continue
        both = tomlkit.array()
        for operator in ("!=", "=="):
            if is_text:
                text, _, marker = old.partition(";")
                both.append(f"{text.strip()} ; {and_darwin(marker, operator)}")
            else:
                fields = old if isinstance(old, dict) else {"version": old}
                both.append(tomlkit.inline_table())
                both[-1].update(fields, markers=and_darwin(fields.get("markers", ""), operator))
        holder[key] = both[0] if isinstance(key, int) else both.multiline(True)
        if isinstance(key, int):
            holder.append(both[1])


def apply(document: Any, change: dict[str, Any], markers: dict[str, Any]) -> None:
    """A table may only add a source to what a list declares. A new entry goes `beside` its user."""
    name, found = change["name"], list(entries(document, markers))
    own = [it for it in found if it.dependency.name == (change["replaces"] or name)]
    source, marker = change["source"], change["marker"]
    fields = {"version": change["spec"] or "*", "extras": change["extras"], "source": source}
    listed = {it.group for it in own if it.is_text}
    for holder, key, group, _, is_text in own:
        old = holder[key]
        if change["remove"]:
            del holder[key]
        elif is_text:
            holder[key] = text_of(change, old.partition(";")[2])
        else:
            if change["replaces"] and isinstance(key, str):
                holder[name], key = holder.pop(key), name
            only_source = group in listed and isinstance(old, dict) and "version" not in old
            put(holder, key, **({"source": source} if only_source else fields))
            listed -= {group}
    if not own and not change["remove"]:
        user = min(found, key=lambda it: it.dependency.name not in change["beside"])
        if user.is_text:
            user.holder.append(text_of(change, marker))
            listed = {user.group}
        else:
            put(dependencies_of(document, user.group), name, **fields, markers=marker)
    for group in listed if source else ():
        put(dependencies_of(document, group), name, source=source, markers=marker)


def dependencies_of(document: Any, group: str) -> Any:
    keys = [] if group == "main" else ["group", group]
    return table_at(document, "tool", "poetry", *keys, "dependencies")


def refuse_build(path: Path) -> None:
    sys.exit(f"only a build would tell what {path.name} needs")


def with_login(url: str, login: Any) -> str:
    text = f"{quote(login.username, '')}:{quote(login.password or '', '')}"
    return url.replace("://", f"://{text}@", 1)


def answer(
    action: str, markers: dict[str, Any], changes: list[Any], sources: dict[str, str]
) -> Any:
    if action == "logins":
        keeper = Authenticator(Factory().create_poetry().config)
        logins = {url: keeper.get_credentials_for_url(url) for url in sources}
        return [with_login(url, it) for url, it in logins.items() if it.username]
    path = Path("pyproject.toml")
    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
    if action == "declared":
        found = (it.dependency for it in entries(document, markers))
        return [it.base_pep_508_name for it in found if not it.is_direct_origin()]
    for change in changes:
        if change["source"] and change["for_macs"]:
            split_for_macs(document, change, markers)
        apply(document, change, markers)
    for url, name in sources.items():
        source = {"name": name, "url": url, "priority": "explicit"}
        table_at(document, "tool", "poetry").setdefault("source", tomlkit.aot()).append(source)
    path.write_bytes(tomlkit.dumps(document).encode())
    if action == "lock":
        assert callable(info.get_pep517_metadata), "this Poetry cannot be kept from building"
        info.get_pep517_metadata = refuse_build
        sys.argv = ["poetry", "lock", "--no-interaction", "--no-ansi"]
        sys.exit(run_poetry())
    return None


if __name__ == "__main__":
    print(json.dumps(answer(**json.loads(sys.argv[1]))))
