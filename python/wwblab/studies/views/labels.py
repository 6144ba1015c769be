"""The colours and labels that the plots share."""

from typing import Any

from wwblab._pages import PALETTE, short
from wwblab.studies.inference.findings import Findings
from wwblab.studies.views.rounding import titled

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # $Base$ is a name, not a formula.
RAISES, LOWERS = PALETTE[:2]


def shortened(names: list[str], width: int) -> list[str]:
    """Cut names short, but not so far that two look alike. Where they still do, number them."""
    for most in range(width, width + 13, 4):
        if len({*(labels := [short(name, most) for name in names])}) == len(names):
            return labels
    return [f"{place}: {short(name, width)}" for place, name in enumerate(names, 1)]


def scale_of(analysis: Findings) -> str:
    return f"log({short(analysis.response, 20)})" if analysis.log else short(titled(analysis), 20)
