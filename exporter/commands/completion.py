"""`completion`: a script that completes the commands and flags in a shell."""

from argparse import Namespace

import shtab

from exporter.commands import Exit
from exporter.commands.arguments import parser


def run(arguments: Namespace) -> Exit:
    print(shtab.complete(parser(shtab.FILE), arguments.shell))
    return Exit.FINE
