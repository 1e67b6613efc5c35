"""The GPU path: against a fake CUDA device everywhere, and against a real one where there is one."""

import shutil
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

from stand_in import picture
from vocabfree import Classifier, ModelError, Segmenter, Tagger
from vocabfree.arrays import on_host, unit
from vocabfree.detection.queries import objectness
from vocabfree.models.batches import Batches
from vocabfree.models.checkpoint import locate
from vocabfree.models.dino import Dino, in_torch
from vocabfree.models.load import best_device, load_encoder
from vocabfree.models.owl import Owl, load_owl
from vocabfree.models.sam import Sam, load_sam
from vocabfree.models.torch_encoder import TorchEncoder
from vocabfree.pipeline.dense import GRID
from vocabfree.segmentation.vocabulary import RegionClass
from vocabfree.settings import DEFAULT_MODEL

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


class OnCuda(torch.Tensor):
    """Like a tensor on a real GPU, it does not mix with arrays until `cpu` has fetched it."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        given = tree_leaves((args, kwargs))
        if function.__name__ in ("numpy", "__array__") or any(isinstance(each, np.ndarray) for each in given):
            raise TypeError(f"{function.__name__} mixes the host's memory with the GPU's")
        result = super().__torch_function__(function, types, args, kwargs)
        if function.__name__ != "cpu":
            return result
        cls.fetched.append(tuple(result.shape))
        return result.as_subclass(torch.Tensor)


class FakeCuda:
    """Computes on the CPU. It notes what is sent to it, and has room for only so many images or texts at once."""

    def __init__(self):
        self.received = []  # the shape and type of each tensor
        self.room = 10_000

    def sent(self, dtype):
        return [shape for shape, each in self.received if each == dtype]

    def receive(self, tensor):
        if not tensor.is_floating_point() and len(tensor) > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        self.received.append((tuple(tensor.shape), tensor.dtype))


@pytest.fixture
def cuda(empty_cache):
    fake, real_to = FakeCuda(), torch.Tensor.to

    def to(tensor, *arguments, **options):
        if not (arguments and str(arguments[0]).startswith("cuda")):
            return real_to(tensor, *arguments, **options)
        moved = real_to(tensor, "cpu", *arguments[1:], **options)
        fake.receive(moved)
        return moved if isinstance(tensor, torch.nn.Parameter) else moved.as_subclass(OnCuda)

    fake.fetched = OnCuda.fetched = []  # the shape of each tensor that came back
    with mock.patch.object(torch.Tensor, "to", to):
        yield fake


@pytest.fixture(params=["clip", "siglip"])
def encoders(request, tiny_model, cuda):
    checkpoint = locate(str(tiny_model(request.param)))
    return TorchEncoder(checkpoint, "cpu"), TorchEncoder(checkpoint, "cuda")


def assert_close(vectors, others, cosine=0.999):
    vectors = on_host(vectors)
    assert vectors.dtype == others.dtype == np.float32
    assert np.vecdot(vectors, others).min() >= cosine


def test_weights_are_halved_and_pixels_cross_as_bytes_in_large_batches(encoders, cuda, pixels_for):
    cpu, gpu = encoders
    assert len(cuda.sent(torch.float16)) > 20
    assert cuda.sent(torch.float32) == [(1,), (2, 3)]  # the test of the device; the mean and the deviation
    pixels = pixels_for(cpu)[np.arange(260) % 7]
    for half, single in zip(*(each.encode_images(pixels, patches=True) for each in (gpu, cpu)), strict=True):
        assert_close(half, single)
    assert [shape[0] for shape in cuda.sent(torch.uint8)] == [256, 4]


def test_the_text_tower_is_sent_only_when_there_is_text(encoders, cuda):
    cpu, gpu = encoders
    weights = len(cuda.sent(torch.float16))
    assert_close(gpu.encode_texts(["a dog", "a cat"]), cpu.encode_texts(["a dog", "a cat"]))
    assert len(cuda.sent(torch.float16)) > weights


def test_running_out_of_memory_shrinks_the_batch_and_loses_nothing(encoders, cuda, pixels_for):
    cpu, gpu = encoders
    pixels, texts = pixels_for(cpu), list("abcdefg")
    cuda.room = 2
    assert_close(gpu.encode_images(pixels).pooled, cpu.encode_images(pixels).pooled)
    assert_close(gpu.encode_texts(texts), cpu.encode_texts(texts))
    cuda.room = 0
    with pytest.raises(ModelError, match="out of memory.*device='cpu'"):  # noqa: RUF043
        gpu.encode_images(pixels)


def test_dinov2_runs_on_the_gpu_and_agrees_with_its_int8_graph(photos, request):
    expected = Dino(GRID).patches(photos["chelsea"])
    cuda = request.getfixturevalue("cuda")  # only now, since it empties the cache
    found = on_host(Dino(GRID, "cuda").patches(photos["chelsea"]))
    assert np.vecdot(found, expected).mean() > 0.98
    assert cuda.sent(torch.uint8) == [(1, 14 * GRID, 14 * GRID, 3)]


def test_the_detectors_models_in_torch_agree_with_their_int8_graphs(photos, request):
    photo, boxes = photos["coffee"], np.float32([[0.28, 0.04, 0.69, 0.76], [0.53, 0.15, 0.71, 0.82]])
    expected, outlines = load_owl("cpu").propose(photo), load_sam("cpu").outlines(photo, boxes, boxes)
    best = np.argsort(-objectness(expected))[:10]
    request.getfixturevalue("cuda")
    found = Owl("cuda").propose(photo)
    assert np.abs(found.boxes - expected.boxes)[best].mean() < 0.01
    assert np.vecdot(unit(found.vectors), unit(expected.vectors))[best].mean() > 0.98
    assert np.abs(found.biases - expected.biases)[best].mean() < 0.3
    for own, other in zip(Sam("cuda").outlines(photo, boxes, boxes), outlines, strict=True):
        assert own.span.tolist() == other.span.tolist()
        assert 0.1 < (own.logits > 0).mean() < 0.9 < ((own.logits > 0) == (other.logits > 0)).mean()


def test_a_shrunken_batch_is_kept_for_a_while_and_then_grows_back():
    batches, sizes = Batches(8, "cuda"), []

    def work(rows):
        sizes.append(len(rows))
        if len(sizes) <= 2:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")
        return rows

    assert np.concatenate(batches.map(work, np.arange(2000))).tolist() == list(range(2000))
    assert sizes[:5] == [8, 4, 2, 2, 2]
    assert (sizes[-2], max(sizes)) == (8, 8)


def test_other_errors_are_not_retried():
    work = mock.Mock(side_effect=RuntimeError("CUDA error: an illegal memory access"))
    with pytest.raises(ModelError, match="illegal"):
        Batches(8, "cuda").map(work, np.arange(8))
    assert work.call_count == 1


def test_overflow_in_half_precision_is_an_error_and_not_a_label(tiny_model, cuda, pixels_for, tmp_path):
    from safetensors.torch import load_file, save_file

    path = shutil.copytree(tiny_model("clip"), tmp_path / "large") / "open_clip_model.safetensors"
    save_file({name: 1e6 * weight for name, weight in load_file(tiny_model("clip") / path.name).items()}, path)
    encoder = TorchEncoder(locate(str(path.parent)), "cuda")
    with pytest.raises(ModelError, match="half precision"):
        encoder.encode_images(pixels_for(encoder))


@pytest.mark.anyio
async def test_a_stream_searches_the_bank_on_the_cpu(tiny_model, small_bank, cuda):
    async def nearest(device):
        classifier = Classifier.open(model=tiny_model("siglip"), device=device, memory=False)
        return [item.evidence[0].similarity async for item in classifier.stream(list(map(picture, range(40))))]

    assert await nearest("cuda") == pytest.approx(await nearest("cpu"), abs=0.02)
    assert sum(shape[0] for shape in cuda.sent(torch.uint8)) == 40
    assert [shape for shape in cuda.sent(torch.float32) if shape[1:] == (64,)] == []


@pytest.mark.anyio
async def test_patch_vectors_stay_on_the_gpu_and_give_what_they_give_on_the_cpu(tiny_model, small_bank, cuda, photos):
    async def results(device):
        photo, options = photos["chelsea"], {"model": tiny_model("siglip"), "device": device}
        given = Tagger.open(labels=["cat", "dog", "grass"], **options)
        found, masks = await Tagger.open(**options).tag(photo), await Segmenter.open(**options).segment(photo)
        return found.scores, (await given.tag(photo)).scores, (await given.heat_map(photo, "cat")).values, masks.labels

    def regions(encoder, _):
        names = ["cat", "wall", "sky", "fur"]
        *own, part = encoder.encode_texts(names)
        return [RegionClass(name, "", {name: vector}, {"fur": part}) for name, vector in zip(names, own, strict=False)]

    with (
        mock.patch("torch.float16", torch.float32),
        mock.patch("vocabfree.models.dino._compiled", lambda grid: in_torch(grid, "cpu")),
        mock.patch("vocabfree.segmentation.default.standing_classes", regions),
    ):
        *on_gpu, labels = await results("cuda")
        *on_cpu, expected_labels = await results("cpu")
    assert (on_gpu, labels) == ([pytest.approx(each, abs=1e-3) for each in on_cpu], expected_labels)
    assert [shape for shape in cuda.fetched if len(shape) > 2 or shape in [(GRID**2, 64), (GRID**2, 384)]] == []


@pytest.mark.parametrize(("has_cuda", "has_mps", "best"), [(1, 0, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_the_best_device_is_chosen(monkeypatch, has_cuda, has_mps, best):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("torch.cuda.is_available", lambda: has_cuda)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: has_mps)
    monkeypatch.setattr("torch.Tensor.to", lambda tensor, _: tensor)
    assert best_device.__wrapped__() == best


@pytest.fixture
def old_gpu(cuda, monkeypatch):
    """It is available and takes tensors, but cannot compute."""
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    failure = RuntimeError("CUDA error: no kernel image is available for execution on the device")
    monkeypatch.setattr("torch.Tensor.add", mock.Mock(side_effect=failure))


def test_a_gpu_without_kernels_is_passed_over(old_gpu, caplog):
    assert best_device.__wrapped__() == "cpu"
    assert "no kernel image" in caplog.text


def test_a_gpu_that_torch_does_not_see_is_mentioned_unless_it_was_hidden(monkeypatch, caplog):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert (best_device.__wrapped__(), caplog.text) == ("cpu", "")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert best_device.__wrapped__() == "cpu"
    assert "does not see it" in caplog.text


def test_a_gpu_without_kernels_is_refused_by_name_before_any_download(old_gpu, monkeypatch):
    monkeypatch.setattr("vocabfree.models.checkpoint._download", lambda *_: pytest.fail("went on to download"))
    with pytest.raises(ModelError, match="device='cuda' cannot be used: CUDA error: no kernel image"):
        load_encoder("someone/some-model", "cuda")


@needs_cuda
def test_a_real_gpu_agrees_with_the_cpu(pixels_for):
    cpu, gpu = load_encoder(DEFAULT_MODEL, "cpu"), load_encoder(DEFAULT_MODEL, "cuda")
    pixels, texts = pixels_for(cpu), ["a photo of a cat", "coffee"]
    images, words = gpu.encode_images(pixels).pooled, gpu.encode_texts(texts)
    assert_close(images, cpu.encode_images(pixels).pooled, 0.97)
    assert_close(images[:1], gpu.encode_images(pixels[:1], patches=True).pooled)
    assert_close(words, cpu.encode_texts(texts), 0.99)
    np.testing.assert_allclose(gpu.products_with(words)(images), images @ words.T, atol=1e-3)


@needs_cuda
def test_a_real_gpu_that_is_short_of_memory_still_answers(pixels_for):
    gpu = TorchEncoder(locate(DEFAULT_MODEL), "cuda")
    pixels = pixels_for(gpu)[np.arange(256) % 7]
    expected = gpu.encode_images(pixels[:7]).pooled[np.arange(256) % 7]
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 200 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        assert_close(gpu.encode_images(pixels).pooled, expected)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert gpu._image_batches.size < 256
