"""`check-config`: the settings are valid and every credential is there. No network."""

from argparse import Namespace

from exporter.commands import Exit
from exporter.commands.fleet import load_fleet
from exporter.config.document import ConfigError
from exporter.model.failures import ReadError
from exporter.text import counted
from exporter.upstream.secrets.credentials import read_credential


def run(arguments: Namespace) -> Exit:
    _, principals = load_fleet(arguments.config)
    problems = []
    for principal in principals:
        try:
            read_credential(principal.access)
        except ReadError as error:
            problems.append(f"{arguments.config or 'settings'}: principal {principal.name}: {error}")
    if problems:
        raise ConfigError(*problems)
    print(f"The settings are valid: {counted(len(principals), 'principal')}. No key was tried upstream.")
    return Exit.FINE
