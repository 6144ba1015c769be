"""Whether lower is better, as the user states it or a response's name, arrow or unit tells."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from wwblab.studies import units

ARROW = re.compile(r"([\u2193\u2b07]|\\downarrow)|[\u2191\u2b06]|\\uparrow")
_SAID = re.compile(r"(?:(lower|smaller|less|fewer)|higher|larger|bigger|more)[\W_]+(is.)?better")
_LOWER = re.compile(
    r"loss(es)?|errors?|err|r?mse|rmsle|mae|s?mape|[wc]er|fid|lpips|nll|ppl|perplexity|bp[bc]|ece"
    r"|logloss|entropy|regret|costs?|latency|delay|wait|(run|wall|cpu)?times?|duration|elapsed"
    r"|seconds|secs?|[mun]s|minutes|hours|cycles|misses|mem|memory|rss|allocated|defects?|failures?"
    r"|ttft|tpot|fpr|fnr|fdr|brier|makespan|tardiness|[ab]ic|deviance"
    r"|(compressed|binary|file|code|bundle)_size|(iteration|iter|step|episode|epoch|round)s?_to|nfev"
    r"|gap|(abs|sq)_rel|epe|[af]de|hausdorff|chamfer|misfit|jitter|overhead|churn|bounce|slowdown"
    r"|warpage|shrinkage|roughness|wear|porosity|non_?uniformity|dpmo|scrap|waste"
    r"|impurity|turbidity|nrmse|mpjpe|r[az]|fcr|fade|hallucinations?|wirelength|wall_?clock"
    r"|(wall|run|cpu|train|fit|solve|total|compile|build|exec|load|read|write|mean|median)_s"
    r"|mortality|severity|incidence|audpc|drag|ripple|mpki|cpa|forgetting|consumption|emissions?"
)
# These turn a name round, as in neg_log_loss, or make it one to raise.
_HIGHER = re.compile(
    r"neg|negative|acc|accuracy|speedup|throughput|bandwidth|reduction|savings?|saved|reward"
    r"|flight|ssim|removal|closed|recycled|resistance|band_gap|efficiency|weight_loss"
    r"|(error|defect|failure)_free"
    r"|([kmg]i?b|bytes|[gt]?f?l?ops|req(uest)?s?|tok(en)?s?|(item|iter|sample|image|frame|row)s)_sec"
)
# Times that should be long, whatever their unit.
_LASTING = re.compile(
    r"survival|life(time|span)?|(time|cycles|hours)_to_failure|between_failures|battery"
    r"|endurance|uptime|(dwell|watch)_time|(minutes|hours)_active|engagement|on_(page|site)"
    r"|session_(duration|length|time)|mt[bt]f"
)
# Any other word may turn these round, as in bleu_drop.
_RAISED = re.compile(
    r"((val(id)?|test|eval|dev|metrics?|mean|avg|macro|micro|weighted|roc|read|write)[\W_]+)*"
    r"(bleu|rouge|f_?1(?!\d)|auc|auroc|m?iou|psnr|recall|ndcg|mrr|fps|iops|[qrt]ps|yield"
    r"|test_score|(t|tok(en)?s?|req(uest)?s?|samples|ops|[kmg]i?b)\W?(.per.|/)s(ec(ond)?)?)"
    r"[\W\d_]*(l|score|db\))?"
)
_ALONE = re.compile(r"(n_|num_)?(its|iters|iterations)|wall|hd(95)?\b.*|(\w+_)?residual(_norm)?")
_TIMED = re.compile(r"[(\[](s|min|h)[)\]]$|^p9\d+$|^lat_(p?\d+|avg|mean)|^t_(total|solve|run)$")


def lower_is_better(name: str, unit: str = "") -> tuple[bool, str]:
    """Return the direction, and what gave it. With nothing to go by, higher is better.

    >>> lower_is_better("val_loss"), lower_is_better("Mean", "ms"), lower_is_better("moisture")
    ((True, 'its name'), (True, 'its unit'), (False, 'default'))
    """
    if arrow := ARROW.search(name):
        return bool(arrow[1]), "its arrow"
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name[-200:]).casefold()
    if said := _SAID.search(spaced):
        return bool(said[1]), "its name"
    # What follows "per" is not what was measured: tokens per second are no time.
    measured = re.split(r"(?<![a-z])per(?![a-z])|/ ?(?:[mun]?s|sec|second|min|h)\b", spaced)[0]
    words = re.findall(r"[^\W\d_]+", measured)
    phrases = ["_".join(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words))]
    if any(map(_LASTING.fullmatch, phrases)) or re.match(r"[nu]s.?(per.?|/)day", spaced):
        return False, ""
    if units.is_time(unit.partition("/")[0]):
        return True, "its unit"
    if "/" in unit or any(map(_HIGHER.fullmatch, phrases)):
        return False, ""
    if any(map(_LOWER.fullmatch, phrases)) or _TIMED.search(spaced) or _ALONE.fullmatch(spaced):
        return True, "its name"
    return False, "" if _RAISED.fullmatch(spaced) else "default"


def stated_directions(names: Sequence[str], minimize: Any) -> dict[str, bool | None]:
    """Tell for each response whether ``minimize`` speaks for it: as a flag, a list or a dict."""
    if not isinstance(minimize, Iterable):
        return dict.fromkeys(names, None if minimize is None else bool(minimize))
    listed = [minimize] if isinstance(minimize, str) else list(map(str, minimize))
    if unknown := [name for name in listed if name not in names]:
        raise ValueError(f"minimize names {unknown[0]!r}, which is not among the responses")
    return {n: minimize.get(n) if isinstance(minimize, Mapping) else n in listed for n in names}
