"""Declares and reads the arguments that several commands share."""

import argparse
import functools
import re
from pathlib import Path
from typing import Any, NoReturn

import build_tools
from build_tools._cli.output import printable
from build_tools._cli.reporters import make_reporter
from build_tools._util import listing


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it quotes the arguments, which may have a password

    def common_flags(self) -> None:
        # With a default here, a subcommand would undo a flag that was given before its name.
        unset: Any = {"action": "store_true", "default": argparse.SUPPRESS}
        self.add_argument("--json", help="print the result as JSON", **unset)
        self.add_argument("-v", "--verbose", help="show each command and decision", **unset)

    def switch(self, flag: str, meaning: str) -> None:
        self.add_argument(flag, action="store_true", help=meaning)

    def option(self, flag: str, metavar: str, meaning: str, **settings: Any) -> None:
        self.add_argument(flag, metavar=metavar, help=meaning, **settings)

    def repeated(self, flag: str, metavar: str, meaning: str, **settings: Any) -> None:
        self.option(
            flag, metavar, f"{meaning}; repeatable", action="append", default=[], **settings
        )

    def choice(self, flag: str, choices: tuple[str, ...], meaning: str) -> None:
        """The first choice is the default."""
        meaning += f" (default: {choices[0]})"
        self.add_argument(flag, choices=choices, default=choices[0], help=meaning)

    def recipe_name(self, meaning: str, nargs: str | None = None) -> None:
        action: Any = self.add_argument("name", metavar="NAME", nargs=nargs, help=meaning)
        action.completer = _recipe_names

    def optional_recipe_name(self) -> None:
        self.recipe_name("a folder under kernels/; not needed if there is only one", "?")

    def optional_source_name(self) -> None:
        meaning = "a folder under kernels/, or NAME:SOURCE for a further pin of it"
        self.recipe_name(f"{meaning}; not needed if there is only one", "?")
        self.set_defaults(takes_source=True)

    def cache_option(self) -> None:
        self.option("--cache", "DIR", "the cache folder (default: ~/.cache/kernel-wheels)")

    def fetch_options(self) -> None:
        self.switch("--offline", "use only the cache and local repositories")
        self.cache_option()

    def installer_options(self) -> None:
        python = "the interpreter or virtual environment to install into (default: the active one)"
        self.option("--python", "PATH", python)
        self.choice(
            "--installer", ("auto", "pip", "uv"), "auto takes that Python's pip, or else uv"
        )

    def develop_options(self) -> None:
        self.repeated("--source", "[SOURCE=]DIR", "a working checkout to build in place of a pin")
        self.switch("--debug", "keep debug and line information")

    def jobs_option(self) -> None:
        self.add_argument("-j", "--jobs", type=int, metavar="N", help="compilers to run at once")

    def platform_option(self) -> None:
        meaning = "the host CPU that the wheel is for (default: this machine's)"
        self.add_argument("--platform", choices=("x86_64", "aarch64"), help=meaning)

    def plan_options(self) -> None:
        self.repeated("--arch", "LIST", "targets, such as sm_90a,sm_100a or '8.6+PTX;9.0a'")
        self.option("--cuda", "X.Y", "the CUDA toolkit's version")
        policies = "compile for each GPU, or once for each family of GPUs"
        self.add_argument("--policy", choices=("native", "family"), help=policies)
        self.repeated("--feature", "NAME", "switch a feature on")
        self.repeated("--no-feature", "NAME", "switch a feature off")
        toolchains = "install pinned compilers into the cache, or use this machine's"
        self.choice("--toolchain", ("auto", "provisioned", "system"), toolchains)
        labels = "when the version gets a +label for its variant; auto omits it for the default"
        self.choice("--label", ("auto", "always", "never"), labels)
        self.choice("--reuse", ("wheels", "objects", "none"), "what to take from the cache")
        self.fetch_options()


def add_command(commands: Any, name: str, summary: str | None) -> Parser:
    parser: Parser = commands.add_parser(name, help=summary, description=summary)
    parser.common_flags()
    return parser


def _recipe_names(parsed_args: argparse.Namespace, **_: object) -> list[str]:
    """For shell completion, which sees the words before the shell has expanded `~`."""
    try:
        return build_tools.recipe_names(Path(parsed_args.workspace).expanduser())
    except build_tools.InputError:
        return []


class Arguments(argparse.Namespace):
    json = verbose = takes_source = False

    @functools.cached_property
    def reporter(self) -> "build_tools.Reporter":
        return make_reporter()

    @property
    def source_name(self) -> str | None:
        """From `NAME:SOURCE`."""
        return self._recipe_and_source[1] or None

    @property
    def _recipe_and_source(self) -> tuple[str, str]:
        given = self.name or ""
        if not self.takes_source or Path(self.workspace, "kernels", given).is_dir():
            return given, ""
        name, _, source = given.partition(":")
        return name, source

    def recipe(self) -> "build_tools.Recipe":
        name = self._recipe_and_source[0]
        names = [name] if name else build_tools.recipe_names(self.workspace)
        if len(names) != 1:
            found = listing(names, 20) or "none"
            raise build_tools.InputError(f"name a recipe: the workspace has {found}")
        return build_tools.load_recipe(names[0], self.workspace)

    def options(self) -> "build_tools.Options":
        """From those of the shared options that this command has."""
        given = vars(self)
        on, off = (set(split(*given.get(key, ()))) for key in ("feature", "no_feature"))
        if both := sorted(on & off):
            raise build_tools.InputError(f"the feature {both[0]!r} is switched both on and off")
        names = given.keys() & vars(build_tools.Options()).keys()
        return build_tools.Options(
            **{name: given[name] for name in names - {"arch"}},
            arch=",".join(self.arch) if given.get("arch") else None,
            features={name: name in on for name in sorted(on | off)},
        )


def variables(items: list[str]) -> dict[str, str]:
    if bare := [item for item in items if "=" not in item]:
        raise build_tools.InputError(f"--env: {bare[0]!r} must be NAME=VALUE")
    return dict(item.split("=", 1) for item in items)


def places_by_source(items: list[str]) -> dict[str, str]:
    """From `--source [SOURCE=]PLACE`. The main fork's name is empty."""
    places = {}
    for item in items:
        named = re.fullmatch(r"([\w-]+)=(.*)", item, re.DOTALL)
        name, place = named.groups() if named and not Path(item).exists() else ("", item)
        places[name] = place
    return places


def split(*lists: str) -> list[str]:
    return " ".join(lists).replace(",", " ").split()
