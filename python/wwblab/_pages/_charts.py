"""Matplotlib figures as inline SVG, in one style."""

import io
import re
import warnings
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from wwblab._text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, MUTED, GRID = "#1b2430", "#5b6675", "#e3e7ec"
# After Okabe and Ito, whose colours stay apart for colour-blind readers.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a4c9c", "#4d4d4d")

_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#aab2bd",
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in PALETTE]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.facecolor": "none",
    # Layout is measured in DejaVu, which is wider than the fonts that browsers then use.
    "font.family": "DejaVu Sans",
    "font.size": 10,
    "grid.color": GRID,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "svg.fonttype": "none",
    "svg.hashsalt": "wwb",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": "#aab2bd",
    "xtick.labelcolor": INK,
    "ytick.color": "#aab2bd",
    "ytick.labelcolor": INK,
}


def chart(
    draw: Callable[["Figure"], object], label: str, size: tuple[float, float] = (4.8, 3.4)
) -> Markup:
    """Let ``draw`` fill a new figure, and return it as an ``<svg>`` element.

    ``label`` is what a screen reader says. ``size`` is in inches: text stays legible on a phone
    up to a width of about 5. Pass users' text through `short` before drawing it.
    """
    # Imported here, so that output for the terminal can use this package and not wait for it.
    import matplotlib.style
    from matplotlib.figure import Figure

    text = io.StringIO()
    with (
        matplotlib.style.context(["default", _STYLE]),
        warnings.catch_warnings(),
    ):
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=metadata)
    body = text.getvalue().partition("<svg ")[2]
    # Matplotlib's ids repeat from figure to figure, and those of a page must not.
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    suffix = zlib.crc32(body.encode())
    body = re.sub(r'(?<=["#])\w[0-9a-f]{10}(?=[")])', rf"\g<0>-{suffix:x}", body)
    return Markup('<svg role="img" aria-label="{}" ').format(label) + Markup(body)


def short(text: object, width: int = 28) -> str:
    """Return printable text of at most ``width`` characters, cut in the middle."""
    plain = printable(text)
    if len(plain) <= width:
        return plain
    return f"{plain[: width // 2]}\N{HORIZONTAL ELLIPSIS}{plain[-((width - 1) // 2) :]}"
