"""Runs each test of this folder on each machine. What is marked `slow` is not in the short form."""

import itertools

import pytest

from tests.arm.machine import PROCESSORS, RUNTIMES, Machine, parameters


@pytest.fixture(scope="session", params=parameters(itertools.product(PROCESSORS, RUNTIMES)))
def machine(request):
    started = Machine(*request.param)
    yield started
    started.stop()


@pytest.fixture
def emulated(machine):
    """With this, every session that the test opens is on the machine."""
    with machine.standing_in():
        yield
