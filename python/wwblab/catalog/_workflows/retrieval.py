"""Ranking documents for a query by the dot product of their TF-IDF vectors."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfTransformer

from wwblab.catalog._stages import shared
from wwblab.catalog._workflows import Array, Workflow


class Inputs(NamedTuple):
    documents: list[str]
    queries: list[str]
    copies: Array  # (query, document): the document is the query itself, and is never ranked


class Settings(NamedTuple):
    depth: int = 10


@shared
def tokenise(data: Inputs) -> tuple[Array, Array, Array]:
    """Return every word as a number, the text that it is in, and whether it is a stop word."""
    split = CountVectorizer().build_analyzer()
    texts = [split(text) for text in data.documents + data.queries]
    numbers: dict[str, int] = {}
    words = np.array([numbers.setdefault(word, len(numbers)) for text in texts for word in text])
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    return words, owners, np.array([word in ENGLISH_STOP_WORDS for word in numbers])[words]


@shared
def count_terms(data: Inputs, pairs: bool, without_common: bool) -> tuple[csr_matrix, csr_matrix]:
    """Return CountVectorizer's counts for documents and queries, without reading them again."""
    terms, owners, common = tokenise(data)
    if without_common:
        terms, owners = terms[~common], owners[~common]
    if pairs:
        in_one_text = owners[:-1] == owners[1:]
        bigrams = (terms[:-1] + 1) * (terms.max() + 1) + terms[1:]
        terms = np.append(terms, bigrams[in_one_text])
        owners = np.append(owners, owners[1:][in_one_text])
    vocabulary, columns = np.unique(terms, return_inverse=True)
    n_documents = len(data.documents)
    shape = n_documents + len(data.queries), len(vocabulary)
    counts = csr_matrix((np.ones(len(terms)), (owners, columns)), shape)
    counts = counts[:, counts[:n_documents].getnnz(axis=0) > 0]  # the documents' terms only
    return counts[:n_documents], counts[n_documents:]


def predict(
    data: Inputs,
    settings: Settings,
    *,
    add_bigrams: bool,
    binary_counts: bool,
    drop_stop_words: bool,
    log_counts: bool,
    skip_normalising: bool,
    weight_by_idf: bool,
) -> Array:
    """Return the best documents for each query, best first."""
    documents, queries = count_terms(data, add_bigrams, drop_stop_words)
    if binary_counts:
        documents, queries = documents.sign(), queries.sign()
    weights = TfidfTransformer(
        sublinear_tf=log_counts, use_idf=weight_by_idf, norm=None if skip_normalising else "l2"
    ).fit(documents)
    similarity = (weights.transform(documents) @ weights.transform(queries).T).toarray().T
    similarity[data.copies] = -np.inf
    return np.argsort(-similarity, axis=1, kind="stable")[:, : settings.depth]


def score(ranking: Array, relevance: Array) -> tuple[float, float]:
    """Return the native metric and the utility, which are the same here."""
    depth = ranking.shape[1]
    discounts = 1 / np.log2(np.arange(depth) + 2)
    found = np.take_along_axis(relevance, ranking, axis=1)
    ideal = -np.sort(-relevance, axis=1)[:, :depth]
    ndcg = np.mean((found @ discounts) / (ideal @ discounts))
    return ndcg, ndcg


WORKFLOW = Workflow(
    predict,
    score,
    Settings(),
    native_metric="ndcg_at_10",
    utility="NDCG of the first ten documents, with linear gains, averaged over the queries.",
    factors={
        "add_bigrams": "Count pairs of adjacent words as well as words.",
        "drop_stop_words": "Leave out scikit-learn's English stop words.",
        "log_counts": "Replace each count n by 1 + log(n).",
        "weight_by_idf": "Weight each term by its inverse document frequency.",
        "binary_counts": "Record only whether a term occurs.",
        "skip_normalising": "Do not scale the vectors to length 1.",
    },
    rules={"log_counts": {"binary_counts": True}},
)
