"""JAX's threads do not survive a fork, so a child that used them would wait for ever."""

import os
import sys

_orphaned = False


def _note_fork() -> None:
    global _orphaned
    bridge = sys.modules.get("jax._src.xla_bridge")  # JAX has no public word on whether it has started
    _orphaned = bool(getattr(bridge, "_backends", None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def refuse_forked_jax() -> None:
    if _orphaned:
        raise RuntimeError(
            "JAX cannot run in a process that was forked after it started; "
            'start workers with multiprocessing.get_context("spawn"), or use threads'
        )
