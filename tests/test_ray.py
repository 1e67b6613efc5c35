"""The real model on a real cluster: a head and two worker nodes, all on loopback."""

import io
import os
import secrets
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
from PIL import Image
from ray._common.usage import usage_lib
from ray.cluster_utils import Cluster
from skimage import data

from loopback import is_loopback, keep_bytecode, listeners, qdrant_server
from vocabfree import CaptionError, Classifier, ImageIndex, InMemoryStore, Segmenter, SettingsError, StoreError, Tagger
from vocabfree_adapters.qdrant import QdrantStore
from vocabfree_adapters.ray import Workers, add_captions, add_images, classify, detect, rows, segment, tag
from vocabfree_adapters.ray.captions import _add
from vocabfree_adapters.ray.cluster import FIXED_SIZE, kept_to_this_machine
from vocabfree_adapters.ray.images import _results
from vocabfree_adapters.ray.workers import Opener

QUICK_TO_NOTICE_DEATH = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 300,
    "health_check_failure_threshold": 3,
    "prestart_worker_first_driver": False,
    "enable_worker_prestart": False,
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as environment:
        for name in ("RAY_ADDRESS", "QDRANT_API_KEY"):
            environment.delenv(name, raising=False)
        environment.setenv("RAY_USAGE_STATS_ENABLED", "0")
        environment.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))  # a node that joins later needs the same
        keep_bytecode(environment, tmp_path_factory)
        cluster = Cluster()
        try:
            with kept_to_this_machine() as runtime_env:
                cluster.add_node(num_cpus=0, include_dashboard=False, _system_config=QUICK_TO_NOTICE_DEATH)
                for _ in range(2):
                    cluster.add_node(num_cpus=3)  # either has room for both actors, once the other is gone
                ray.init(cluster.address, runtime_env=runtime_env)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


@pytest.fixture(scope="module")
def photos():
    def jpeg(pixels):
        file = io.BytesIO()
        Image.fromarray(pixels[::2, ::2]).save(file, "JPEG")
        return file.getvalue()

    return [jpeg(data.chelsea()), jpeg(data.coffee()), jpeg(data.rocket())]


def noting_workers(log, make_store):
    """A store factory, which is called once by the driver and once by each actor."""
    driver = os.getpid()

    def make():
        if os.getpid() != driver:
            with Path(log).open("a") as file:
                print(os.getpid(), ray.get_runtime_context().get_node_id(), file=file)
        return make_store()

    return make


def noted(log):
    return [line.split() for line in log.read_text().splitlines()]


def test_a_parquet_set_is_tagged(cluster, photos, tmp_path):
    images = [{"bytes": photos[0], "path": "cat.jpg"}, {"bytes": photos[1], "path": None}, None]
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"id": [7, 8, 9], "image": images}), tmp_path / "in" / "part-0.parquet")
    (tmp_path / "in" / "_SUCCESS").touch()
    tagged = tag(tmp_path / "in", labels=iter(["cat", "coffee"]), workers=Workers(1, batch_size=1))
    tagged.write_parquet(str(tmp_path / "out"))

    cat, coffee, nothing = pq.read_table(tmp_path / "out").sort_by("id").to_pylist()
    assert list(cat) == ["id", "tags", "scores", "error"]
    assert [[each["label"] for each in row["tags"]] for row in (cat, coffee)] == [["cat"], ["coffee"]]
    assert dict(cat["scores"]).keys() == {"cat", "coffee"}
    assert (nothing["tags"], "it is empty" in nothing["error"]) == (None, True)
    addresses = listeners(os.getpid())
    assert len(addresses) > 3
    assert all(map(is_loopback, addresses))


def test_a_dataset_is_segmented(cluster, photos):
    (row,) = segment(ray.data.from_items([{"bytes": photos[0]}]), column="bytes", workers=1).take_all()
    mask = np.array(Image.open(io.BytesIO(row["mask"])))
    assert mask.shape == (150, 226)
    areas = {row["labels"][value]: area for value, area in Counter(mask.flat).items()}
    assert areas == {region["label"]: region["area"] for region in row["regions"]}
    assert any("cat" in label for label in areas)


def test_objects_are_found_in_a_dataset(cluster, photos):
    rows = detect(ray.data.from_items([{"image": photos[0]}, {"image": b""}]), workers=1).take_all()
    (found,), (failed,) = ([row for row in rows if bool(row["error"]) == bad] for bad in (False, True))
    assert (found["objects"][0]["label"], list(found["objects"][0]["mask"]["size"])) == ("cat", [150, 226])
    assert (dict(found["counts"])["cat"], failed["objects"]) == (1, None)


def test_a_folder_and_a_dataset_are_indexed(cluster, photos, tmp_path):
    (tmp_path / "photos").mkdir()
    for name, content in {"cat.jpg": photos[0], "bad.jpg": b""}.items():
        (tmp_path / "photos" / name).write_bytes(content)
    options = {"store": tmp_path / "store", "namespace": "shop", "workers": Workers(1, batch_size=1)}
    report = add_images(tmp_path / "photos", **options)
    assert (report.added, [Path(each.source).name for each in report.failures]) == (1, ["bad.jpg"])
    assert add_images(ray.data.from_items([{"sku": 7, "image": photos[1]}]), id_column="sku", **options).added == 1

    index = ImageIndex.open(store=tmp_path / "store", namespace="shop")
    assert anyio.run(index.add, tmp_path / "photos").unchanged == 1
    assert [hit.source for hit in anyio.run(lambda: index.search(image=photos[1]))] == ["7"]
    with pytest.raises(SettingsError, match="id_column="):
        add_images(ray.data.from_items([{"image": b""}]), **options)


def test_known_columns_are_checked_before_the_job(cluster):
    images = ray.data.from_items([{"image": b"", "label": "truth"}])
    with pytest.raises(SettingsError, match="prefix="):
        classify(images)
    with pytest.raises(SettingsError, match="column="):
        classify(images, column="photo")


def test_captions_reach_qdrant_once_each_though_a_worker_is_killed(cluster, photos, tmp_path):
    things = ["tabby cat", "cup of coffee", "rocket"]
    table = {"Caption": [f"a {things[n % 3]}, number {n}" for n in range(48)], "label": [*map(str.upper, things)] * 16}
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table(table), tmp_path / "in" / "a.parquet")
    (tmp_path / "in" / "b.csv").write_text('caption,label\n"a tabby cat, number 0",TABBY CAT\n,\na bolt,M8\n')
    log, writes = tmp_path / "log", []

    def kill_before_the_third_write_is_acknowledged(route, body):
        if route == "PUT /points":
            writes.append(body)
            if len(writes) == 3:
                for pid, _ in noted(log):
                    os.kill(int(pid), signal.SIGKILL)

    with qdrant_server(kill_before_the_third_write_is_acknowledged) as url:
        store = noting_workers(log, lambda: QdrantStore(url))
        assert add_captions(tmp_path / "in", store, domain="things", workers=Workers(2, batch_size=8)) == 50

        async def check():
            async with Classifier.open(store=url) as classifier:
                stored = [each.text async for each in classifier.list_captions(domain="things")]
                assert sorted(stored) == sorted([*table["Caption"], "a bolt"])
                assert (await classifier.classify(photos[2], bank=False)).label == "ROCKET"

        anyio.run(check)
    assert len(noted(log)) > 2, "no actor was replaced"


def test_no_row_is_lost_or_doubled_when_a_node_dies(cluster, photos, tmp_path):
    """It comes after the tests that need both worker nodes, since it leaves one."""
    folder, log = tmp_path / "photos", tmp_path / "log"
    folder.mkdir()
    labels = [anyio.run(Classifier.open(memory=False).classify, photo).label for photo in photos]
    expected = {str(folder / "broken-\\udce9.jpg"): None}
    (folder / "broken-\udce9.jpg").write_text("no image")
    for number in range(72):
        (path := folder / f"{number}.jpg").write_bytes(photos[number % 3])
        expected[str(path)] = labels[number % 3]

    results, victim = [], None
    labelled = classify(folder, store=noting_workers(log, InMemoryStore), workers=Workers(2, batch_size=4))
    for batch in labelled.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        results += batch.to_pylist()
        if victim is None and len(actors := noted(log)) == 2:
            assert len(results) < len(expected) / 2
            victim = next(node for node in cluster.worker_nodes if node.node_id == actors[0][1])
            cluster.remove_node(victim, allow_graceful=False)

    assert len(set(labels)) == 3
    assert sorted((row["source"], row["label"]) for row in results) == sorted(expected.items())
    assert [row["source"] for row in results if row["error"]] == [next(iter(expected))]
    pids = [pid for pid, _ in noted(log)]
    assert 2 < len(pids) == len(set(pids)), "an actor is replaced, and each opens its task object once"


def actor_is_waiting():
    actors = ray._private.state.actors().values()
    return any("VocabfreeWorker" in each["ActorClassName"] and each["State"] == "PENDING_CREATION" for each in actors)


def test_a_job_on_an_empty_cluster_asks_for_a_node_and_waits_for_it(cluster, photos):
    """The test plays the autoscaler, which adds a node when it sees demand that no node can meet."""
    for node in list(cluster.worker_nodes):
        cluster.remove_node(node, allow_graceful=False)
    while ray.cluster_resources().get("CPU"):
        time.sleep(0.1)
    labelled = classify(ray.data.from_items([{"image": photos[0]}]), workers=Workers((1, 64)))
    job = ThreadPoolExecutor(1).submit(labelled.take_all)  # not joined: after a failure it would wait for ever
    while not (job.done() or actor_is_waiting()):
        time.sleep(0.1)
    with kept_to_this_machine():
        cluster.add_node(num_cpus=3)
    (row,) = job.result()
    assert "cat" in row["label"]


def test_a_local_cluster_calls_no_other_host(monkeypatch):
    monkeypatch.delenv("RAY_USAGE_STATS_ENABLED", raising=False)
    asked, before = [], dict(os.environ)
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append("metadata"))
    with kept_to_this_machine():
        usage_lib.get_cluster_config_to_report(str(Path("~/ray_bootstrap_config.yaml").expanduser()))
        assert (asked, usage_lib.usage_stats_enabled(), usage_lib._usage_stats_report_url()) == ([], False, "")
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    ("workers", "resources", "sizes"),
    [
        (Workers(), {"CPU": 16}, (1, 15)),
        (Workers(cpus=4), {"CPU": 16}, (1, 3)),
        (Workers(cpus=4, gpus=0.5), {"CPU": 64, "GPU": 2}, (1, 4)),
        (Workers(2), {"CPU": 3}, (2, 2)),
        (Workers((1, 500)), {"CPU": 2, FIXED_SIZE: 1}, (1, 500)),
        (Workers((1, 64)), {}, (1, 64)),
        (Workers((2, 64), gpus=1), {"CPU": 2}, (2, 64)),
    ],
)
def test_the_pool_fills_the_cluster_but_for_one_cpu(workers, resources, sizes):
    assert workers.sizes(resources) == sizes


@pytest.mark.parametrize("workers", [Workers(2), Workers(cpus=2), Workers(gpus=1), Workers((2, 64))])
def test_a_pool_that_would_wait_for_ever_is_refused(workers):
    with pytest.raises(SettingsError, match="does not fit"):
        workers.sizes({"CPU": 2, FIXED_SIZE: 1})


def test_bad_arguments_fail_before_a_cluster_is_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: pytest.fail("went on to connect"))
    for call, message in [
        (lambda: classify(tmp_path / "absent"), "no file or folder"),
        (lambda: classify(tmp_path), "no images and no Parquet"),
        (lambda: classify(tmp_path, granularity="tiny"), "granularity"),
        (lambda: classify(tmp_path, workers=0), "whole numbers"),
        (lambda: Workers((3, 2)), "fewest, most"),
        (lambda: add_captions(tmp_path, InMemoryStore()), "cannot be sent"),
        (lambda: add_captions(tmp_path, None), "Give the store"),
        (lambda: add_captions(tmp_path, tmp_path / "store"), "no caption files"),
    ]:
        with pytest.raises((SettingsError, CaptionError), match=message):
            call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("scheme", ["", "qdrant+file://"])
def test_a_worker_never_makes_a_store_of_its_own(scheme, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opener = Opener.checked(Classifier.open, f"{scheme}parts", {})
    assert opener.store == f"{scheme}{tmp_path / 'parts'}"
    with pytest.raises(StoreError, match="finds no store"):
        opener.open()


@pytest.mark.anyio
async def test_an_input_column_is_never_replaced(photos):
    batch, task = pa.table({"image": photos[:1], "label": ["truth"]}), Classifier.open(memory=False)
    with pytest.raises(SettingsError, match="prefix="):
        await _results(task, batch, "image", rows.CLASSIFICATION, "")
    (row,) = (await _results(task, batch, "image", rows.CLASSIFICATION, "found_")).to_pylist()
    assert (row["label"], "cat" in row["found_label"]) == ("truth", True)


@pytest.mark.anyio
@pytest.mark.parametrize(("kind", "schema"), [(Tagger, rows.TAGGING), (Segmenter, rows.SEGMENTATION)])
async def test_a_batch_of_failures_has_the_usual_types(kind, schema, tmp_path):
    result = await _results(kind.open(), pa.table({"path": [str(tmp_path / "absent.jpg")]}), "path", schema, "")
    assert result.schema == schema.insert(0, pa.field("path", pa.string()))


@pytest.mark.anyio
async def test_a_dataset_of_captions_is_checked():
    task = Classifier.open()
    batch = pa.table({"caption": [None, " ", "a bolt"], "label": [None, "nut", "M8"], "url": [1, 2, 3]})
    assert (await _add(task, batch, "parts")).to_pylist() == [{"captions": 2}]
    for table, message in [({"text": ["a bolt"]}, "column called"), ({"caption": ["a"], "label": [3]}, "be text")]:
        with pytest.raises(CaptionError, match=message):
            await _add(task, pa.table(table), "parts")
