"""List the CI jobs that build and smoke-test the workspace's wheels."""

import json

import build_tools
from build_tools._cli.arguments import Arguments, Parser, split
from build_tools._cli.output import Output, columns, section


def add_arguments(parser: Parser) -> None:
    parser.recipe_name("folders under kernels/ (default: all)", "*")
    parser.option("--changed-since", "REV", "only the recipes that changed since this commit")
    parser.option("--runners", "LIST", "the runner tags that exist, such as sm_90,sm_100")
    parser.switch("--github", "print lines for $GITHUB_OUTPUT")
    parser.fetch_options()


def run(arguments: Arguments) -> Output:
    if arguments.github and arguments.json:
        raise build_tools.InputError("--github and --json exclude each other")
    jobs = build_tools.matrix(
        arguments.workspace,
        arguments.name,
        arguments.options(),
        changed_since=arguments.changed_since,
        runners=None if arguments.runners is None else split(arguments.runners),
        reporter=arguments.reporter,
    )
    for job in jobs.no_runner:
        arguments.reporter.warn(f"{job.name} is left out: no runner has the tag {job.runner}")
    data = jobs.as_json()
    if arguments.github:
        return Output(data, (f"{kind}={json.dumps(data[kind])}" for kind in ("builds", "smokes")))
    builds = columns([(job.name, job.runner, " ".join(job.arguments)) for job in jobs.builds])
    smokes = columns([(job.name, job.runner) for job in jobs.smokes])
    lines = [*section("Builds", builds), *section("Smoke tests", smokes)]
    return Output(data, lines[1:] or ["No jobs."])
