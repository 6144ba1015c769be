import numpy as np
from hypothesis import strategies as st

from wwbcore import Rule

seeds = st.integers(0, 2**32 - 1)


@st.composite
def tables(draw, fewest=1, most=7):
    """Tables of any scale, half of them with many ties."""
    d, rng = draw(st.integers(fewest, most)), np.random.default_rng(draw(seeds))
    values = rng.integers(3, size=2**d) if draw(st.booleans()) else rng.normal(size=2**d)
    return values * draw(st.sampled_from([1.0, 2.0**-40, 2.0**40]))


@st.composite
def rules(draw, d):
    def rule():
        factor, *guards = draw(st.permutations(range(d)))[: draw(st.integers(2, 3))]
        return Rule(factor, {guard: draw(st.integers(0, 1)) for guard in guards})

    return [rule() for _ in range(draw(st.integers(0, 4)))]
