"""Templates to text."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from wwblab._pages._table import number
from wwblab._text import encodable, printable


def render(package: str, template: str, /, **context: Any) -> str:
    """Fill ``template`` from ``package``'s ``templates`` folder, escaping every value."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("wwblab._pages")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, printable=printable)
    environment.globals["kind"] = lambda value: type(value).__name__
    return encodable(environment.get_template(template).render(context))
