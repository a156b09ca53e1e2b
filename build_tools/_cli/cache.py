"""Show the size of the cache, or prune it."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output, columns


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    parser.option("--older-than", "DAYS", "remove entries unused for this long", type=float)
    parser.option("--max-size", "SIZE", "remove the oldest entries until the rest fits, as in 20GB")
    parser.switch("--dry-run", "show what would be removed, and remove nothing")
    parser.cache_option()


def run(arguments: Arguments) -> Output:
    limits = {"older_than_days": arguments.older_than, "max_size": arguments.max_size}
    if arguments.action == "prune":
        report = build_tools.prune_cache(arguments.options(), dry_run=arguments.dry_run, **limits)
    elif arguments.dry_run or any(limit is not None for limit in limits.values()):
        raise build_tools.InputError("--older-than, --max-size and --dry-run need `cache prune`")
    else:
        report = build_tools.cache_usage(arguments.options())
    sizes = {**report.sizes, "total": sum(report.sizes.values())}
    if arguments.action == "prune":
        sizes["to remove" if arguments.dry_run else "removed"] = sum(e.size for e in report.removed)
    if report.in_use:
        sizes["kept for a running build"] = sum(entry.size for entry in report.in_use)
    rows = [(f"  {name}", f"{size / 1e6:9,.1f} MB") for name, size in sizes.items()]
    return Output(report.as_json(), [str(report.root), *columns(rows)])
