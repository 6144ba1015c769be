"""The agent with no model: what the tools alone achieve."""

import wwbcore
from wwblab.episodes import Tools


def scripted_agent(tools: Tools) -> None:
    """Buy the pair-ridge design in one batch, and submit that model's fit.

    It scores as the ``ridge-pair`` control does, and needs neither a key nor the sandbox.
    """
    conditions, d = tools.settings.conditions, len(tools.card["factor_order"])
    if conditions.rule_report:
        tools.report_rules(tools.card.get("rules", []))
    explorer = wwbcore.Explorer(d, "ridge-pair", bounds=tools.journal.record.header.bounds)
    for row in tools.card["free_observations"]:
        explorer.observe(int(row["mask"], 2), row["utility"])
    credits = tools.card["budget"]
    wanted = [format(mask, f"0{d}b") for mask in explorer.propose(credits)] if credits else []
    while wanted:
        receipt = tools.observe_many(wanted)
        for row in receipt["observations"]:
            explorer.observe(int(row["mask"], 2), row["utility"])
        wanted = receipt.get("failed", [])
    if conditions.helpers:
        tools.submit_diagnosis(estimator="ridge_pair")
    else:
        table = explorer.predict().tolist()
        tools.submit_diagnosis({format(mask, f"0{d}b"): value for mask, value in enumerate(table)})
