"""The `earmark` command: argument parsing, tables and progress. Each command is one call of the library."""

import gc
import sys
from typing import Annotated

import typer

from earmark import __version__
from earmark.allocator import keep_freed_memory
from earmark.cli import data, models, research
from earmark.cli.console import reporting
from earmark.errors import EarmarkError

app = typer.Typer(
    help="Train a sound classifier from a few labelled clips and many unlabelled ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(models.demo, data.inspect, models.train, models.predict, models.evaluate, models.detect, data.search),
    *(data.suggest, data.label, data.summarise, data.cache),
    *(data.augment, research.study, research.tune, research.compare, models.distil, models.export, data.fetch),
):
    app.command()(command)
app.command("list")(research.list_components)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    if version:
        print(f"earmark {__version__}")
        raise typer.Exit


def main() -> None:
    # Importing torch makes a million lasting objects; collecting among them costs a third of a short command.
    gc.set_threshold(200_000)
    keep_freed_memory()
    try:
        with reporting():
            app(prog_name="earmark")
    except EarmarkError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'input or output'}: {error.strerror or error}.")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory" not in str(error):
            raise
        sys.exit("Error: out of memory. Lower batch_size, clip_seconds or memory_mb, or choose a smaller network.")
    finally:
        # Freezing spares the collection at exit, but Triton, which training may load, then prints a list of leaks.
        if "triton" not in sys.modules:
            gc.freeze()
