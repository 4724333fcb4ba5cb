"""`generate`: prints a file for another program. It needs no credential and no network."""

import sys
from argparse import Namespace

from exporter.commands import Exit
from exporter.config.loading import load_settings
from exporter.generate import routing
from exporter.generate.rules import rules


def run(arguments: Namespace) -> Exit:
    settings = load_settings(arguments.config)
    match arguments.what:
        case "rules":
            text = rules(settings.alerts)
        case "alertmanager":
            text = routing.alertmanager(settings)
        case "templates":
            text = routing.templates()
        case _:
            text = routing.stack_values(settings)
    sys.stdout.buffer.write(text.encode())  # these files are UTF-8 whatever the locale
    return Exit.FINE
