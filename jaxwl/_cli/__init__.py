"""The command line. Each command has a module, and imports heavy libraries only when it runs."""

import sys

import typer

from jaxwl import __version__
from jaxwl._cli.compare import compare
from jaxwl._cli.demo import demo
from jaxwl._cli.distance import distance
from jaxwl._cli.duplicates import duplicates
from jaxwl._cli.embed import embed
from jaxwl._cli.ensemble import ensemble
from jaxwl._cli.evaluate import evaluate
from jaxwl._cli.info import info
from jaxwl._cli.map import map_graphs
from jaxwl._cli.neighbors import neighbors
from jaxwl._cli.output import note, printable
from jaxwl._cli.predict import predict
from jaxwl._cli.train import train
from jaxwl._core.errors import InputError, showing_remarks
from jaxwl._core.interrupts import prompt_interrupts

_ABOUT = (
    "Graph embeddings without training, and the exact distances that they bound.\n\n"
    "δW is a distance between graphs, from 0 to 1: the cost of best matching the nodes of one to those of the "
    "other, where two nodes differ as much as their neighbourhoods do. It is small exactly when no "
    "message-passing network can tell the graphs far apart."
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(info)
app.command()(embed)
app.command()(train)
app.command()(predict)
app.command()(evaluate)
app.command()(distance)
app.command()(neighbors)
app.command()(duplicates)
app.command("map")(map_graphs)
app.command()(compare)
app.command()(ensemble)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"jaxwl {__version__}")
        raise typer.Exit


@app.callback(help=_ABOUT)
def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """The options that come before a command."""


def main() -> None:
    try:
        with prompt_interrupts(), showing_remarks(note):
            app(prog_name="jaxwl")
    except (InputError, OSError, MemoryError) as error:
        message = str(error) or "out of memory"
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        sys.exit(f"error: {printable(message)}")
