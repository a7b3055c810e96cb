import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from afaray.problem.streams import exclusive, isolated


@exclusive()
def slow_draws(seed):
    with isolated(seed, "test"):
        return [(float(torch.rand(1)), time.sleep(0.005))[0] for _ in range(5)]


def test_threads_disturb_neither_each_other_nor_the_callers_generator():
    alone, before = list(map(slow_draws, range(4))), torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(slow_draws, range(4))) == alone
    assert torch.equal(torch.get_rng_state(), before)


def test_a_call_may_wait_for_threads_of_its_own():
    def helper():
        with isolated(0, "episodes"):
            pass

    thread = threading.Thread(target=helper, daemon=True)
    with exclusive(), isolated(0, "training"):
        thread.start()
        thread.join(10)
        assert not thread.is_alive()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_during_another_threads_turn_gets_a_turn():
    child = multiprocessing.get_context("fork").Process(target=slow_draws, args=(0,), daemon=True)
    inside, forked = threading.Event(), threading.Event()

    @exclusive()
    def hold():
        inside.set()
        forked.wait()

    threading.Thread(target=hold, daemon=True).start()
    inside.wait()
    child.start()
    forked.set()
    child.join(20)
    child.kill()
    assert child.exitcode == 0


def test_the_callers_modes_of_torch_do_not_reach_in_and_are_put_back():
    def made():
        weights = torch.ones(2, 2, requires_grad=True)
        product = weights @ weights
        return product.dtype, product.device.type, product.requires_grad

    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
            assert exclusive()(made)() == (torch.float32, "cpu", True)
            assert made() == (torch.float64, "meta", False)
    finally:
        torch.set_default_dtype(torch.float32)
