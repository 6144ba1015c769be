"""Finding heartbeats in an electrocardiogram."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow


class Inputs(NamedTuple):
    millivolts: Array
    rate: float  # samples a second


class Answers(NamedTuple):
    beats: Array  # sorted sample numbers, without the first and the last second
    tolerance: int  # 100 ms, in samples


class Settings(NamedTuple):
    low_hz: float = 0.5
    high_hz: float = 35.0


@shared
def centre(trace: Array) -> Array:
    return trace - np.median(trace)


@shared
def butterworth(trace: Array, hertz: float, kind: str, rate: float) -> Array:
    return signal.sosfiltfilt(signal.butter(2, hertz, kind, fs=rate, output="sos"), trace)


@shared
def energy(trace: Array, of_slope: bool) -> Array:
    return np.diff(trace, prepend=trace[0]) ** 2 if of_slope else np.abs(trace)


@shared
def moving_average(envelope: Array, width: int) -> Array:
    return ndimage.uniform_filter1d(envelope, width, mode="nearest")


@shared
def threshold(envelope: Array, robustly: bool) -> float:
    if robustly:
        middle = np.median(envelope)
        return middle + 3 * 1.4826 * np.median(np.abs(envelope - middle))
    return envelope.mean() + envelope.std()


def predict(
    data: Inputs,
    settings: Settings,
    *,
    high_pass: bool,
    long_refractory: bool,
    low_pass: bool,
    robust_threshold: bool,
    slope_envelope: bool,
    smooth_envelope: bool,
) -> Array:
    """Return the sample number of each beat, leaving out the first and the last second."""
    trace, rate = centre(data.millivolts), data.rate
    if high_pass:
        trace = butterworth(trace, settings.low_hz, "highpass", rate)
    if low_pass:
        trace = butterworth(trace, settings.high_hz, "lowpass", rate)
    envelope = energy(trace, slope_envelope)
    if smooth_envelope:
        envelope = moving_average(envelope, round(0.12 * rate))
    peaks, _ = signal.find_peaks(
        envelope,
        height=threshold(envelope, robust_threshold),
        distance=round((0.3 if long_refractory else 0.2) * rate),
    )
    # Move each peak to the largest deflection within 75 ms.
    reach = round(0.075 * rate)
    windows = np.clip(peaks[:, None] + np.arange(-reach, reach + 1), 0, len(trace) - 1)
    beats = np.unique(windows[np.arange(len(peaks)), np.abs(trace[windows]).argmax(axis=1)])
    return beats[(beats >= rate) & (beats < len(trace) - rate)]


def score(detected: Array, answers: Answers) -> tuple[float, float]:
    """Return the native metric and the utility, which are the same here."""
    found, actual = detected.tolist(), answers.beats.tolist()
    matches = i = j = 0
    while i < len(found) and j < len(actual):
        if abs(found[i] - actual[j]) <= answers.tolerance:
            matches, i, j = matches + 1, i + 1, j + 1
        elif found[i] < actual[j]:
            i += 1
        else:
            j += 1
    f1 = 2 * matches / (len(found) + len(actual))
    return f1, f1


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="f1",
    utility="F1 of the detected beats, each matched to at most one annotated beat within 100 ms.",
    factors={
        "high_pass": "Filter out frequencies below {low_hz:g} Hz.",
        "low_pass": "Filter out frequencies above {high_hz:g} Hz.",
        "slope_envelope": "Look for peaks in the squared slope instead of the absolute value.",
        "smooth_envelope": "Average the envelope over 120 ms.",
        "robust_threshold": "Put the threshold 3 robust deviations above the median instead of "
        "1 standard deviation above the mean.",
        "long_refractory": "Keep peaks 300 ms apart instead of 200 ms.",
    },
)
