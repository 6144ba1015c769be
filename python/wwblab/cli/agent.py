"""``wwb agent run`` and ``wwb mcp``: let an agent play."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wwblab.cli import _shared as shared
from wwblab.cli.episode import EpisodeOption, ReferenceOption, TaskOption, choose_task

if TYPE_CHECKING:
    from wwblab.episodes import Conditions, Limits, Record

app = typer.Typer()
agent_app = typer.Typer(help="Run agents on the benchmark.", no_args_is_help=True)
app.add_typer(agent_app, name="agent")


def _option(about: str, panel: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=about, rich_help_panel=panel, **more)


View = Annotated[str, _option("What the card shows: blind, code or rules.", "Conditions")]
RuleReport = Annotated[
    bool, _option("Ask for inactive factors before any purchase.", "Conditions", "--rule-report")
]
Scaffold = Annotated[str, _option("tool-loop, or one-shot: one batch, no Python.", "Conditions")]
Helpers = Annotated[bool, _option("Offer wwb_helpers and the named estimators.", "Conditions")]
Faults = Annotated[float, _option("The share of purchases that fail once.", "Conditions")]
Drafts = Annotated[bool, _option("Accept draft tables.", "Conditions", "--drafts")]
Mutation = Annotated[int | None, _option("Reorder and rename factors by a seed.", "Conditions")]
Interface = Annotated[
    str | None,
    _option("What is submitted: typed (default), menu, estimator or json.", "Conditions"),
]
AllowWwbcore = Annotated[
    bool, _option("Let the agent's code import wwbcore.", "Conditions", "--allow-wwbcore")
]
Seed = Annotated[int, _option("The seed of the faults.", "Conditions")]
TimeLimit = Annotated[float, _option("Seconds for one attempt.", "Limits")]
Calculations = Annotated[int, _option("Calls of calculate_python in one attempt.", "Limits")]
MoreLimits = Annotated[
    list[str] | None, _option("Another limit, such as memory_mb=4096.", "Limits", "--limit")
]
Unconfined = Annotated[
    bool,
    _option(
        "Run the agent's code with no sandbox: it can read your files.", "Limits", "--unconfined"
    ),
]
Cohort = Annotated[str | None, typer.Option(help="Attempts to pool. By default, the first day.")]


@agent_app.command(no_args_is_help=True)
def run(
    context: typer.Context,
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
    cohort: Cohort = None,
    jobs: shared.JobsOption = 4,
    view: View = "code",
    rule_report: RuleReport = False,
    scaffold: Scaffold = "tool-loop",
    helpers: Helpers = True,
    faults: Faults = 0.0,
    fixed_evidence: Annotated[
        Path | None, _option("Start from the purchases in these records.", "Conditions")
    ] = None,
    drafts: Drafts = False,
    mutation: Mutation = None,
    interface: Interface = None,
    allow_wwbcore: AllowWwbcore = False,
    seed: Seed = 0,
    time_limit: TimeLimit = 1800,
    max_tokens: Annotated[int, _option("Output tokens for one attempt.", "Limits")] = 32768,
    calculations: Calculations = 20,
    limit: MoreLimits = None,
    unconfined: Unconfined = False,
    as_json: shared.JsonOption = False,
) -> None:
    """Run tasks x budgets x repeats. Run it again to resume, and to retry a provider's failures."""
    from wwblab._files import parse_json
    from wwblab.agents import ChatAgent, CommandAgent, run_agent
    from wwblab.agents._run import load_agent
    from wwblab.catalog import load_catalog

    conditions = _conditions(context)
    limits = _limits(limit, seconds=time_limit, output_tokens=max_tokens, calculations=calculations)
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
        if agent != "scripted":
            _warn_of_sandbox(conditions, limits, unconfined, is_model=agent is None)
        records = run_agent(
            player,
            out,
            load_catalog(catalog).select(tasks, tracks),
            budgets or (),
            repeats=repeats,
            name=name or agent,
            revision=revision,
            cohort=cohort,
            conditions=conditions,
            limits=limits,
            fixed_evidence=fixed_evidence,
            seed=seed,
            unconfined=unconfined,
            jobs=jobs,
            progress=True,
        )
    _print_run(records, out, as_json)


@app.command(no_args_is_help=True)
def mcp(
    context: typer.Context,
    folder: EpisodeOption,
    reference: ReferenceOption = None,
    task: TaskOption = None,
    catalog: shared.CatalogOption = None,
    budget: Annotated[
        int | None, typer.Option(help="Credits of a new episode; 8 if unset.")
    ] = None,
    model: Annotated[str, typer.Option(help="The model that the client drives.")] = "mcp-client",
    cohort: Cohort = None,
    view: View = "code",
    rule_report: RuleReport = False,
    scaffold: Scaffold = "tool-loop",
    helpers: Helpers = True,
    faults: Faults = 0.0,
    drafts: Drafts = False,
    mutation: Mutation = None,
    interface: Interface = None,
    allow_wwbcore: AllowWwbcore = False,
    seed: Seed = 0,
    time_limit: TimeLimit = 1800,
    calculations: Calculations = 20,
    limit: MoreLimits = None,
    unconfined: Unconfined = False,
) -> None:
    """Serve one episode's tools over MCP on standard input and output, starting it if need be."""
    from wwblab._extras import require

    require("mcp", "mcp")
    from wwblab._stored import validate
    from wwblab.agents._mcp import open_episode, serve
    from wwblab.agents._plan import today
    from wwblab.episodes import Episode, Settings
    from wwblab.episodes._tools import require_sandbox

    conditions = _conditions(context)
    limits = _limits(limit, seconds=time_limit, calculations=calculations)
    fields = {"model": model, "cohort": cohort or today(), "budget": 0, "seed": seed}
    fields |= {"conditions": conditions, "limits": limits, "unconfined": unconfined}
    settings = validate(Settings, fields, "bad option")
    require_sandbox(settings)
    _warn_of_sandbox(conditions, limits, unconfined, is_model=True)
    named = reference or task or not Episode(folder).exists()
    episode = open_episode(folder, choose_task(reference, task, catalog) if named else None, budget)
    serve(episode, folder, settings.model_copy(update={"budget": episode.budget}))


def _conditions(context: typer.Context) -> "Conditions":
    """Gather the options that have a condition's name. `run_agent` itself names fixed evidence."""
    from wwblab._stored import validate
    from wwblab.episodes import Conditions

    names = Conditions.model_fields.keys() - {"fixed_evidence"}
    given = {name: value for name in names if (value := context.params[name]) is not None}
    return validate(Conditions, given, "bad condition")


def _limits(pairs: list[str] | None, **named: float) -> "Limits":
    from wwblab._stored import validate
    from wwblab.episodes import Limits

    more = dict(pair.partition("=")[::2] for pair in pairs or ())
    if unknown := more.keys() - Limits.model_fields.keys():
        raise ValueError(f"unknown limit {min(unknown)!r}: use {', '.join(Limits.model_fields)}")
    return validate(Limits, named | more, "bad limit")


def _warn_of_sandbox(
    conditions: "Conditions", limits: "Limits", unconfined: bool, is_model: bool
) -> None:
    """Warn of a run that goes on without a sandbox. A model's is refused, unless unconfined."""
    from wwblab.episodes._sandbox import sandbox_problem

    may_calculate = conditions.scaffold == "tool-loop" and limits.calculations
    if unconfined:
        print("warning: the agent's code runs with no sandbox", file=sys.stderr)
    elif may_calculate and not is_model and (problem := sandbox_problem()):
        print(f"warning: {problem}", file=sys.stderr)


def _print_run(records: "list[Record]", out: Path, as_json: bool) -> None:
    import pandas as pd

    from wwblab.sweeps import family_macro

    attempts = [_attempt(record) for record in records]
    summary = []
    for budget, frame in pd.DataFrame(attempts).groupby("budget"):
        scored = frame.dropna(subset="recovery").astype({"recovery": float})
        recovery = float(family_macro(scored)) if len(scored) else None
        endings = dict(Counter(frame["ending"]))
        summary.append(
            {"budget": budget, "attempts": len(frame), "recovery": recovery, "endings": endings}
        )
    who = records[0].settings.model_dump(include={"model", "cohort"})
    if as_json:
        shared.print_json({**who, "out": str(out), "summary": summary, "attempts": attempts})
    else:
        rows = [
            (
                row["budget"],
                row["attempts"],
                "-" if row["recovery"] is None else f"{row['recovery']:.3f}",
                ", ".join(f"{count} {ending}" for ending, count in row["endings"].items()),
            )
            for row in summary
        ]
        title = f"{who['model']}, cohort {who['cohort']}: records are in {out}"
        shared.print_table(("budget", "attempts", "recovery", "endings"), rows, title)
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
