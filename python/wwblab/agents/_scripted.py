"""The agent with no model: what the tools alone achieve."""

from wwblab.episodes import Tools


def scripted_agent(tools: Tools) -> None:
    """Buy the pair-ridge design in one batch, and submit that model's fit.

    It scores as the ``ridge-pair`` control does, and needs neither a key nor the sandbox.
    """
    conditions, card, helpers = tools.settings.conditions, tools.card, tools._helpers
    if conditions.rule_report:
        tools.report_rules(card.get("rules", []))
    wanted = helpers.suggest_experiments(card["free_observations"], card["budget"], degree=2)
    known = list(card["free_observations"])
    while wanted:
        receipt = tools.observe_many(wanted)
        known += receipt["observations"]
        wanted = receipt.get("failed", [])
    if conditions.helpers:
        tools.submit_diagnosis(estimator="ridge_pair")
    else:
        tools.submit_diagnosis(helpers.fit_surface(known, degree=2)["predictions"])
