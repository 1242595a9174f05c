import threading
import time
from itertools import count, islice

import pytest

from jaxwl._core.threads import map_in_threads, stop_flag


def test_results_keep_their_order_and_few_items_are_drawn_ahead():
    drawn = count()
    results = map_in_threads(lambda item: time.sleep(item % 2 / 500) or item, drawn, 3, ahead=4)
    assert list(islice(results, 10)) == list(range(10))
    assert next(drawn) == 14


def test_results_before_an_error_arrive():
    def items():
        yield from (1, 2)
        raise KeyError

    results = map_in_threads(str, items())
    assert list(islice(results, 2)) == ["1", "2"]
    with pytest.raises(KeyError):
        next(results)


def test_leaving_early_raises_the_flag_and_ends_the_threads():
    stop, used = stop_flag(), set()

    def work(item):
        used.add(threading.current_thread())
        while item and not stop[0]:
            time.sleep(0.001)

    results = map_in_threads(work, range(9), 2, stop=stop)
    next(results)
    results.close()
    assert stop[0] and not any(thread.is_alive() for thread in used)


def test_one_item_needs_no_thread():
    assert list(map_in_threads(lambda _: threading.current_thread(), [0])) == [threading.current_thread()]
