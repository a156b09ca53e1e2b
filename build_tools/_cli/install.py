"""Install the wheel from an index that fits this machine's driver, torch and devices."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output, section

_NO_DEVICE = 3


def add_arguments(parser: Parser) -> None:
    parser.option("package", "PACKAGE", "a project's name, or a requirement such as demo==1.2")
    parser.option("--index-url", "URL", "an index that `index` wrote, or its folder", required=True)
    parser.installer_options()
    parser.switch("--no-deps", "do not install the wheel's dependencies")
    parser.switch("--dry-run", "show the choice, and install nothing")


def run(arguments: Arguments) -> Output:
    names = ("python", "installer", "dry_run", "no_deps", "reporter")
    given = {name: getattr(arguments, name) for name in names}
    result = build_tools.install(arguments.package, arguments.index_url, **given)
    lines = [f"This machine: {result.machine}"]
    if chosen := result.chosen:
        verb = "Installed" if result.installed else "Would install"
        lines.append(f"{verb} {chosen.filename}, because {chosen.reason}.")
    else:
        lines.append("No wheel fits, so nothing was installed.")
    for title, fits in (("These fit too", True), ("These do not fit", False)):
        others = (c for c in result.candidates if c.fits == fits and c is not chosen)
        lines += section(title, (f"{c.filename}: {c.reason}" for c in others))
    return Output(result.as_json(), lines, _NO_DEVICE)
