"""`python -m jaxwl`, and the `jaxwl` script."""

import gc


def run() -> None:
    # Importing JAX and Numba makes many objects that live to the end. Collecting often, and once more at
    # exit, would add a third of a second to every command.
    gc.set_threshold(100_000)
    from jaxwl._cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
