import json
from contextlib import suppress

import numpy as np
import pytest

from jaxwl import InputError
from jaxwl._core.storage import atomic_write, load_record, save_record


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path, overwrite=True) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
    with pytest.raises(FileExistsError, match="--overwrite"):
        save_record(path, "thing", {}, {}, overwrite=False)


def test_damaged_pickled_and_future_files_are_refused(tmp_path):
    path = tmp_path / "file.npz"
    save_record(path, "thing", {"answer": 1}, {"x": np.arange(500)}, overwrite=False)
    assert load_record(path, "thing")[0] == {"kind": "thing", "format_version": 2, "answer": 1}
    whole = path.read_bytes()
    for damaged in (b"", whole[:1000], whole[:2000] + b"\1" + whole[2001:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load_record(path, "thing")
    np.savez(path, header=np.array({"kind": "thing"}, object))
    with pytest.raises(InputError, match="not a file that jaxwl wrote"):
        load_record(path, "thing")
    np.savez(path, header=json.dumps({"kind": "thing", "format_version": 99}))
    with pytest.raises(InputError, match="upgrade jaxwl"):
        load_record(path, "thing")


def test_a_save_clears_what_a_killed_one_left_but_not_a_live_one(tmp_path):
    left, foreign = tmp_path / ".file.0123abcd.partial", tmp_path / ".other.0123abcd.partial"
    for partial in (left, foreign):
        partial.write_bytes(b"half")
    with atomic_write(tmp_path / "file", overwrite=True) as slow:
        slow.write(b"slow")
        slow.flush()
        save_record(tmp_path / "file", "thing", {}, {}, overwrite=True)
    assert sorted(tmp_path.iterdir()) == [foreign, tmp_path / "file"]
    assert (tmp_path / "file").read_bytes() == b"slow"


def test_any_changed_byte_is_refused_or_harmless(tmp_path):
    path, arrays = tmp_path / "file.npz", {"x": np.arange(4), "y": np.array(["a"])}
    save_record(path, "thing", {}, arrays, overwrite=False)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ rng.integers(1, 256)]) + whole[at + 1 :])
        with suppress(InputError):
            np.testing.assert_equal(load_record(path, "thing")[1], arrays)
