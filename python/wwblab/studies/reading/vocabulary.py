"""What people and tools call their columns. A name only leans; the cells decide with it."""

import re
from collections.abc import Iterable
from functools import lru_cache

_PREFIX = re.compile(
    r"(?:param(?:eter)?s?_|param: ?|(?:param(?:eter)?s?|config|hparams?|hyperparameters)[./:])"
    r"(?=\S)",
    re.IGNORECASE,
)
_MODEL_SIZE = re.compile(r"(?i)param(eter)?s?_(count|size|total|num|millions?|[mbk]|in_\w+)")


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(" ".join(patterns).split()))


_NUMBERED = r"(_?(id|idx|index|no|nr|num|number|name))?"
_SEED = _any_of(
    r"(\w+_)?seeds?(_(id|idx|index|value|num))? random_state rng(_state)?",
    rf"(\w+_)?k?folds?{_NUMBERED}(?<!_folds) cv(_split)? split_(id|idx|index) resample",
)
_BLOCK = _any_of(
    rf"(blocks?|blk|bloc|bloque|data_?sets?|corpus|corpora|days?|date|lot|wp|(whole|main)_?plots?"
    rf"|subject|participant|shift|session|rep|replicate|replication|repetition){_NUMBERED}",
    r"(test|eval|evaluation)_(data_?)?set",
)
_COUNTER = _any_of(
    rf"(run|trial|repeat|attempt|fork|obs|observation|job|exp|expt|experiment|batch|plot"
    rf"|iter|iteration|round|sample|measurement|invocation){_NUMBERED}",
    r"id uuid \w+_(run|trial|job)_(id|uuid) (std|run|standard)_?order",
)
_IDENTITY = _any_of(
    r"name label tag index number no nr row order seq key time_?stamp column_\d+ \w+_(uu)?id"
)
_PROGRESS = _any_of(
    r"(\w+_)?(current|global|train|training|trainer)_(step|epoch|iteration|iter)",
    r"epoch step time_?step checkpoint(_step)? ckpt",
)
_REMARK = _any_of(
    r"(\w+_)?(notes?|comments?|remarks?|description|message|msg|reason|traceback|stderr|stdout)",
    r"ref reference citation venue link url",
)
_RECORD = _any_of(
    r"(\w+_)?raw_data stats_data memory_usage_byte",
    r"pid node_ip logdir (\w+_)?(uri|artifact_location) checkpoint_dir_name should_checkpoint",
    r"\w+_since_restore experiment_(tag|id) (tags_)?mlflow_\w+ system_attrs_\w+ wandb(_\w+)?",
    r"(start|end)_time(stamp)? datetime_\w+ (created|updated|started|finished)_at created",
    r"(per_)?family_(instance_)?index cente?re?_?pt pt_?type (point|space)_type",
    r"generation_(method|node) arm_name (is_)?(best|pareto|winner|significant) is_feasible",
)
_OUTCOME = _any_of(
    r"(\w+_)?(loss|acc|accuracy|f_?1|auc|auroc|scores?|bleu|rouge\w*|ppl|perplexity|m?iou|map|wer"
    r"|recall|r?mse|mae|r_?2|psnr|ssim|errors?|err|reward|latency|throughput|elapsed|runtime|ratio"
    r"|speedup|mean|median|avg|std|sd|stdev|stddev|stdeviations?|se|sem|variance|iqr|outliers"
    r"|[gm]?flops|macs|rss|allocated|converged|correct|passed|residuals?|predicted|fits?|top_?[15])"
    r"(_(\d+|s|ms|us|ns|[kmg]b|pct|percent|[mgk]))?",
    r"(mean|avg|std|median|rank|best|final|peak|val|valid|test|eval|split_?\d+|metrics?|stats"
    r"|results?|summary|(primary|secondary)_metrics?|user_attrs|values?|delta)_\w+(?<!_size)(?<!_mode)",
    r"(real|cpu|user|sys|system|wall|fit|score|train|training|total|run)_time(_\w+)?",
    r"(num_|n_|total_|trainable_)?param(s|eters)?(_(count|[mbk]|millions?))?",
    r"n_(replicates|repeats|runs|obs) count cnt min max user system gen_?\d p_?\d\d",
    r"\w+_per_sec(ond)? (early_)?stop(ped)?_epoch gpu_mem\w*",
)
_SETTING = _any_of(
    r"(\w+_)?(lr|learning_rate|weight_decay|wd|momentum|dropout|alpha|beta_?\d?|gamma|lambda"
    r"|batch_size|bs|depth|width|layers|heads|threads|workers|estimators|neighbors|dose|dim"
    r"|hidden(_size)?|smoothing)(_rate)?",
)
_STATUS = _any_of(r"(\w+_)?status ((trial|run|job|task|final|exit)_)?state outcome result")
_EXIT = _any_of(r"(\w+_)?(exit|return|ret)_?(codes?|status|value|val) exit rc ret errno")
_BAD = _any_of(
    r"((is|was|has|did)_)?(failed|failure|crashed|error(ed|_occurred)?|timed_?out|oom|killed|pruned"
    r"|cancell?ed|aborted|abandoned|pre_?empted|early_?stopped|stopped_early|diverged|skipped"
    r"|interrupted|exception|stopped)"
)
_GOOD = _any_of(r"((is|was|has|did)_)?(finished|completed?|done|succeeded|success(ful)?|ok)")
_STACKED = _any_of(
    r"(metric|measure|measurement|variable|stat|statistic|quantity|counter|event|key|tag)(_name)?"
)
_QUANTITY = _any_of(
    r"(\w+_)?(precision|time|memory|duration|cycles|instructions|misses|bytes|energy)(_\w+)?"
)
_DISTANCE = _any_of(
    r"euclid\w* manhattan cityblock minkowski chebyshev cosine hamming l[12] dot ip"
)


def marked_settings(names: Iterable[str]) -> set[str]:
    """Return the names that carry a tool's prefix. Alone, param_count or param_sharing has none."""
    marked = {name for name in names if _PREFIX.match(name)}
    own = (_MODEL_SIZE.fullmatch(name) or name.endswith(("_sharing", "_tying")) for name in marked)
    return set() if all(own) else marked


def _without_prefix(name: str) -> str:
    prefix = _PREFIX.match(name)
    return name[prefix.end() :] if prefix else name


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """Spell a name in one way.

    >>> words("StdOrder"), words("params.Random Seed")
    ('std_order', 'random_seed')
    """
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", _without_prefix(name)[-120:])
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def is_seed(name: str) -> bool:
    """A seed or a fold."""
    return bool(_SEED.fullmatch(words(name))) and words(name) not in (
        "seeds",
        "n_seeds",
        "num_seeds",
    )


def is_block(name: str) -> bool:
    """A seed, fold, block, day, data set or whole plot."""
    return is_seed(name) or bool(_BLOCK.fullmatch(words(name)))


def is_counter(name: str) -> bool:
    """What numbers or names the runs, or the repeats of one."""
    return name == "#" or bool(_COUNTER.fullmatch(words(name)))


def is_identity(name: str) -> bool:
    """A row's own name or number, if no other row has it."""
    return is_counter(name) or bool(_IDENTITY.fullmatch(words(name)))


def is_progress(name: str) -> bool:
    """How far a run had come."""
    return bool(_PROGRESS.fullmatch(words(name)))


def is_iteration(name: str) -> bool:
    """A run's progress, or the number of a repeat."""
    return words(name) in ("iter", "iteration", "round")


def is_remark(name: str) -> bool:
    """Free text about a run."""
    return bool(_REMARK.fullmatch(words(name)))


def is_record(name: str) -> bool:
    """What a tool keeps for its own use."""
    return bool(_RECORD.fullmatch(words(name)))


def is_outcome(name: str) -> bool:
    """Something that is measured, if it holds numbers."""
    return bool(_OUTCOME.fullmatch(words(name)) or _MODEL_SIZE.fullmatch(name))


def is_setting(name: str) -> bool:
    """Something that is chosen, even if every run has a value of its own."""
    return bool(_SETTING.fullmatch(words(name)))


def is_status(name: str) -> bool:
    """Whether a run finished, in words."""
    return bool(_STATUS.fullmatch(words(name)))


def is_exit_code(name: str) -> bool:
    """A process's exit code."""
    return bool(_EXIT.fullmatch(words(name)))


def finished_when(name: str) -> bool | None:
    """Return what a yes-or-no column of this name holds in a run that finished, if it tells."""
    if _GOOD.fullmatch(words(name)):
        return True
    return False if _BAD.fullmatch(words(name)) else None


def is_quantity(label: str) -> bool:
    """The name of something that is measured."""
    return is_outcome(label) or bool(_QUANTITY.fullmatch(words(label)))


def is_distance(label: str) -> bool:
    """A metric that is chosen, as for nearest neighbours."""
    return bool(_DISTANCE.fullmatch(words(label)))


def is_stacked(name: str) -> bool:
    """Which quantity a row holds, where several stand under each other."""
    return bool(_STACKED.fullmatch(words(name))) or words(name) == "name"
