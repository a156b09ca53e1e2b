"""Print the script that sets up tab completion in a shell."""

from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output


def add_arguments(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(arguments: Arguments) -> Output:
    from argcomplete.shell_integration import shellcode

    script = shellcode(["kernel-wheels"], shell=arguments.shell)
    return Output({"ok": True, "script": script}, [script])
