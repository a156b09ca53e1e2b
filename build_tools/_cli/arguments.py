"""The options that several commands share."""

import argparse

import build_tools
from build_tools._util.text import listing


def add_cache_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cache", metavar="DIR", help="the shared cache's folder")


def add_fetch_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--offline", action="store_true", help="use nothing but the cache")
    add_cache_option(parser)


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-j", "--jobs", type=int, metavar="N", help="compilers to run at once")


def add_json_option(parser: argparse.ArgumentParser, default: object = False) -> None:
    parser.add_argument(
        "--json", action="store_true", default=default, help="print the result as JSON"
    )


def add_optional_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", nargs="?", help="a folder under kernels/, if there are several"
    )


def named_recipe(arguments: argparse.Namespace) -> "build_tools.Recipe":
    names = [arguments.name] if arguments.name else build_tools.recipe_names(arguments.workspace)
    if len(names) != 1:
        has = f"has {listing(names, 20)}" if names else "has none"
        raise build_tools.InputError(f"name a recipe: the workspace {has}")
    return build_tools.load_recipe(names[0], arguments.workspace)


def add_plan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--arch",
        metavar="LIST",
        action="append",
        help="targets, such as sm_90a,sm_100a or '8.6+PTX;9.0a'",
    )
    parser.add_argument("--cuda", metavar="X.Y", help="the CUDA toolkit's version")
    parser.add_argument(
        "--policy",
        choices=("native", "family"),
        help="code for each GPU, or smaller code for each family of GPUs",
    )
    parser.add_argument(
        "--feature",
        metavar="NAME",
        action="append",
        default=[],
        help="switch a feature on; may be repeated",
    )
    parser.add_argument(
        "--no-feature",
        metavar="NAME",
        action="append",
        default=[],
        help="switch a feature off; may be repeated",
    )
    parser.add_argument(
        "--toolchain",
        choices=("auto", "provisioned", "system"),
        default="auto",
        help="pinned compilers that the tool installs, or this machine's; "
        "auto is provisioned, but takes this machine's ROCm",
    )
    parser.add_argument(
        "--label",
        choices=("auto", "always", "never"),
        default="auto",
        help="whether the wheel's version names its variant; auto does for all but the default",
    )
    parser.add_argument(
        "--reuse",
        choices=("wheels", "objects", "none"),
        default="wheels",
        help="what a build may take from the cache: a whole wheel, only objects, or neither",
    )
    add_fetch_options(parser)


def fetch_options(arguments: argparse.Namespace) -> "build_tools.Options":
    return build_tools.Options(offline=arguments.offline, cache=arguments.cache)


def plan_options(arguments: argparse.Namespace) -> "build_tools.Options":
    on, off = _names(arguments.feature), _names(arguments.no_feature)
    if both := sorted(on & off):
        raise build_tools.InputError(f"the feature {both[0]!r} is switched both on and off")
    return build_tools.Options(
        arch=None if arguments.arch is None else ",".join(arguments.arch),
        cuda=arguments.cuda,
        policy=arguments.policy,
        features={name: name in on for name in sorted(on | off)},
        toolchain=arguments.toolchain,
        label=arguments.label,
        reuse=arguments.reuse,
        offline=arguments.offline,
        cache=arguments.cache,
    )


def _names(given: list[str]) -> set[str]:
    return set(" ".join(given).replace(",", " ").split())
