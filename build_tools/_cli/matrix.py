"""List the CI jobs that build and smoke-test the workspace's wheels."""

import argparse
import json

import build_tools
from build_tools._cli.arguments import add_fetch_options, fetch_options
from build_tools._cli.output import columns, print_json, section, show
from build_tools._cli.reporters import make_reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="recipes (default: all)")
    parser.add_argument("--changed-since", metavar="REV", help="only what changed since then")
    parser.add_argument(
        "--runners", metavar="LIST", help="the runner labels that exist, such as sm_90,gfx950"
    )
    parser.add_argument("--github", action="store_true", help="print lines for $GITHUB_OUTPUT")
    add_fetch_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.github and arguments.json:
        raise build_tools.InputError("--github and --json exclude each other")
    runners, reporter = arguments.runners, make_reporter()
    jobs = build_tools.matrix(
        arguments.workspace,
        arguments.names,
        fetch_options(arguments),
        changed_since=arguments.changed_since,
        runners=None if runners is None else runners.replace(",", " ").split(),
        reporter=reporter,
    )
    for job in jobs.no_runner:
        reporter.warn(f"{job.name} is left out: no runner has the label {job.runner}")
    if arguments.json:
        print_json(jobs.as_json())
    elif arguments.github:
        print(
            "\n".join(f"{kind}={json.dumps(jobs.as_json()[kind])}" for kind in ("builds", "smokes"))
        )
    else:
        builds = columns([(job.name, job.runner, " ".join(job.arguments)) for job in jobs.builds])
        smokes = columns([(job.name, job.runner) for job in jobs.smokes])
        show(
            "\n".join([*section("Builds", builds), *section("Smoke tests", smokes)]).strip()
            or "No jobs."
        )
    return 0
