"""``wwb agent run`` and ``wwb mcp``: let an agent play."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wwblab.cli import _shared as shared
from wwblab.cli.episode import EpisodeOption, ReferenceOption, TaskOption, choose_task

if TYPE_CHECKING:
    from wwblab.episodes import Record

app = typer.Typer()
agent_app = typer.Typer(help="Run agents on the benchmark.", no_args_is_help=True)
app.add_typer(agent_app, name="agent")


def _option(about: str, panel: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=about, rich_help_panel=panel, **more)


# The options of both commands, each with its type, its default and its help.
_CONDITIONS = {
    "interface": (str | None, None, "What is submitted: typed (default), menu, estimator or json."),
    "view": (str, "code", "What the card shows: blind, code or rules."),
    "rule_report": (bool, False, "Ask for inactive factors before any purchase."),
    "scaffold": (str, "tool-loop", "tool-loop, or one-shot: one batch, no Python."),
    "helpers": (bool, True, "Offer wwb_helpers and the named estimators."),
    "allow_wwbcore": (bool, False, "Let the agent's code import wwbcore."),
    "faults": (float, 0.0, "The share of purchases that fail once."),
    "seed": (int, 0, "The seed of the faults."),
    "drafts": (bool, False, "Accept draft tables."),
    "mutation": (int | None, None, "Reorder and rename factors by a seed."),
    "cohort": (str | None, None, "Attempts to pool. By default, the first day."),
}
_LIMITS = {
    "time_limit": (float, 1800, "Seconds for one attempt."),
    "calculations": (int, 20, "Calls of calculate_python in one attempt."),
    "limit": (list[str] | None, None, "Another limit, such as memory_mb=4096."),
    "unconfined": (bool, False, "Run the agent's code with no sandbox: it can read your files."),
}
_KEYWORD = Parameter.KEYWORD_ONLY
_COLUMNS = ("budget", "attempts", "recovery", "endings")


def _with_terms(command: Any) -> Any:
    """Give a command the shared options, which it takes as ``**terms``."""
    *parameters, _ = signature(command).parameters.values()
    for panel, options in (("Conditions", _CONDITIONS), ("Limits", _LIMITS)):
        for name, (kind, default, about) in options.items():
            flag = [f"--{name.replace('_', '-')}"] if default is False else []
            hint = Annotated[kind, _option(about, panel, *flag)]  # type: ignore[valid-type]
            parameters.append(Parameter(name, _KEYWORD, default=default, annotation=hint))
    command.__signature__ = Signature(parameters)
    return command


@agent_app.command(no_args_is_help=True)
@_with_terms
def run(
    model: Annotated[
        str | None, _option("The model's name at the endpoint, or behind --command.", "Agent")
    ] = None,
    base_url: Annotated[
        str | None, _option("An OpenAI-compatible endpoint.", "Agent", envvar="OPENAI_BASE_URL")
    ] = None,
    api_key_env: Annotated[str, _option("The variable with the key.", "Agent")] = "OPENAI_API_KEY",
    request: Annotated[str, _option("More request fields, as a JSON object.", "Agent")] = "{}",
    api: Annotated[str, _option("auto, chat or responses.", "Agent")] = "auto",
    retries: Annotated[int, _option("Retries of a failed request.", "Agent")] = 3,
    request_timeout: Annotated[float, _option("Seconds to wait for one reply.", "Agent")] = 600,
    agent: Annotated[
        str | None, _option("Instead of a model: scripted, or module:callable.", "Agent")
    ] = None,
    command: Annotated[
        str | None,
        _option("Instead of an endpoint: a shell command, such as a coding agent.", "Agent"),
    ] = None,
    share: Annotated[
        list[Path] | None, _option("A file or folder that --command may read. Repeatable.", "Agent")
    ] = None,
    name: Annotated[str | None, _option("The agent's name in reports.", "Agent")] = None,
    revision: Annotated[
        str | None, _option("The agent's version; by default a hash of its code.", "Agent")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder of records.")] = Path("records"),
    tasks: shared.TasksOption = None,
    tracks: shared.TrackOption = None,
    budgets: shared.BudgetsOption = None,
    repeats: Annotated[int, typer.Option(min=1, help="Attempts at each task and budget.")] = 1,
    catalog: shared.CatalogOption = None,
    jobs: shared.JobsOption = 4,
    fixed_evidence: Annotated[
        Path | None, _option("Start from the purchases in these records.", "Conditions")
    ] = None,
    max_tokens: Annotated[int, _option("Output tokens for one attempt.", "Limits")] = 32768,
    as_json: shared.JsonOption = False,
    **terms: Any,
) -> None:
    """Run tasks x budgets x repeats. Run it again to resume, and to retry a provider's failures."""
    from wwblab._files import parse_json
    from wwblab.agents import ChatAgent, CommandAgent, run_agent
    from wwblab.agents._run import load_agent
    from wwblab.catalog import load_catalog

    settings = _settings(terms, output_tokens=max_tokens)
    is_outside = model is not None or command is not None
    if (agent is not None) == is_outside or (agent is None and command is None and not base_url):
        raise ValueError(
            "give one of: --model with --base-url (there is no default host), --command, "
            "--agent scripted, --agent module:callable"
        )
    if share and command is None:
        raise ValueError("--share goes with --command")
    with redirect_stdout(sys.stderr):  # An agent's own prints must not break --json.
        if agent is not None:
            player = load_agent(agent)
        elif command is not None:
            player = CommandAgent(command, model=model, share=share or ())
        else:
            player = ChatAgent(
                str(model),
                str(base_url),
                api_key_env=api_key_env,
                request=parse_json(request, "--request"),
                api=api,
                retries=retries,
                timeout=request_timeout,
            )
        records = run_agent(
            player,
            out,
            load_catalog(catalog).select(tasks, tracks),
            budgets or (),
            repeats=repeats,
            name=name or agent,
            revision=revision,
            fixed_evidence=fixed_evidence,
            jobs=jobs,
            progress=True,
            **settings,
        )
    _print_run(records, out, as_json)


@app.command(no_args_is_help=True)
@_with_terms
def mcp(
    folder: EpisodeOption,
    reference: ReferenceOption = None,
    task: TaskOption = None,
    catalog: shared.CatalogOption = None,
    budget: Annotated[
        int | None, typer.Option(help="Credits of a new episode; 8 if unset.")
    ] = None,
    model: Annotated[str, typer.Option(help="The model that the client drives.")] = "mcp-client",
    **terms: Any,
) -> None:
    """Serve one episode's tools over MCP on standard input and output, starting it if need be."""
    from wwblab._extras import require

    require("mcp", "mcp")
    from wwblab._stored import validate
    from wwblab.agents._mcp import open_episode, serve
    from wwblab.agents._plan import today
    from wwblab.episodes import Episode, Settings
    from wwblab.episodes._tools import require_sandbox

    fields = {"model": model, "budget": 0, **_settings(terms), "cohort": terms["cohort"] or today()}
    require_sandbox(settings := validate(Settings, fields, "bad option"))
    named = reference or task or not Episode(folder).exists()
    episode = open_episode(folder, choose_task(reference, task, catalog) if named else None, budget)
    serve(episode, folder, settings.model_copy(update={"budget": episode.budget}))


def _settings(terms: dict[str, Any], **limits: int) -> dict[str, Any]:
    """Return the fields of `Settings` that the shared options give."""
    from wwblab._stored import validate
    from wwblab.episodes import Conditions, Limits

    more = dict(pair.partition("=")[::2] for pair in terms["limit"] or ())
    if unknown := more.keys() - Limits.model_fields.keys():
        raise ValueError(f"unknown limit {min(unknown)!r}: use {', '.join(Limits.model_fields)}")
    limits |= {"seconds": terms["time_limit"], "calculations": terms["calculations"]}
    given = {name: terms[name] for name in Conditions.model_fields if terms.get(name) is not None}
    if terms["unconfined"]:
        print("warning: the agent's code runs with no sandbox", file=sys.stderr)
    return {name: terms[name] for name in ("cohort", "seed", "unconfined")} | {
        "conditions": validate(Conditions, given, "bad condition"),
        "limits": validate(Limits, limits | more, "bad limit"),
    }


def _print_run(records: "list[Record]", out: Path, as_json: bool) -> None:
    import pandas as pd

    from wwblab.sweeps import family_macro

    attempts = [_attempt(record) for record in records]
    summary, rows = [], []
    for budget, frame in pd.DataFrame(attempts).groupby("budget"):
        scored = frame.dropna(subset="recovery").astype({"recovery": float})
        recovery = float(family_macro(scored)) if len(scored) else None
        endings = Counter(frame["ending"])
        summary.append(dict(zip(_COLUMNS, (budget, len(frame), recovery, endings), strict=True)))
        counts = ", ".join(f"{count} {ending}" for ending, count in endings.items())
        rows.append((budget, len(frame), "-" if recovery is None else f"{recovery:.3f}", counts))
    who = records[0].settings.model_dump(include={"model", "cohort"})
    if as_json:
        shared.print_json({**who, "out": str(out), "summary": summary, "attempts": attempts})
    else:
        title = f"{who['model']}, cohort {who['cohort']}: records are in {out}"
        shared.print_table(_COLUMNS, rows, title)
    ends = (record.end for record in records if not record.finished)
    causes = Counter(f"{end.ending} ({end.fault}): {end.detail}" for end in ends)
    if causes:
        raise ValueError(
            f"{causes.total()} of {len(records)} attempts are unfinished; run the same command "
            f"again to retry them. The commonest cause is {causes.most_common(1)[0][0]!r}"
        )


def _attempt(record: "Record") -> dict[str, Any]:
    return {
        "task": record.header.task,
        "family": record.header.family,
        "budget": record.settings.budget,
        "repeat": record.settings.repeat,
        "ending": record.end.ending,
        "detail": record.end.detail,
        "fault": record.end.fault,
        "recovery": record.recovery,
        "record": str(record.path),
    }
