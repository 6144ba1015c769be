"""A signal's handler gets its turn during long calls, which is how Ctrl-C ends them."""

import signal
import sys

import numpy as np
import pytest

import wwbcore

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX timer"),
    pytest.mark.usefixtures("backend"),
]

MASKS = np.random.default_rng(0).permutation(2**18)[:2000]
RULES = [wwbcore.Rule(i, {j: 0}) for i in range(8) for j in range(8, 21)]
# Left alone, each takes from seconds to hours at size 1.
CALLS = {
    "fit": lambda size: (
        wwbcore.fit(MASKS[: 3 + 1997 * size], MASKS[: 3 + 1997 * size], 18, "gp").std
    ),
    "explore": lambda size: wwbcore.explore(float, 12, 1 + 2000 * size, "gp-effect"),
    "propose": lambda size: wwbcore.Explorer(12, "gp-effect").propose(3 + 2000 * size),
    "rules": lambda size: wwbcore.representatives(22, RULES[: 1 + 200 * size]),
}


class InterruptError(Exception):
    pass


@pytest.mark.parametrize("name", CALLS)
def test_a_long_call_keeps_looking_for_signals(name):
    CALLS[name](0)  # compiles
    turns = []

    # A call that never looked would give its handler one turn, when it ended.
    def handler(*_):
        turns.append(None)
        if len(turns) == 3:
            raise InterruptError
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)

    before = signal.signal(signal.SIGVTALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        with pytest.raises(InterruptError):
            CALLS[name](1)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


TABLE = wwbcore.synthetic_tables(1, 5, "noisy")[0]
SHORT_CALLS = {
    "gp": lambda: wwbcore.explore(TABLE.item, 5, 12, "gp-effect").std,
    "sweep": lambda: wwbcore.sweep(TABLE, ["gp-effect", "ridge-pair"], [12]),
    "structured": lambda: wwbcore.explore(TABLE.item, 5, 4).sample(2),
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", SHORT_CALLS)
def test_ctrl_c_is_a_keyboard_interrupt_wherever_it_falls(name):
    def outcome(delay):
        try:
            signal.setitimer(signal.ITIMER_REAL, delay)
            while signal.getitimer(signal.ITIMER_REAL)[0]:
                SHORT_CALLS[name]()
        except (KeyboardInterrupt, Exception) as error:
            return type(error)

    SHORT_CALLS[name]()  # compiles
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        outcomes = [outcome(delay) for delay in np.linspace(2e-4, 8e-3, 80)]
    finally:
        signal.signal(signal.SIGALRM, before)
    assert SystemError not in outcomes
    # Python itself drops one that falls in a finaliser, or inside its own locks.
    assert outcomes.count(KeyboardInterrupt) >= 75
