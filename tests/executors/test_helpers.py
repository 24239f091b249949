import os
import time
from functools import partial

import pytest

from mmaudit import MmauditError
from mmaudit.executors import run_tasks, start_helpers


def work(item, parent, folder):
    """The command's own process waits until a helper has had an item."""
    if os.getpid() != parent:
        print("a library's output")
        (folder / "helped").touch()
        if item == "fatal":
            os._exit(1)
    deadline = time.monotonic() + 60
    while not (folder / "helped").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    if item == "bad":
        raise MmauditError("bad item")
    return item, os.getpid()


@pytest.fixture
def run(tmp_path):
    with start_helpers(1, __name__) as helpers:
        task = partial(work, parent=os.getpid(), folder=tmp_path)
        yield lambda items: list(run_tasks(task, items, helpers=helpers))


def test_a_helper_shares_the_items_and_the_order_stays(run):
    items, processes = zip(*run(range(20)), strict=True)
    assert items == tuple(range(20))
    assert len(set(processes)) == 2


def test_an_error_is_raised_as_it_is(run):
    with pytest.raises(MmauditError, match="bad item"):
        run(["bad", "bad"])


def test_a_lost_helpers_item_is_done_again(run, capsys):
    assert run(["fatal"] * 4) == [("fatal", os.getpid())] * 4
    assert "helper process was lost" in capsys.readouterr().err
