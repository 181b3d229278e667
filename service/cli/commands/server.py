"""Commands that open the data directory in this process: serve, demo and restore."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any
lazy import signal
lazy from threading import Thread

from wordgraft.core.errors import InvalidInput

from ..arguments import Argument, CommandList, Flag, IntOption, OptionGroup
from ..context import CommandContext
from ..terminal import format_count, print_lines
lazy from ...client import Client, Unreachable
lazy from ...config import Config
lazy from ...server import serve
lazy from ...storage.restore import restore_backup
lazy from .demo_script import run_demo_script

commands = CommandList()

_STORAGE_OPTIONS = OptionGroup(
    "storage (variables: WORDGRAFT_DATA, WORDGRAFT_DATABASE_URL, WORDGRAFT_WEIGHTS_URL)",
    Argument("--data", type=Path, metavar="DIR", help="data directory (default: wordgraft-data)"),
    Argument("--database-url", metavar="URL", help="postgresql://... (default: SQLite)"),
    Argument("--weights-url", metavar="URL", help="s3://bucket/prefix, or a shared directory"),
)
_SERVER_OPTIONS = OptionGroup(
    "server (variables: WORDGRAFT_HOST, WORDGRAFT_PORT, WORDGRAFT_THREADS)",
    Argument("--host", help="the address to listen on (default: 127.0.0.1)"),
    IntOption("--port", "the port to listen on (default: 8000)"),
    IntOption("--threads", "the number of training threads (default: one per CPU)"),
)
_REPLICA = Flag("--replica", help="serve queries without training (variable: WORDGRAFT_REPLICA)")


def _load_config(args: Namespace, **overrides: Any) -> Config:
    options = _STORAGE_OPTIONS.get_values(args) | _SERVER_OPTIONS.get_values(args)
    return Config.from_environment(**options, **overrides)


@commands.register("serve", _SERVER_OPTIONS, _REPLICA, target=_STORAGE_OPTIONS)
def run_server(context: CommandContext, args: Namespace) -> None:
    """Run the service.

    API keys are read from WORDGRAFT_ADMIN_KEY and WORDGRAFT_READ_KEY.
    """
    serve(_load_config(args, replica=args.replica or None))


@commands.register("demo", _SERVER_OPTIONS, target=_STORAGE_OPTIONS)
def run_demo(context: CommandContext, args: Namespace) -> None:
    """Run the service, train a model incrementally, and print what changed.

    The model "demo" is trained on the docstrings of Python's standard library, and then on those
    of NumPy. The service keeps running afterwards.
    """
    log_level = os.environ.get("WORDGRAFT_LOG_LEVEL") or "warning"
    config = _load_config(args, log_level=log_level, replica=False)
    if config.read_key and not config.admin_key:
        raise InvalidInput("The demo posts documents, so it also requires WORDGRAFT_ADMIN_KEY.")
    errors: list[Exception] = []

    def run_client(url: str) -> None:
        try:
            with Client(url, config.admin_key or "") as client:
                run_demo_script(client)
        except Unreachable:
            pass  # the user stopped the server before the script finished
        except Exception as error:
            errors.append(error)
            signal.raise_signal(signal.SIGTERM)

    serve(config, lambda url: Thread(target=run_client, args=[url], daemon=True).start())
    if errors:
        raise errors[0]


@commands.register("restore", Argument("file", type=Path), target=_STORAGE_OPTIONS)
def run_restore(context: CommandContext, args: Namespace) -> None:
    """Restore a file created by `wordgraft backup`.

    The service must be stopped, and the data directory and database must contain no models.
    """
    model_names = restore_backup(_load_config(args), args.file)
    print_lines(f"Restored {format_count(len(model_names), 'model')}: {', '.join(model_names)}")
