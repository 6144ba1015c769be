"""Earlier versions of a saved study, as the lines of today's.

Versions 1 and 2 were one JSON document, whose runs were masks. Version 2 added levels, the goal,
seeds and further responses. Version 3 is a log, and added ranges, requirements and each run's id.
"""

from typing import Any

from wwblab.studies.factors import NamedFactor
from wwblab.studies.space import NamedSpace


def lines_of(document: dict[str, Any], source: object) -> list[dict[str, Any]]:
    """Return a document's definition and runs. They are checked as any other lines are."""
    try:
        return _from_version_2(_from_version_1(document) if document["version"] == 1 else document)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{source} is damaged: {error!r}") from None


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    kept = dict(document)
    response = {"name": kept.pop("response"), "minimize": kept.pop("minimize")}
    factors = [{"name": n, "levels": x, "ordered": False} for n, x in kept["factors"].items()]
    return kept | {"factors": factors, "responses": [response], "goal": "effects", "repeats": 1}


def _from_version_2(document: dict[str, Any]) -> list[dict[str, Any]]:
    definition: dict[str, Any] = {**document, "version": 3}
    space = NamedSpace.of([NamedFactor(f["name"], (*f["levels"],)) for f in document["factors"]])
    names, lines = [response["name"] for response in document["responses"]], [definition]
    for number, run in enumerate(definition.pop("runs"), 1):
        values = zip(names, [run.get("value"), *run.get("others", ())], strict=False)
        lines.append(
            {
                "id": number,
                "setting": space.setting(space.codes(run["mask"])),
                "seed": run.get("seed", 0),
                "status": run["status"],
                "values": {name: value for name, value in values if value is not None},
            }
        )
    return lines
