"""Templates to text."""

import math
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render(package: str, template: str, /, **context: Any) -> str:
    """Fill ``template`` from ``package``'s ``templates`` folder, escaping every value."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("wwblab._pages")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    page = environment.get_template(template).render(context)
    # JSON can carry half a surrogate pair, which no UTF-8 file can.
    return page.encode(errors="replace").decode()


def number(value: float | None, spec: str = ".3f") -> str:
    """Format a figure, or give a dash where there is none."""
    return "\N{EN DASH}" if value is None or math.isnan(value) else format(value, spec)
