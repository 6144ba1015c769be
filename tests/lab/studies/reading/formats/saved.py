"""One small experiment, and the ways in which it is saved."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
from tests.lab.studies.reading.schemas import CELLS, value

FRAME = pd.DataFrame([(a, b, value(a, b)) for a, b in CELLS], columns=["a", "b", "y"])
CSV = FRAME.to_csv(index=False)


def zipped(content, names=("runs.csv",)):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped]
PACKERS.append(lambda content: pa.compress(content, "zstd", asbytes=True))


def workbook(frame):
    frame.to_excel(saved := io.BytesIO(), index=False)
    return saved.getvalue()
