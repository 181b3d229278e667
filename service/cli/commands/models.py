"""Commands that list, create, delete and train models."""

from argparse import Namespace

from ..arguments import CLIENT_OPTIONS, NO_WAIT, YES, CommandList
from ..context import CommandContext
from ..settings import SETTING_OPTIONS
from ..terminal import format_count

commands = CommandList()


@commands.register("models", target=CLIENT_OPTIONS)
def list_models(context: CommandContext, args: Namespace) -> None:
    """List the models."""
    models = context.client.models()
    header = ["name", "architecture", "version", "words", "documents", "tokens"]
    rows = (
        [info.name, info.settings.architecture, str(info.version)]
        + [info.words, info.documents, info.tokens]
        for info in models
    )
    context.print_rows(models, header, rows)


@commands.register("info")
def show_model(context: CommandContext, args: Namespace) -> None:
    """Show a model's size and settings."""
    info = context.model.info()
    fields = {name: value for name, value in vars(info).items() if name != "settings"}
    fields |= {name: str(value) for name, value in info.settings if value is not None}
    context.print_rows(info, ["", ""], fields.items())


@commands.register("create", SETTING_OPTIONS)
def create_model(context: CommandContext, args: Namespace) -> None:
    """Create a model with custom settings.

    Run this before `add`, which creates a missing model with the default settings.
    """
    info = context.model.create(**SETTING_OPTIONS.get_values(args))
    context.print_result(info, f"{info.name!r} is ready for documents.")


@commands.register("drop", YES)
def drop_model(context: CommandContext, args: Namespace) -> None:
    """Delete a model with its documents and versions."""
    info = context.model.info()
    documents = format_count(info.documents, "document")
    context.confirm_action(f"delete {info.name!r} and its {documents}")
    context.model.drop()
    context.print_result(info, f"Deleted {info.name!r}.")


@commands.register("rehearse", NO_WAIT)
def rehearse_model(context: CommandContext, args: Namespace) -> None:
    """Train the rehearsal backlog now instead of in the background."""
    context.wait_for_task(context.model.rehearse(wait=False), "Rehearsing")


@commands.register("retrain", NO_WAIT, SETTING_OPTIONS)
def retrain_model(context: CommandContext, args: Namespace) -> None:
    """Retrain from scratch on the stored documents.

    The current version serves queries during the retrain. Omitted settings are unchanged.
    """
    task = context.model.retrain(wait=False, **SETTING_OPTIONS.get_values(args))
    context.wait_for_task(task, "Retraining")
