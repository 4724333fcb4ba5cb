"""The command line. It only parses and dispatches."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from exporter import __version__
from exporter.commands import Exit
from exporter.text import printable, redact

_EXIT_CODES = "Exit codes: 0 fine, 1 findings (check), 2 bad usage or settings, 3 could not read the upstream."

_GENERATED = {
    "rules": "for Prometheus or vmalert",
    "alertmanager": "a whole config, with a route for each team",
    "templates": "its Slack, PagerDuty and email texts",
    "stack-values": "those two as values for kube-prometheus-stack",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(redact(message)))  # it quotes the arguments, and one may be a key


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="corespeed-exporter",
        description="Prometheus exporter for CoreSpeed account state and tool visibility.",
        epilog=_EXIT_CODES,
    )
    parser.add_argument("--version", action="version", version=f"corespeed-exporter {__version__}")
    config_help = "the settings; without it, CORESPEED_API_KEY makes one principal named default"
    parser.add_argument("--config", type=Path, metavar="FILE", help=config_help)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    parser.set_defaults(command="serve")

    def command(name: str, summary: str, *, config: bool = True, json: bool = False) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary, epilog=_EXIT_CODES)
        if config:
            # SUPPRESS keeps a --config that was given ahead of the command.
            subparser.add_argument("--config", type=Path, metavar="FILE", default=argparse.SUPPRESS, help=config_help)
        if json:
            subparser.add_argument("--json", action="store_true", help="print JSON")
        return subparser

    command("serve", "run the daemon (the default)")
    demo = command("demo", "run the daemon against a simulated CoreSpeed", config=False)
    demo.add_argument("--listen", metavar="HOST:PORT", help="default: 127.0.0.1:19877")
    command("check-config", "validate the settings and the presence of credentials, with no network")
    check = command("check", "poll once, and print what is wrong and how to fix it", json=True)
    check.add_argument("principals", metavar="PRINCIPAL", nargs="*", help="default: all")
    check.add_argument("--only", choices=["expectations"], help="judge only what `expect` names, to gate a deploy")
    pin = command("pin", "print entries of expect.tools for the tools named", json=True)
    pin.add_argument("principal", metavar="PRINCIPAL")
    pin.add_argument("tools", metavar="TOOL", nargs="+", help="a tool's full name")
    explain = command("explain", "say why a tool or toolset is, or is not, listed for a principal", json=True)
    explain.add_argument("principal", metavar="PRINCIPAL")
    explain.add_argument("name", metavar="NAME", help="a toolset, or a tool's full name")
    shape = command("shape", "print the index's keys and types, with no values")
    shape.add_argument("principal", metavar="PRINCIPAL", nargs="?", help="default: the first that reads the index")
    generate = command("generate", "print a file for another program, made from the settings")
    generate.add_argument("what", choices=_GENERATED, help="; ".join(map(": ".join, _GENERATED.items())))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if sys.stdout:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # an alias may not fit the locale
    if arguments.command in {"serve", "demo"}:
        # These hold during the imports below, until the daemon's own handlers take over.
        signal.signal(signal.SIGTERM, lambda *_: os._exit(Exit.FINE))
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    # Imported late, so that --help is quick and the daemon loads neither the simulator nor the tables.
    from exporter import logs
    from exporter.config.document import ConfigError

    logs.configure("warning", "auto")
    try:
        code: Exit = import_module(f"exporter.commands.{arguments.command.replace('-', '_')}").run(arguments)
    except ConfigError as error:
        logs.sink.drain(1)
        print(error, file=sys.stderr)
        return Exit.BAD_SETTINGS
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Exception:
        # Python's own traceback would print the exception's message, which may hold a key.
        logs.log.exception("the exporter failed; please report this line")
        logs.sink.drain(1)
        return os.EX_SOFTWARE
    return code
