"""Matplotlib figures in one style: inline SVG for a page, and files for a paper."""

import io
import re
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from wwblab._files import atomic_path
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
# Print wants black on white, smaller type, and fonts that publishers accept: no Type 3.
_PAPER_STYLE = _STYLE | {
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "text.color"), "black"),
    **dict.fromkeys(
        ("xtick.color", "xtick.labelcolor", "ytick.color", "ytick.labelcolor"), "black"
    ),
    "axes.linewidth": 0.6,
    "axes.titlesize": 8.5,
    "figure.facecolor": "white",
    "font.family": "sans-serif",
    "font.size": 8,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
}
# Without a date, the same results give the same file.
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Chart:
    """A figure that is yet to be drawn. Pass users' text through `short` before drawing it."""

    draw: Callable[["Figure"], object]
    size: tuple[float, float]
    """In inches. Text stays legible on a phone up to a width of about 5."""
    title: str = ""
    caption: str = ""
    legend: Sequence[tuple[str, str]] = ()
    """Labels and their colours. A page sets these three as HTML, so that long names wrap."""

    def figure(self) -> "Figure":
        """Draw it in the user's own style."""
        # $Base$ is a name, and not a formula.
        with self._drawn({"text.parse_math": False, "text.usetex": False}) as figure:
            return figure

    def svg(self) -> Markup:
        """Draw it as an ``<svg>`` element."""
        text = io.StringIO()
        with self._drawn(["default", _STYLE]) as figure:
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(text, format="svg", metadata=metadata)
        body = text.getvalue().partition("<svg ")[2]
        # Matplotlib's ids repeat from figure to figure, and those of a page must not.
        body = re.sub(r'<g id="[^"]*"', "<g", body)
        suffix = zlib.crc32(body.encode())
        body = re.sub(r'(?<=["#])\w[0-9a-f]{10}(?=[")])', rf"\g<0>-{suffix:x}", body)
        return Markup('<svg role="img" aria-label="{}" ').format(self.title) + Markup(body)

    def save(self, paths: Iterable[Path]) -> None:
        """Draw it for print, and write it to each SVG, PDF or PNG path."""
        with self._drawn(["default", _PAPER_STYLE]) as figure:
            for path in paths:
                kind = path.suffix.lower().removeprefix(".")
                with atomic_path(path) as scratch:
                    figure.savefig(scratch, format=kind, metadata=_UNDATED.get(kind))

    @contextmanager
    def _drawn(self, style: Any) -> Iterator["Figure"]:
        # Imported here, so that output for the terminal does not wait for it.
        import matplotlib.style
        from matplotlib.figure import Figure

        with matplotlib.style.context(style), warnings.catch_warnings():
            # Whatever shows an SVG draws its text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure(figsize=self.size, layout="constrained")
            self.draw(figure)
            yield figure


def short(text: object, width: int = 28) -> str:
    """Return printable text of at most ``width`` characters, cut in the middle."""
    plain = printable(text)
    if len(plain) <= width:
        return plain
    return f"{plain[: width // 2]}\N{HORIZONTAL ELLIPSIS}{plain[-((width - 1) // 2) :]}"
