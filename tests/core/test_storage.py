import json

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
