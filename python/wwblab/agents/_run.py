"""Running an agent over tasks, budgets and repeats, into a folder of records."""

import asyncio
import hashlib
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from wwblab._files import sole_writer
from wwblab._runner import run_jobs
from wwblab._stored import validate
from wwblab._user_code import load_callable
from wwblab.agents import _plan
from wwblab.agents._blame import conclude
from wwblab.agents._chat import ChatAgent
from wwblab.agents._command import CommandAgent
from wwblab.agents._scripted import scripted_agent
from wwblab.catalog import Task
from wwblab.catalog.task import each_task
from wwblab.episodes import Conditions, Limits, Record, Settings, Tools
from wwblab.episodes._record import Driver
from wwblab.episodes._sandbox import sandbox_problem
from wwblab.episodes._tools import require_sandbox

Agent = Callable[[Tools], object]


def run_agent(
    agent: Agent,
    out: str | PathLike[str],
    tasks: Iterable[Task] | Mapping[str, Task],
    budgets: Iterable[int] = (),
    *,
    repeats: int = 1,
    name: str | None = None,
    cohort: str | None = None,
    revision: str | None = None,
    conditions: Conditions | None = None,
    limits: Limits | None = None,
    fixed_evidence: str | PathLike[str] | None = None,
    seed: int = 0,
    unconfined: bool = False,
    jobs: int = 1,
    progress: bool = False,
) -> list[Record]:
    """Call ``agent(tools)`` once for each attempt, ``jobs`` at a time, and return the records.

    Attempts that ``out`` has finished are not run again. Those cut short by the provider, the
    host, a setting or an exception in the agent are, and their old records stay.

    Parameters
    ----------
    agent : callable
        A function of `Tools`, plain or ``async``, a `ChatAgent` or a `CommandAgent`.
    out : path
        The folder of records.
    tasks : iterable of Task, or a catalog
        What to play.
    budgets : iterable of int
        The credits of an attempt; 8 unless given.
    repeats : int
        Attempts at each task and budget.
    name : str, optional
        The agent's name in reports; by default the function's or the model's.
    cohort : str, optional
        Which attempts reports may pool; by default the date of the agent's first run in ``out``.
    revision : str, optional
        Records of another revision are not this agent's. By default it is a hash of the agent's
        code and of the values that it closes over, or of a command and the files that it names.
    conditions : Conditions, optional
        The variation of the protocol.
    limits : Limits, optional
        What one attempt may use.
    fixed_evidence : path, optional
        A record or a folder of them. Each attempt starts from one's purchases, with no credits.
    seed : int
        Decides which purchases fail, under the condition ``faults``.
    unconfined : bool
        Run calculations and commands with no sandbox, where they can read your files and the truth.
    jobs : int
        Attempts at once, in threads.
    progress : bool
        Show progress on standard error.

    Returns
    -------
    list of Record
        The latest try of each attempt.

    Raises
    ------
    ValueError
        Before any attempt, for bad settings, or if a model may calculate and no sandbox can start.
    OSError
        If the host fails, as on a full disk. The attempts that it cut short are not scored.
    """
    if not isinstance(budgets, Iterable):
        raise ValueError(f"budgets must be a list, such as [{budgets}]")
    folder, budgets = Path(out), list(dict.fromkeys(budgets))
    tasks = list(each_task(tasks))
    if not tasks or not all(isinstance(task, Task) for task in tasks):
        raise ValueError("a run needs tasks, such as load_catalog().select(['wine'])")
    if conditions and conditions.fixed_evidence is not None:
        raise ValueError("pass the records as fixed_evidence=, which sets that condition")
    driver, described = _describe(agent, hashed=revision is None)
    given = {"model": name, "revision": None if revision is None else str(revision)}
    described |= {field: value for field, value in given.items() if value is not None}
    if described["model"] in ("<lambda>", "partial"):
        raise ValueError("this agent has no name to tell its records from another's: pass name=")
    fields = {
        "cohort": "",
        "budget": 0,
        "seed": seed,
        "conditions": conditions or Conditions(),
        "limits": limits or Limits(),
        "unconfined": unconfined,
        **described,
    }
    settings = validate(Settings, fields, "bad settings")
    cohort = cohort or _plan.cohort_of(settings.model, _plan.read_folder(folder, warn=False))
    settings = settings.model_copy(update={"cohort": str(cohort)})
    if fixed_evidence is None:
        planned = _plan.grid(tasks, budgets or [8], repeats, settings)
    else:
        planned = _plan.replays(fixed_evidence, tasks, budgets, repeats, settings)
    if driver == "command" and (problem := sandbox_problem(unconfined, for_command=True)):
        raise ValueError(problem)
    if driver != "python":
        require_sandbox(settings)

    folder.mkdir(parents=True, exist_ok=True)
    # Two runs of the same attempts would pay twice; runs of other settings may share the folder.
    run = settings.model_dump_json(exclude={"endpoint", "revision"})
    run = hashlib.sha256(run.encode()).hexdigest()
    refusal = f"another run of {settings.model} is writing to {folder}"
    with sole_writer(folder / f".{run[:12]}.lock", refusal):
        records = _plan.latest_tries(_plan.read_folder(folder))
        attempts = _plan.resumed(planned, records)
        finished = {key for key, record in records.items() if record.finished}
        pending = [pair for pair in attempts.items() if pair[0] not in finished]
        play, label = partial(_play, agent, driver, folder), settings.model if progress else None
        run_jobs(play, pending, records.__setitem__, workers=jobs, label=label)
    return [records[key] for key in attempts]


def load_agent(name: str) -> Agent:
    """Return the agent called ``scripted``, ``module:callable`` or ``file.py:callable``."""
    if name == "scripted":
        return scripted_agent
    if ":" not in name:
        raise ValueError(f"unknown agent {name!r}: use scripted, or module:callable")
    return load_callable(name)


def _describe(agent: Agent, hashed: bool) -> tuple[Driver, dict[str, Any]]:
    """Return how an agent is connected, and the fields of `Settings` that say who it is."""
    if isinstance(agent, ChatAgent | CommandAgent):
        return "chat" if isinstance(agent, ChatAgent) else "command", agent._settings()
    if agent is scripted_agent:
        return "python", {"model": "scripted", "revision": ""}
    from wwblab._hashing import digest

    name = getattr(agent, "__name__", type(agent).__name__)
    return "python", {"model": name, "revision": digest(agent)[:8] if hashed else None}


def _play(agent: Agent, driver: Driver, folder: Path, attempt: _plan.PlannedAttempt) -> Record:
    tools = attempt.begin(folder, driver)
    try:
        if asyncio.iscoroutine(played := agent(tools)):
            _finish(played)
    except (Exception, SystemExit) as error:
        return conclude(tools, error)
    return conclude(tools)


def _finish(coroutine: Coroutine[Any, Any, Any]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(coroutine)
    else:  # A notebook's loop cannot be entered again.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, coroutine).result()
