"""Small networks, with some edges hidden for calibration and some for the test."""

import zipfile
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np

from wwblab.catalog._workflows import graph_link_prediction
from wwblab.catalog.building.sources import Prepared, Source


def for_links(source: Source, files: list[Path], rng: None) -> Prepared:
    [path] = files
    gml = zipfile.Path(path, path.stem) if path.suffix == ".zip" else path
    graph = nx.parse_gml(gml.read_text(encoding="ascii"), label="id")
    pairs = list(combinations(sorted(graph), 2))
    shuffle = np.random.default_rng(source.split_seed).permutation
    edges = shuffle([pair for pair in pairs if graph.has_edge(*pair)]).tolist()
    gaps = shuffle([pair for pair in pairs if not graph.has_edge(*pair)]).tolist()

    n_observed = int(0.6 * len(edges))
    hidden = edges[n_observed:]
    half = len(hidden) // 2
    observed = nx.create_empty_copy(graph)
    observed.add_edges_from(edges[:n_observed])
    calibration = hidden[:half] + gaps[:half]
    test = hidden[half:] + gaps[half : len(hidden)]
    summary = {
        "nodes": len(graph),
        "observed_edges": n_observed,
        "calibration_pairs": len(calibration),
        "test_pairs": len(test),
    }
    inputs = graph_link_prediction.Inputs(observed, calibration, np.repeat([1, 0], half), test)
    return Prepared(inputs, np.repeat([1, 0], len(test) // 2), summary)
