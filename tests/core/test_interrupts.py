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
