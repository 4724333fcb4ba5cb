"""`generate`: prints a file for another program. It needs no credential and no network."""

from argparse import Namespace

from exporter.commands import Exit
from exporter.config.loading import load_settings
from exporter.generate.rules import rules


def run(arguments: Namespace) -> Exit:
    print(rules(load_settings(arguments.config).alerts), end="")
    return Exit.FINE
