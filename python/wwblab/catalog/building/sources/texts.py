"""Collections of documents, with queries and relevance judgements."""

import hashlib
import json
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from wwblab.catalog._workflows import retrieval
from wwblab.catalog.building.sources import SEED, Prepared, Source
from wwblab.catalog.building.sources.fetch import read_arguments

N_QUERIES = 64


def for_retrieval(source: Source, files: list[Path], rng: None) -> Prepared:
    return _arguana(*files) if source.name == "arguana" else _scifact(*files)


def _scifact(judgements: Path, claims: Path, corpus: Path) -> Prepared:
    abstracts, questions = _by_id(corpus), _by_id(claims)
    position = {name: index for index, name in enumerate(sorted(abstracts))}
    relevant = defaultdict(list)
    for query, document, _ in np.loadtxt(judgements, dtype=str, skiprows=1):
        relevant[query].append(position[document])
    chosen = sorted(relevant, key=lambda query: _sha256(f"phase4-development-{SEED}:{query}"))
    relevance = np.zeros((N_QUERIES, len(position)))
    for row, query in zip(relevance, chosen, strict=False):
        row[relevant[query]] = 1
    documents = [f"{abstracts[name]['title']} {abstracts[name]['text']}" for name in position]
    queries = [questions[query]["text"] for query in chosen[:N_QUERIES]]
    inputs = retrieval.Inputs(documents, queries, np.zeros(relevance.shape, dtype=bool))
    return Prepared(inputs, relevance, {"documents": len(documents), "queries": N_QUERIES})


def _arguana(archive: Path) -> Prepared:
    texts = read_arguments(archive)
    documents = sorted(set(texts.values()), key=_sha256)
    position = {text: index for index, text in enumerate(documents)}
    counters = defaultdict(list)
    for path, point in texts.items():
        counter = path.replace("a-point.txt", "b-counter.txt")
        if path.startswith("training/") and counter != path and counter in texts:
            counters[point].append(position[texts[counter]])
    queries = sorted(counters, key=_sha256)[:N_QUERIES]
    relevance = np.zeros((N_QUERIES, len(documents)))
    for row, query in zip(relevance, queries, strict=True):
        row[counters[query]] = 1
    folded = np.array([_fold(text) for text in documents], dtype=object)
    copies = np.array([folded == _fold(query) for query in queries])
    summary = {
        "documents": len(documents),
        "queries": N_QUERIES,
        "note": "The queries are a stand-in: those of the WhatWorkedBench release are not known.",
    }
    return Prepared(retrieval.Inputs(documents, queries, copies), relevance, summary)


def _by_id(path: Path) -> dict[str, dict[str, Any]]:
    return {record["_id"]: record for record in map(json.loads, path.read_bytes().splitlines())}


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
