"""Electrocardiograms of the MIT-BIH Arrhythmia Database."""

from pathlib import Path

import numpy as np
import wfdb

from wwblab.catalog._workflows import beat_detection
from wwblab.catalog.building.sources import Prepared, Source

_SAMPLES = 108_000  # five minutes
# The annotation codes that mark a beat; the others mark noise, rhythm changes and the like.
_BEAT_CODES = (*range(1, 14), 25, 30, 31, 34, 35, 38, 41)


def for_beats(source: Source, files: list[Path], rng: None) -> Prepared:
    name = str(files[0].with_suffix(""))
    record = wfdb.rdrecord(name, sampto=_SAMPLES, channels=[0])
    notes = wfdb.rdann(name, "atr", sampto=_SAMPLES, return_label_elements=["label_store"])
    beats, rate = notes.sample[np.isin(notes.label_store, _BEAT_CODES)], record.fs
    scored = beats[(beats >= rate) & (beats < _SAMPLES - rate)]
    return Prepared(
        beat_detection.Inputs(record.p_signal[:, 0], rate),
        beat_detection.Answers(scored, round(0.1 * rate)),
        {"samples": _SAMPLES, "sample_rate_hz": rate, "channel": record.sig_name[0]},
    )
