"""What people call their columns. A name only breaks a tie that the cells leave."""

import re
from collections.abc import Callable
from functools import lru_cache

_RECORDS = "param(?:eter)?s?|config|cfg|args|hp|hparams?|hyperparameters"
_PREFIX = rf"(?i)(?:(?:{_RECORDS})[./:] ?|params?_)(?=\S)"
_NUMBERED = r"(_?(id|idx|index|no|nr|num|number|name))?"


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """Spell a name in one way, without a prefix that marks settings.

    >>> words("StdOrder"), words("params.Random Seed")
    ('std_order', 'random_seed')
    """
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", re.split(_PREFIX, name[-120:])[-1])
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _any_of(*patterns: str) -> Callable[[str], bool]:
    """Make a test of a column's name from patterns, which blanks separate."""
    pattern = re.compile("|".join(" ".join(patterns).split()))
    return lambda name: pattern.fullmatch(words(name)) is not None


is_seed = _any_of(
    r"(\w+_)?seed(_(id|idx|index|value|num))? random_state rng(_state)?",
    rf"(\w+_)?k?fold{_NUMBERED} cv(_split)? split_(id|idx|index) resample",
)
is_data = _any_of(
    rf"(data_?sets?|corpus|corpora|task|instance|problem|question|env|game|scene){_NUMBERED}",
    r"(test|eval|evaluation)_(data_?)?set test_?case (query|prompt|item|example|image)_(id|number)",
)
is_subject = _any_of(rf"(subject|participant|patient|user|animal|cow|mouse){_NUMBERED}")
is_group = _any_of(
    rf"(blocks?|blk|bloc|bloque|days?|date|lot|wp|(whole|main)_?plots?|shift|session|rep|replicate"
    rf"|replication|repetition|plate|period|node|host|[a-z]+_(day|lot)){_NUMBERED} seeds folds",
)
is_counter = _any_of(
    rf"(run|trial|repeat|attempt|fork|obs|observation|job|exp|expt|experiment|batch|plot"
    rf"|iter|iteration|round|sample|measurement|invocation|generation){_NUMBERED}",
    r"id uuid \w+_(no|nr) \w+_(run|trial|job)_(id|uuid) (std|run|standard)_?order",
)
is_row_label = _any_of(
    r"name label tag index number no nr row(_?names)? order seq key column_\d+ unnamed_0"
)
is_system = _any_of(r"(\w+_)?(model|system|method|algo(rithm)?|variant|approach|library)s?(_name)?")
is_progress = _any_of(
    r"(\w+_)?(current|global|train|training|trainer)_(step|epoch|iteration|iter)",
    r"epoch step time_?step checkpoint(_step)? ckpt",
    r"(epochs|steps)_(run|trained|done|completed)",
)
is_iteration = _any_of("iter iteration round")
is_remark = _any_of(
    r"(\w+_)?(notes?|comments?|remarks?|description|message|msg|reason|traceback|stderr|stdout)",
    r"ref reference citation venue link url",
)
is_record = _any_of(
    r"pid (\w+_)?time_?stamp(_\w+)? (start|end)_time (created|updated|started|finished)_at",
    r"(is_)?(best|pareto|winner|significant) owner author",
)
is_outcome = _any_of(
    r"(\w+_)?(loss|acc|accuracy|f_?1|auc|auroc|scores?|bleu|rouge\w*|ppl|perplexity|m?iou|m?ap|wer"
    r"|recall|precision|r?mse|mae|r_?2|psnr|ssim|fid|errors?|err|reward|latency|throughput|fps"
    r"|elapsed|runtime|time|duration|speedup|[gm]?flops|macs|rss|mem|memory|residuals?|top_?[15]"
    r"|cycles|instructions|misses|energy|seconds|secs?|[mun]s|per_s(ec|econd)?)"
    r"(_?(\d+|s|min|h|[kmg]i?b|pct|percent|[mgk]))?",
    r"(mean|avg|std(d?ev|err)?|sd|sem?|median|rank|best|final|peak|actual|measured|val"
    r"|valid|test|eval|split_?\d+|metrics?|stats|results?|summary|delta)_\w+(?<!_size)(?<!_mode)",
    r"(num_|n_|total_|trainable_)?param(s|eters)?(_(count|[mbk]|millions?))?",
    r"n_(replicates|repeats|runs|obs) p_?\d\d (early_)?stop(ped)?_epoch predicted",
    r"last_(iteration|epoch|step) n_iter nit nfev round_epochs std?deviations?",
)
is_statistic = _any_of(
    r"(\w+_)?(mean|median|avg|std|sd|stdev|stddev|se|sem|ci|variance|cost)(_?\d+)?",
    "count min max rank epoch",
)
is_verdict = _any_of(
    "converged correct passed solved verdict answer winner feasible stable",
    r"((solver?|run|job|test|final|exit|termination)_)?(status|result|outcome)",
)
is_version = _any_of(
    r"(\w+_)?(version|ver|release|revision) py python cuda go gcc clang llvm (py)?torch tensorflow",
    r"numpy pandas rustc? ruby php julia node java jdk openssl",
)
_is_known_setting = _any_of(
    r"(\w+_)?(lr|learning_rate|weight_decay|wd|momentum|dropout|alpha|beta_?\d?|gamma|lambda"
    r"|batch_size|bs|layers|heads|threads|workers|estimators|neighbors|dose|dim"
    r"|hidden(_size)?|smoothing|subsample|warm_?up)(_rate)?",
    r"(\w*(max|hidden|model|net|tree|beam)_)?(depth|width)",
)
is_status = _any_of(r"(\w+_)?status ((trial|run|job|task|final|exit)_)?state outcome result")
is_exit_code = _any_of(r"(\w+_)?(exit|return|ret)_?(codes?|status|value|val) exit rc ret errno")
is_failure = _any_of(
    r"((is|was|has|did)_)?(failed|failure|crashed|error(ed|_occurred)?|timed_?out|oom|killed|pruned"
    r"|cancell?ed|aborted|abandoned|pre_?empted|early_?stopped|stopped_early|diverged|skipped"
    r"|interrupted|exception|stopped)"
)
is_success = _any_of(r"((is|was|has|did)_)?(finished|completed?|done|succeeded|success(ful)?|ok)")
is_stacked = _any_of(
    r"(metric|measure|measurement|variable|stat|statistic|quantity|counter|event|key|tag)(_name)?"
)
is_phase = _any_of(r"(\w+_)?(phase|stage|kind|run_type|iter|iteration|run|rep|trial|pass) type")


def is_id(name: str) -> bool:
    return is_counter(name) or is_row_label(name) or is_record(name) or is_seed(name)


def is_quantity(name: str) -> bool:
    return is_outcome(name) or is_statistic(name)


def is_block(name: str) -> bool:
    """A seed, fold, block, day, data set or whole plot."""
    return is_seed(name) or is_group(name) or is_data(name) or is_subject(name)


def has_prefix(name: str) -> bool:
    """One of a record of settings, such as config.lr, and no model's size, such as param_count."""
    return bool(re.match(_PREFIX, name)) and words(name) not in ("count", "m", "millions", "total")


def is_setting(name: str) -> bool:
    """Something that is chosen, even if every run has a value of its own."""
    return _is_known_setting(name) or has_prefix(name)
