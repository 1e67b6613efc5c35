"""What vocabfree does to the process that it runs in, and leaves undone. Most tests start a new one."""

import os
import shutil

import anyio
import pytest

import processes
import vocabfree
from models.tiny_models import write_model
from vocabfree import Classifier, Segmenter, Tagger
from vocabfree.cli.classify import sample_photos
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.runtime.cache import cache_root

MODEL_LIBRARIES = {
    *("faiss", "huggingface_hub", "onnx", "onnxruntime", "open_clip", "qdrant_client", "ray", "sentence_transformers"),
    *("spacy", "timm", "tokenizers", "torch", "transformers"),
}
CAT = next(path for path in sample_photos() if path.stem == "chelsea")

# Notes every connection and every write that Python makes from here on, and refuses the connections.
WATCHED = """
import json, os, sys

connections, writes, reads = [], [], []

def audit(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        connections.append(repr(arguments))
        raise ConnectionRefusedError
    if event == "open":
        (writes if arguments[2] & (os.O_WRONLY | os.O_RDWR) else reads).append(str(arguments[0]))
    if event in ("os.mkdir", "os.rename", "os.remove", "os.chmod", "os.utime"):
        writes.append(str(arguments[0]))

sys.dont_write_bytecode = True
sys.addaudithook(audit)
"""


@pytest.fixture(scope="module")
def cat():
    """Its label. The cache is warm after this."""
    classifier = Classifier.open(device="cpu")
    anyio.run(classifier.prepare)
    return anyio.run(classifier.classify, CAT).label


def test_all_lists_exactly_the_public_names():
    public = {name for name, value in vars(vocabfree).items() if name[0] != "_" and not isinstance(value, type(os))}
    assert sorted(vocabfree.__all__) == sorted(public)
    assert {"Caption", "Classifier", "Segmenter", "Tagger", "VocabfreeError"} <= public


def test_importing_opening_and_help_load_no_model_library_and_start_nothing(tmp_path):
    code = """
        import json, sys, threading
        from vocabfree import Classifier, Segmenter, Tagger
        from vocabfree.cli import app

        for task in (Classifier, Segmenter, Tagger):
            task.open()
        for command in ([], ["classify"], ["segment"], ["tag"], ["captions", "add"]):
            app([*command, "--help"], standalone_mode=False)
        print(json.dumps([list(sys.modules), threading.active_count()]))
    """
    modules, threads = processes.run(code, VOCABFREE_CACHE=tmp_path / "cache")
    assert not {*MODEL_LIBRARIES, "scipy"} & set(modules)
    assert threads == 1
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("offline", [None, "1"])
def test_a_warm_cache_is_only_read_and_nothing_is_sent(cat, tmp_path, offline):
    """The home folder is empty, so there is no hub cache. ONNX Runtime's telemetry would keep its device id there."""
    code = """
import anyio
from vocabfree import Caption, Classifier

async def main():
    classifier = Classifier.open(device="cpu")
    label = (await classifier.classify(sys.argv[1])).label
    modules, text_files = list(sys.modules), [path for path in reads if "text-graph" in path]
    await classifier.add_captions([Caption(text="a hex bolt", label="M8 bolt")])
    print(json.dumps([label, modules, text_files, connections, writes, any("text-graph" in path for path in reads)]))

anyio.run(main)
"""
    unset = dict.fromkeys(["CI", "ORT_DISABLE_TELEMETRY", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME", "XDG_DATA_HOME"])
    found = processes.run(
        WATCHED + code, CAT, HOME=tmp_path, VOCABFREE_CACHE=cache_root(), HF_HUB_OFFLINE=offline, **unset
    )
    label, modules, text_files, connections, writes, loads_text_tower_for_text = found
    assert label == cat
    assert MODEL_LIBRARIES & set(modules) == {"onnxruntime"}
    assert (text_files, loads_text_tower_for_text) == ([], True)
    assert (connections, writes, list(tmp_path.iterdir())) == ([], [], [])


def test_a_prepared_cache_is_all_that_the_other_tasks_need(cat, tmp_path):
    for task in (Segmenter, Tagger):
        anyio.run(task.open(device="cpu").prepare)
    code = """
import anyio
from vocabfree import Segmenter, Tagger

for labels in (None, ["cat", "a name that nothing has seen"]):
    anyio.run(Segmenter.open(labels=labels, device="cpu").segment, sys.argv[1])
    anyio.run(Tagger.open(labels=labels, device="cpu").tag, sys.argv[1])
print(json.dumps([connections, writes]))
"""
    assert processes.run(WATCHED + code, CAT, HF_HOME=tmp_path, HF_HUB_CACHE=None) == [[], []]


def test_no_default_path_loads_the_papers_recipes(cat, spacy_model):
    code = """
        import anyio, json, sys
        import vocabfree.cli
        from vocabfree import Classifier, Segmenter, Tagger

        async def main():
            classifier = Classifier.open(device="cpu")
            await classifier.add_captions("a tabby cat on a sofa")
            await classifier.classify(sys.argv[1])
            await classifier.classify_collection([sys.argv[1]])
            for labels in (None, ["cat", "sofa"]):
                await Segmenter.open(labels=labels, device="cpu").segment(sys.argv[1])
                await Tagger.open(labels=labels, grids=(), device="cpu").tag(sys.argv[1])

        anyio.run(main)
        print(json.dumps([name for name in sys.modules if name.startswith("vocabfree.papers")]))
    """
    assert processes.run(code, CAT) == []


def test_stored_captions_are_used_without_the_text_tower(cat, tmp_path, spacy_model):
    async def teach():
        async with Classifier.open(store=tmp_path, device="cpu") as classifier:
            await classifier.add_captions(["a close-up of a tabby cat's face", "a cup of coffee on a saucer"])

    anyio.run(teach)
    code = """
        import anyio, json, sys
        from vocabfree import Classifier

        result = anyio.run(Classifier.open(store=sys.argv[2], device="cpu").classify, sys.argv[1])
        print(json.dumps([[each.text for each in result.evidence], list(sys.modules)]))
    """
    evidence, modules = processes.run(code, CAT, tmp_path)
    assert "a close-up of a tabby cat's face" in evidence
    assert not {"ftfy", "spacy", "torch"} & set(modules)


def test_two_processes_mend_a_truncated_graph_at_once(cat, tmp_path):
    DEFAULT.folder()
    for graph in (cache_root() / DEFAULT.identity).glob("image-graph-*/"):
        os.truncate(shutil.copytree(graph, tmp_path / DEFAULT.identity / graph.name) / "image.weights", 1000)
    code = """
import anyio
from vocabfree import Classifier

print(json.dumps([anyio.run(Classifier.open(device="cpu").classify, sys.argv[1]).label, connections]))
"""
    both = [processes.start(WATCHED + code, CAT, VOCABFREE_CACHE=tmp_path) for _ in range(2)]
    assert list(map(processes.finish, both)) == [[cat, []]] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_in_the_middle_of_a_stream_works_and_so_does_its_parent(cat):
    code = """
        import anyio, json, multiprocessing, sys
        from vocabfree import Classifier

        classifier = Classifier.open(device="cpu")

        def label():
            return anyio.run(classifier.classify, sys.argv[1], backend="trio").label

        async def main():
            stream = classifier.stream([sys.argv[1]] * 10)
            labels = [(await anext(stream)).label]
            with await anyio.to_thread.run_sync(multiprocessing.get_context("fork").Pool, 1) as pool:
                labels += [item.label async for item in stream] + [pool.apply_async(label).get(100)]
            print(json.dumps(labels))

        anyio.run(main)
    """
    assert processes.run(code, CAT) == [cat] * 11


@pytest.mark.parametrize("when", ["loading", "streaming"])
def test_a_process_may_exit_with_work_under_way(cat, when):
    code = """
        import anyio, itertools, sys
        from vocabfree import Classifier

        stream = Classifier.open(device="cpu").stream(itertools.repeat(sys.argv[1]))

        async def main():
            async with anyio.create_task_group() as group:
                group.start_soon(stream.__anext__)
                if sys.argv[2] == "loading":
                    while "onnxruntime" not in sys.modules or not hasattr(sys.modules["onnxruntime"], "__version__"):
                        await anyio.sleep(0.002)
                    await anyio.sleep(0.03)
                    group.cancel_scope.cancel()

        anyio.run(main)
    """
    process = processes.start(code, CAT, when)
    assert process.communicate(timeout=100) == ("", "")
    assert process.returncode == 0


def test_no_setting_of_the_host_is_changed(cat, tmp_path):
    code = """
        import json, logging, random, signal, sys
        import anyio, numpy, open_clip, threadpoolctl, torch
        from PIL import Image, ImageFile

        def settings():
            return {
                "pillow": [Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES],
                "logging": [logging.root.level, logging.root.handlers[:], logging.root.manager.disable],
                "torch": [torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()],
                "precision": [torch.get_float32_matmul_precision(), torch.backends.cudnn.benchmark],
                "random": [torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(), random.getstate()],
                "threads": [pool.num_threads for pool in pools.lib_controllers],
                "python": [sys.getswitchinterval(), signal.getsignal(signal.SIGINT), numpy.geterr()],
            }

        pools = threadpoolctl.ThreadpoolController()
        before = settings()
        from vocabfree import Caption, Classifier

        async def main():
            await Classifier.open(device="cpu").classify(sys.argv[1])
            other = Classifier.open(model=sys.argv[2], device="cpu", bank=False)
            await other.add_captions([Caption(text="a cat", label="cat")])
            await other.classify(sys.argv[1])

        anyio.run(main)
        print(json.dumps([name for name, value in settings().items() if value != before[name]]))
    """
    cache = tmp_path / "cache"
    cache.mkdir()
    (cache / DEFAULT.identity).symlink_to(cache_root() / DEFAULT.identity)
    assert processes.run(code, CAT, write_model("clip", tmp_path), VOCABFREE_CACHE=cache) == []
