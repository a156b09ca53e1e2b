"""Show the shared cache's sizes, or prune it."""

import argparse

import build_tools
from build_tools._cli.arguments import add_cache_option
from build_tools._cli.output import columns, print_json, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    parser.add_argument(
        "--older-than", type=float, metavar="DAYS", help="prune what is unused so long"
    )
    parser.add_argument("--max-size", metavar="SIZE", help="prune the oldest until the rest fits")
    parser.add_argument(
        "--dry-run", action="store_true", help="say what would go, and remove nothing"
    )
    add_cache_option(parser)


def run(arguments: argparse.Namespace) -> int:
    options = build_tools.Options(cache=arguments.cache)
    limits = {"older_than_days": arguments.older_than, "max_size": arguments.max_size}
    if arguments.action == "prune":
        report = build_tools.prune_cache(options, dry_run=arguments.dry_run, **limits)
    elif arguments.dry_run or any(limit is not None for limit in limits.values()):
        raise build_tools.InputError("--older-than, --max-size and --dry-run go with `cache prune`")
    else:
        report = build_tools.cache_usage(options)
    if arguments.json:
        print_json(report.as_json())
        return 0
    sizes = {**report.sizes, "in all": sum(report.sizes.values())}
    if arguments.action == "prune":
        sizes["would go" if arguments.dry_run else "removed"] = sum(e.size for e in report.removed)
    if report.in_use:
        sizes["kept for a running build"] = sum(entry.size for entry in report.in_use)
    rows = [(f"  {name}", f"{size / 1e6:9,.1f} MB") for name, size in sizes.items()]
    show("\n".join([str(report.root), *columns(rows)]))
    return 0
