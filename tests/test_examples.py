"""Every example runs here, with the real model. Those that listen on a port run as the programs they are."""

import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

import anyio
import httpx
import pyarrow.parquet as pq
import pytest
import typer
from fastapi.testclient import TestClient
from PIL import Image

from loopback import is_loopback, keep_bytecode, listeners, qdrant_server
from photos import COINS
from vocabfree import Caption, Classification, Classifier, StoreError
from vocabfree.cli.classify import sample_photos

EXAMPLES = Path(__file__).parents[1] / "examples"
CAT, COFFEE, ROCKET = (sample_photos()[0].with_name(name) for name in ("chelsea.png", "coffee.png", "rocket.jpg"))
sorting = runpy.run_path(str(EXAMPLES / "sort_photos.py"))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments, status=0):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert stop.value.code == status
        return capsys.readouterr().out

    return run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_sorting_loses_and_replaces_nothing(run, tmp_path):
    photos, out, store = tmp_path / "photos", tmp_path / "out", tmp_path / "store"
    for folder in ("a", "b"):
        (photos / folder).mkdir(parents=True)
        (photos / folder / "pet.png").write_bytes(CAT.read_bytes() + folder.encode())
    shutil.copy(COFFEE, photos)
    (photos / "broken.jpg").write_text("no image")
    (out / "cat").mkdir(parents=True)
    (out / "cat" / "pet.png").write_text("someone else's")
    anyio.run(Classifier.open(store=store).add_captions, [Caption(text="a close-up of a tabby cat", label="../../cat")])
    originals = contents(photos)

    run("sort_photos.py", photos, out, "--store", store)
    copies = contents(out)
    assert {*copies.values()} == {*originals.values(), b"someone else's"} - {b"no image"}
    assert len(list(out.glob("cat/pet*.png"))) == 3

    run("sort_photos.py", photos, out, "--store", store)
    assert (contents(photos), contents(out)) == (originals, copies)
    with pytest.raises(typer.BadParameter):
        sorting["main"](photos, photos / "sorted")


def test_teaching_changes_the_name_until_the_domain_is_removed(run, spacy_model):
    said = dict(line.split(": ") for line in run("teach_domain.py", COFFEE).splitlines())
    assert said["taught"] == said["menu only"] == "No. 1 Espresso"
    assert said["before"] == said["removed"] != said["taught"]


def test_the_new_task_names_each_quadrant_and_uses_captions(run, tmp_path):
    photos, store, sheet = tmp_path / "photos", tmp_path / "store", Image.new("RGB", (800, 600))
    photos.mkdir()
    for place, photo in enumerate([CAT, COFFEE, COINS, CAT]):
        sheet.paste(Image.open(photo).resize((400, 300)), (place % 2 * 400, place // 2 * 300))
    sheet.save(photos / "sheet.png")
    (photos / "broken.jpg").write_text("no image")
    anyio.run(Classifier.open(store=store).add_captions, [Caption(text="a cup of espresso on a saucer", label="No. 1")])

    broken, *lines = run("new_task.py", photos, "--store", store).splitlines()
    assert "broken.jpg" in broken
    expected = {"top left": "cat", "top right": "No. 1", "bottom left": "coin", "bottom right": "cat"}
    for line, (place, name) in zip(lines, expected.items(), strict=True):
        assert name in line.partition(f"sheet.png, {place}: ")[2]


def test_tenants_share_qdrant(run, monkeypatch):
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    with qdrant_server() as url:
        assert run("shared_qdrant.py", url, CAT).splitlines() == [
            "shelter added 2 captions",
            "pet shop added 2 captions",
            "shelter says Cattery",
            "pet shop says Aisle 4",
        ]


def test_ray_labels_a_folder_on_a_cluster_of_its_own(tmp_path, monkeypatch, tmp_path_factory):
    keep_bytecode(monkeypatch, tmp_path_factory)
    (tmp_path / "photos").mkdir()
    for photo in (CAT, ROCKET):
        shutil.copy(photo, tmp_path / "photos")
    (tmp_path / "captions.csv").write_text("caption,label\na close-up of a tabby cat,Chelsea\n")
    arguments = ["photos", "out", "--captions", "captions.csv", "--store", "qdrant+file://store", "--workers", "1"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    addresses = set()
    with subprocess.Popen(
        [sys.executable, EXAMPLES / "ray_batch.py", *arguments], cwd=tmp_path, env=environment
    ) as job:
        try:
            while job.poll() is None:
                addresses |= listeners(job.pid)
                time.sleep(0.5)
        finally:
            job.terminate()
    assert job.returncode == 0
    cat, rocket = pq.read_table(tmp_path / "out").sort_by("source").to_pylist()
    assert (cat["label"], rocket["source"], rocket["error"]) == (
        "Chelsea",
        str(tmp_path / "photos" / ROCKET.name),
        None,
    )
    assert addresses
    assert all(map(is_loopback, addresses))


@pytest.fixture(scope="module")
def service():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, EXAMPLES / "service.py", "--port", str(port)]) as process:
        try:
            while not (addresses := listeners(process.pid)):
                with suppress(subprocess.TimeoutExpired):
                    pytest.fail(f"the service exited with {process.wait(0.1)}")
            assert addresses == {("127.0.0.1", port)}
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def classified(service, *uploads):
    with service.stream("POST", "/classify", files=[("images", upload) for upload in uploads]) as response:
        assert (response.status_code, response.headers["transfer-encoding"]) == (200, "chunked")
        return [json.loads(line) for line in response.iter_lines()]


def test_the_service_streams_results_and_learns_while_it_runs(service):
    upload = ("cat.png", CAT.read_bytes())
    cat, broken = classified(service, upload, (str(COFFEE), str(COFFEE).encode()))
    assert (cat["source"], "cat" in cat["label"]) == ("cat.png", True)
    assert "Cannot read" in broken["error"], "neither a name nor a content is opened as a path"

    captions = [{"text": "a close-up of a tabby cat", "label": "Chelsea"}]
    assert service.post("/captions/pets", json=captions).json() == {"added": 1}
    assert classified(service, upload)[0]["label"] == "Chelsea"
    assert service.delete("/captions/pets").json() == {"removed": 1}
    assert classified(service, upload)[0]["label"] == cat["label"]


def test_the_service_refuses_what_is_too_big_or_from_elsewhere(service):
    def status(path, **request):
        return service.post(path, **request).status_code

    small, megabyte = [("images", ("a.png", b"x"))], b" " * 2**20
    assert status("/classify", files=[("images", ("a.png", megabyte * 33))]) == 413
    assert status("/captions/a", content=iter([megabyte] * 33), headers={"content-type": "application/json"}) == 413
    assert status("/classify", files=small * 65) == 422
    assert status("/captions/a", json=[{"text": "a bolt"}] * 1001) == 422
    assert status("/captions/a", json=[{"text": " "}]) == 422
    assert status("/classify", files=small, headers={"origin": "https://example.com"}) == 403
    assert status("/classify", files=small, headers={"host": "example.com"}) == 400


@pytest.mark.parametrize("content_type", ["application/json", "application/octet-stream"])
@pytest.mark.parametrize(
    "body", [b"\x89PNG\xff", b"NaN", b'[{"text": NaN}]', rb'[{"text": "\ud800"}]', rb'[{"\ud800": 1}]']
)
def test_a_malformed_body_is_the_clients_fault(service, body, content_type):
    response = service.post("/captions/a", content=body, headers={"content-type": content_type})
    assert response.status_code in (400, 422)
    assert response.json()["detail"]


def test_idle_connections_do_not_block_the_service(service):
    with ExitStack() as idle:
        for _ in range(64):
            idle.enter_context(socket.create_connection(("127.0.0.1", service.base_url.port)))
        assert "cat" in classified(service, ("cat.png", CAT.read_bytes()))[0]["label"]


def test_a_store_error_is_in_the_status_or_else_in_every_line_that_is_left():
    classifier = mock.MagicMock()
    app = runpy.run_path(str(EXAMPLES / "service.py"))["create_app"](classifier)
    client, files = TestClient(app, "http://127.0.0.1"), [("images", (name, b"x")) for name in "abc"]
    cat, failure = Classification(label="cat", score=1, confident=True), StoreError("The store is down.")
    classifier.stream.return_value.__anext__.side_effect = [failure, cat, failure]

    response = client.post("/classify", files=files)
    assert (response.status_code, response.json()) == (503, {"detail": "The store is down."})
    lines = list(map(json.loads, client.post("/classify", files=files).iter_lines()))
    assert [(line["source"], line.get("error")) for line in lines] == [
        ("a", None),
        ("b", "The store is down."),
        ("c", "The store is down."),
    ]
