"""Build a wheel again from the inputs that it records, and compare the bytes."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser, places_by_source
from build_tools._cli.output import Output, section


def add_arguments(parser: Parser) -> None:
    parser.option("wheel", "WHEEL", "a wheel that kernel-wheels built")
    parser.repeated("--source", "[SOURCE=]PLACE", "where a source is that was local")
    parser.option("--out", "DIR", "keep the rebuilt wheel in this folder")
    parser.fetch_options()
    parser.jobs_option()


def run(arguments: Arguments) -> Output:
    given = {name: getattr(arguments, name) for name in ("out", "jobs", "reporter")}
    given["sources"] = places_by_source(arguments.source)
    result = build_tools.rebuild(arguments.wheel, arguments.options(), **given)
    if result.ok:
        return Output(result.as_json(), [f"The wheels are identical: sha256 {result.sha256}"])
    heading = f"The rebuilt wheel differs: sha256 {result.rebuilt_sha256}, not {result.sha256}"
    details = [*section("Files that differ", result.differing), *section("Hints", result.hints)]
    return Output(result.as_json(), [heading, *details])
