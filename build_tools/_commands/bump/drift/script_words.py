"""The flags, macros and files that a build script names, and where. The script is not run."""

import ast
import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from build_tools._commands.add.flags import translate, whole_options
from build_tools._commands.add.fork_build import BuildPaths
from build_tools._commands.add.linking import linked_libraries
from build_tools._plan.units import is_unit

_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'[^'\n]*')|(?<!\S)#.*""")
# A shell script or a CMake file also has the options of many other programs.
_COMPILE_FLAG = re.compile(
    r"-([DU]\w|O[0-3sz]|[fW][\w=-]{3}|X(ptxas|compiler|cicc)|std=|include$|l\w{3})"
    r"|-m(arch|tune|cpu|avx|amx|sse|fma|f16c|no-|llvm)"
    r"|--?(use_fast|expt-|extended-|ptxas|ftz|fmad|prec-|default-stream|maxrreg|rdc|relocatable)"
)
_CMAKE_STANDARD = re.compile(r"(?:_STANDARD\s+\"?|\b(?:cxx|cuda)_std_)(\d\d)\b")
_CMAKE_DEFINES = re.compile(
    r"(?i)\b(?:add_compile_definitions\s*\(|target_compile_definitions\s*\(\s*[^\s)]+)([^)]*)\)"
)
_CMAKE_BRANCH = re.compile(r"(?im)^\s*((?:else|end)?if|else)\s*(\(.*)")
_NOT_FOR_A_COMPILER = re.compile(
    r"subprocess|check_(call|output)|Popen|\brun$|system|add_argument|argv|print|warn|Error|remove"
)
_SETTINGS_FILES = (".json", ".yaml", ".yml", ".toml", ".cfg", ".ini")
_NOWHERE = BuildPaths(Path("/fork"), Path("/fork"))


class Word(NamedTuple):
    kind: str  # define, flag, std, library, include, source or module
    text: str


class Place(NamedTuple):
    conditions: tuple[str, ...]  # the tests of the `if` statements around it
    target: str = ""  # the variable, keyword or key that gets it
    inputs: tuple[str, ...] = ()  # the assignments that the conditions and the word depend on


def without_comments(text: str) -> str:
    return _COMMENT.sub(r"\1", text)


def script_words(path: str, text: str) -> Iterator[tuple[Word, Place]]:
    if path.endswith(".py") and (module := parsed_python(text)):
        with contextlib.suppress(RecursionError):
            return iter(list(_PythonScript(module).words()))
    return _plain_words(without_comments(text))


def parsed_python(text: str) -> ast.Module | None:
    try:
        return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return None


def imported_modules(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """A relative name starts with its dots."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from (module, *(f"{module.removesuffix('.')}.{a.name}" for a in node.names))


def files_read_by(path: str, text: str) -> Iterator[str]:
    """The paths that a Python script may import, or read settings from."""
    nodes = list(ast.walk(module)) if (module := parsed_python(text)) else []
    for name in imported_modules(nodes):
        folder = posixpath.dirname(path) if name.startswith(".") else ""
        stem = posixpath.join(folder, name.lstrip(".").replace(".", "/"))
        yield from (f"{stem}.py", f"{stem}/__init__.py")
    texts = (_template(node) for node in nodes if isinstance(node, ast.expr) and _is_text(node))
    yield from (re.sub(r"^(\{\}/)+", "", text) for text in texts if text.endswith(_SETTINGS_FILES))


def flag_words(flags: Sequence[str]) -> Iterator[Word]:
    """As `add` would write them, so without those that every build has or that only report."""
    for option in whole_options(flags):
        if option[0].startswith("-D"):  # it may have a placeholder, which a recipe cannot
            names = () if _is_cmake_option(option) else ("".join(option)[2:],)
            is_kept = (
                names and translate([f"-D{macro_name(names[0])}"], False, _NOWHERE, []).defines
            )
            yield from (Word("define", name.removesuffix("=1")) for name in names if is_kept)
        elif option[0].startswith("-") and option[0].strip("-"):
            settings = translate(option, False, _NOWHERE, [], resplit=True)
            is_library = option[0] not in ("-lineinfo", "-link", "-lib", "-lto", "-ltoir")
            yield from (Word("library", name) for name in linked_libraries(option) if is_library)
            yield from (Word("include", folder) for folder in settings.include)
            yield from [Word("std", settings.std)] if settings.std else ()
            yield from [Word("flag", " ".join(settings.flags))] if settings.flags else ()


def macro_name(define: str) -> str:
    return re.split(r"[(=]", define)[0]


def _is_cmake_option(option: Sequence[str]) -> bool:
    return "".join(option).startswith(("-DCMAKE_", "-DPYTHON", "-DPython", "-DFETCHCONTENT"))


def _plain_words(code: str) -> Iterator[tuple[Word, Place]]:
    conditions: list[str] = []
    parts = _CMAKE_BRANCH.split(code)
    for keyword, test, part in zip(["", *parts[1::3]], ["", *parts[2::3]], parts[::3], strict=True):
        if keyword.lower() == "if":
            conditions.append(" ".join(test.split()))
        elif keyword and conditions:
            earlier = conditions.pop()
            conditions += [] if keyword.lower() == "endif" else [f"not {earlier} {test.strip()}"]
        items = re.findall(r"(?:\$\{\w+\}|[^\s\"'();,\[\]])+", part)
        flags = [w for o in whole_options(items) if _COMPILE_FLAG.match(o[0]) for w in o]
        flags += (f"-std=c++{year}" for year in _CMAKE_STANDARD.findall(part))
        for arguments in _CMAKE_DEFINES.findall(part):
            names = re.findall(r"(?<![^\s\"])[A-Z_]\w*(?:=[\w.]+)?", arguments)
            flags += (f"-D{n}" for n in names if n not in ("PRIVATE", "PUBLIC", "INTERFACE"))
        sources = (Word("source", item) for item in items if is_unit(item))
        yield from ((word, Place(tuple(conditions))) for word in (*flag_words(flags), *sources))


class _PythonScript:
    def __init__(self, module: ast.Module) -> None:
        self._module = module
        self._assigned: dict[str, list[ast.expr]] = defaultdict(list)
        for node in ast.walk(module):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._assigned[ast.unparse(target)].append(node.value)

    def words(self) -> Iterator[tuple[Word, Place]]:
        return self._visit(self._module, Place(()))

    def _visit(self, node: ast.AST, place: Place) -> Iterator[tuple[Word, Place]]:
        match node:
            case ast.If(test, body, orelse) | ast.IfExp(test, body, orelse):
                for branch, sign in ((body, ""), (orelse, "not ")):
                    conditions = (*place.conditions, sign + ast.unparse(test))
                    inner = self._depending_on(test, place._replace(conditions=conditions))
                    for child in branch if isinstance(branch, list) else [branch]:
                        yield from self._visit(child, inner)
            case ast.Compare() | ast.Raise() | ast.Assert() | ast.Expr(ast.Constant()):
                pass
            case ast.Call(func) if _NOT_FOR_A_COMPILER.search(ast.unparse(func)[-40:]):
                pass
            case ast.Tuple([ast.Constant(str(name)), value]) if re.fullmatch(r"[A-Z_]\w*", name):
                has_value = not (isinstance(value, ast.Constant) and value.value is None)
                define = f"-D{name}={_template(value)}" if has_value else f"-D{name}"
                if "macro" in place.target.lower() or "define" in place.target.lower():
                    inner = self._depending_on(value, place)
                    yield from ((word, inner) for word in flag_words([define]))
            case ast.List(items) | ast.Tuple(items) if any(map(_is_text, items)):
                yield from self._texts(items, place)
            case ast.Constant(str()) | ast.JoinedStr():
                yield from self._texts([node], place)
            case _:
                yield from self._children(node, place)

    def _children(self, node: ast.AST, place: Place) -> Iterator[tuple[Word, Place]]:
        children = [(place.target, child) for child in ast.iter_child_nodes(node)]
        match node:
            case ast.Assign([target, *_], value) | ast.AugAssign(target, _, value):
                children = [(ast.unparse(target), value)]
            case ast.AnnAssign(target, _, ast.expr() as value):
                children = [(ast.unparse(target), value)]
            case ast.keyword(str(name), value):
                children = [(name, value)]
            case ast.Dict(keys, values):
                names = (f"{place.target} {key and ast.unparse(key)}" for key in keys)
                children = list(zip(names, values, strict=True))
            case ast.Call(ast.Attribute(owner, "append" | "extend" | "insert"), arguments):
                children = [(ast.unparse(owner), argument) for argument in arguments]
            case ast.Call(func, arguments, keywords) if ast.unparse(func).endswith("Extension"):
                named = [*arguments[:1], *(k.value for k in keywords if k.arg == "name")]
                yield from ((Word("module", _template(name)), place) for name in named)
        for target_name, child in children:
            yield from self._visit(child, place._replace(target=target_name))

    def _texts(self, items: Sequence[ast.expr], place: Place) -> Iterator[tuple[Word, Place]]:
        texts = [_template(item) if _is_text(item) else "{}" for item in items]
        for item in items:
            if not _is_text(item):
                yield from self._visit(item, place)
            elif _template(item).startswith("-"):
                place = self._depending_on(item, place)
        if "include" in place.target.lower():
            folders = (re.sub(r"^(\{\}/)+", "", text).strip("/") for text in texts)
            yield from ((Word("include", folder), place) for folder in folders)
        if "libraries" in place.target.lower():
            texts = [f"-l{text}" for text in texts]
        elif "link" not in place.target.lower():
            texts = [text for text in texts if not text.startswith("-l")]
        yield from ((word, place) for word in flag_words(texts))
        yield from ((Word("source", text), place) for text in texts if is_unit(text))

    def _depending_on(self, node: ast.expr, place: Place) -> Place:
        waiting, found = [node], dict.fromkeys(place.inputs)
        for name in (n.id for e in waiting for n in ast.walk(e) if isinstance(n, ast.Name)):
            for value in self._assigned.get(name, ()):
                if (assignment := f"{name} = {ast.unparse(value)}") not in found:
                    found[assignment] = None
                    waiting.append(value)
        return place._replace(inputs=tuple(sorted(found)))


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.Constant(str()) | ast.JoinedStr():
            return True
        case ast.BinOp(left, ast.Add() | ast.Div() | ast.Mod(), right):
            return _is_text(left) or _is_text(right)
        case ast.Call(ast.Attribute(owner, "format")):
            return _is_text(owner)
        case ast.Call(func, arguments) if re.search(r"path\.join|Path|^str$", ast.unparse(func)):
            return any(map(_is_text, arguments))
    return False


def _template(node: ast.expr) -> str:
    """A string or path, with `{}` for each part that only running the script can tell."""
    match node:
        case ast.Constant(value):
            return str(value)
        case ast.JoinedStr(parts):
            return "".join(map(_template, parts))
        case ast.BinOp(left, ast.Mod()) if _is_text(left):
            return re.sub(r"%\w", "{}", _template(left))
        case ast.BinOp(left, ast.Add() | ast.Div() as sign, right):
            return _template(left) + ("/" if isinstance(sign, ast.Div) else "") + _template(right)
        case ast.Call(ast.Attribute(owner, "format")) if _is_text(owner):
            return re.sub(r"\{\w*\}", "{}", _template(owner))
        case ast.Call(_, arguments) if _is_text(node):
            return "/".join(map(_template, arguments))
    return "{}"
