"""The certified ensembles beside PyTorch Geometric's 3x64 GIN, on whichever device each library finds."""

from benchmarks.harness import Options

SETS = ("IMDB-BINARY", "PROTEINS", "NCI1", "REDDIT-BINARY")


def run(options: Options) -> None:
    from benchmarks.embed import host, process, warm

    for part in (warm, host, process):
        part.run(options)
