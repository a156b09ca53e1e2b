"""Show what this machine has and lacks."""

import argparse

import build_tools
from build_tools._cli.arguments import add_cache_option
from build_tools._cli.output import print_json, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cache_option(parser)


def run(arguments: argparse.Namespace) -> int:
    diagnosis = build_tools.doctor(arguments.workspace, build_tools.Options(cache=arguments.cache))
    if arguments.json:
        print_json(diagnosis.as_json())
    else:
        width = max(len(check.name) for check in diagnosis.checks)
        for check in diagnosis.checks:
            show(f"{check.status:7}  {check.name:{width}}  {check.detail}")
    return 0 if diagnosis.ok else build_tools.ToolchainError.exit_code
