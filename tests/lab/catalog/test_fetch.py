import hashlib
import io
import json
import socket
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from wwblab.catalog import replay
from wwblab.catalog.building.sources import File, sources
from wwblab.catalog.building.sources.fetch import fetch, read_arguments, texts_sha256

BODY = b"1,2,3\n" * 500
SHA256 = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.body
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("WWB_DATA")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.status, server.cut, server.requests = BODY, 200, None, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.file = File("toy/rows.csv", SHA256, f"{server.url}/rows.csv")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_is_cached_and_repaired(server, tmp_path):
    path = fetch(server.file)
    assert (path, path.read_bytes()) == (tmp_path / "cache/toy/rows.csv", BODY)
    fetch(server.file)
    assert len(server.requests) == 1
    path.write_bytes(b"damaged")
    assert fetch(server.file).read_bytes() == BODY


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"body": b"other"}, "wrong hash"),
        ({"cut": 100}, "IncompleteRead"),
        ({"status": 404}, "404"),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_do(server, tmp_path, fault, cause):
    vars(server).update(fault)
    with pytest.raises(OSError, match=cause) as caught:
        fetch(server.file)
    path = tmp_path / "cache/toy/rows.csv"
    assert f"save {server.file.url} (SHA-256 {SHA256}) as {path}" in str(caught.value)
    assert not list(path.parent.iterdir())


def test_without_a_network_a_file_put_in_place_is_used(server, tmp_path):
    with socket.socket() as deaf:  # ours, and refusing every connection
        deaf.bind(("127.0.0.1", 0))
        file = server.file._replace(url=f"http://127.0.0.1:{deaf.getsockname()[1]}/rows.csv")
        with pytest.raises(OSError, match=r"could not download.*folder that holds toy/rows\.csv"):
            fetch(file)
        (tmp_path / "cache/toy/rows.csv").write_bytes(BODY)
        assert fetch(file).read_bytes() == BODY


def test_a_file_inside_a_zip(server):
    file = server.file._replace(member="deep/rows.csv")
    with pytest.raises(OSError, match=r"not a zip.*save deep/rows\.csv from"):
        fetch(file)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("deep/rows.csv", BODY)
    server.body = packed.getvalue()
    assert fetch(file).read_bytes() == BODY


def test_an_archive_is_checked_by_its_texts(server):
    def pack(text):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            folder = "repo-abc/arguana-counterargs-corpus/02-extracted-arguments"
            for name in (f"{folder}/test/pro01a-point.txt", "repo-abc/README.md"):
                member = tarfile.TarInfo(name)
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text))
        return packed.getvalue()

    texts = {"test/pro01a-point.txt": "Yes."}
    file = server.file._replace(texts_sha256=texts_sha256(texts))
    for server.body in (pack(b"No."), pack(b"Yes.")[:60], b"<html>"):
        with pytest.raises(OSError, match="wrong hash"):
            fetch(file)
    server.body = pack(b"Yes.")
    assert read_arguments(fetch(file)) == texts


def test_a_data_folder_is_checked_and_nothing_is_downloaded(server, tmp_path, monkeypatch):
    monkeypatch.setenv("WWB_DATA", str(tmp_path))
    with pytest.raises(ValueError, match=r"rows\.csv is missing: save"):
        fetch(server.file)
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/rows.csv").write_bytes(BODY.replace(b"\n", b"\r\n"))
    with pytest.raises(ValueError, match="wrong hash"):
        fetch(server.file)
    (tmp_path / "toy/rows.csv").write_bytes(BODY)
    assert fetch(server.file) == tmp_path / "toy/rows.csv"
    with pytest.raises(ValueError, match=r"elsewhere.*is missing"):
        fetch(server.file, tmp_path / "elsewhere")
    assert server.requests == []


def test_replay_from_a_mirror(server, shared, builtin, monkeypatch):
    server.body = (shared / "sources/yacht/data.txt").read_bytes()
    monkeypatch.setenv("WWB_MIRROR", f"{server.url}/data/")
    assert replay([builtin["yacht"]])["yacht"].problems == ()
    assert server.requests == ["/data/yacht/data.txt"]


def test_the_pins_are_those_of_the_reference_material(shared):
    for name, entry in json.loads((shared / "sources/sources.json").read_text())["sources"].items():
        known = {file["file"]: file for file in entry["files"]}
        for file in sources()[name].files:
            assert file.sha256 == known[file.path]["sha256"]
            if mirror := known[file.path]["mirror"]:
                assert mirror["repo"] in file.url
                assert mirror["commit"] in file.url
    [file] = sources()["arguana"].files
    assert texts_sha256(read_arguments(shared / "sources" / file.path)) == file.texts_sha256


def test_the_docs_credit_every_source():
    page = (Path(__file__).parents[3] / "docs/sources.md").read_text(encoding="utf-8")
    for source in sources().values():
        assert all(fact in page for fact in (f"`{source.name}`", source.licence, source.credit))
