import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from vocabfree.arrays import unit
from vocabfree.errors import IncompatibleStoreError, ReadOnlyStoreError, StoreError
from vocabfree.stores.protocol import Partition, Record, Store, VectorSpace, record_id
from vocabfree_adapters.folder import open_folder

pytestmark = pytest.mark.anyio

CAPTIONS = Partition("anyone", "captions")
SPACE = VectorSpace("any", 16, "Any")
VECTORS = unit(np.random.default_rng(0).standard_normal((700, 16), np.float32))
TEXTS = [f"café {row}" for row in range(700)]


def write_index(folder, recipe="Flat", captions=TEXTS, name="text.index"):
    """The first rows go in a Parquet file and the rest in an Arrow file."""
    index = faiss.index_factory(16, recipe, faiss.METRIC_INNER_PRODUCT)
    index.train(VECTORS)
    index.add(VECTORS)
    faiss.write_index(index, str(folder / name))
    (folder / "metadata" / "more").mkdir(parents=True)
    table = pa.table({"url": ["unused"] * len(captions), "caption": captions})
    pq.write_table(table[:300], folder / "metadata" / "metadata_0.parquet", row_group_size=128)
    with pa.ipc.new_file(folder / "metadata" / "more" / "1.arrow", table.schema) as writer:
        writer.write_table(table[300:], max_chunksize=150)
    return open_folder(str(folder))


@pytest.mark.parametrize("recipe", ["Flat", "HNSW16", "IVF8,Flat", "RR16,IVF8_HNSW32,PQ16x4np"])
async def test_rows_are_found_by_vector_by_page_and_by_id(tmp_path, recipe):
    store = write_index(tmp_path, recipe)
    assert isinstance(store, Store)
    await store.bind(SPACE)
    rows = [0, 299, 300, 699]
    for row, hits in zip(rows, await store.search(CAPTIONS, VECTORS[rows], 5), strict=True):
        assert (hits[0].record.payload, hits[0].record.domain, len(hits)) == ({"text": TEXTS[row]}, "", 5)
        assert hits[0].similarity == pytest.approx(hits[0].record.vector @ VECTORS[row])
        assert hits[0].similarity > 0.98
        assert np.linalg.norm(hits[0].record.vector) == pytest.approx(1)

    first = await store.scan(CAPTIONS, limit=400)
    second = await store.scan(CAPTIONS, cursor=first.cursor, limit=400)
    assert [record.payload["text"] for record in first.records + second.records] == TEXTS
    assert second.cursor is None
    last = second.records[-1].id
    got = await store.get(CAPTIONS, [last, record_id("absent")])
    assert list(got) == [last]
    assert got[last].vector @ VECTORS[699] > 0.98


async def test_an_index_with_its_lists_in_another_file_is_read_after_a_move(tmp_path):
    built = tmp_path / "built"
    built.mkdir()
    write_index(built, "IVF8,Flat")
    index, whole = faiss.read_index(str(built / "text.index")), built / "text.index"
    whole.unlink()
    whole.mkdir()
    lists = faiss.OnDiskInvertedLists(index.nlist, index.code_size, str(whole / "merged_index.ivfdata"))
    lists.merge_from_1(index.invlists)
    index.replace_invlists(lists)
    faiss.write_index(index, str(whole / "populated.index"))
    [[hit]] = await open_folder(str(built.rename(tmp_path / "moved"))).search(CAPTIONS, VECTORS[5:6], 1)
    assert hit.record.payload == {"text": TEXTS[5]}


async def test_only_captions_are_there_and_nothing_can_be_written(tmp_path):
    store = write_index(tmp_path, name="image.index")
    before = sorted(tmp_path.rglob("*"))
    assert (await store.space(), await store.writable()) == (None, False)
    assert await store.counts(CAPTIONS) == await store.counts(Partition("", "captions")) == {"": 700}
    assert await store.shelves() == [Partition("", "captions")]
    assert await store.search(Partition("", "memories"), VECTORS[:1], 3) == [[]]
    assert await store.search(CAPTIONS, VECTORS[:1], 3, ["other"]) == [[]]
    new = Record(record_id("a"), VECTORS[0])
    for write in (store.put(CAPTIONS, [new]), store.delete(CAPTIONS, [new.id]), store.clear(CAPTIONS)):
        with pytest.raises(ReadOnlyStoreError):
            await write
    await store.aclose()
    assert len((await store.search(CAPTIONS, VECTORS[:1], 1000))[0]) == 700
    assert sorted(tmp_path.rglob("*")) == before


async def test_null_captions_are_left_out_and_bytes_are_decoded(tmp_path):
    store = write_index(tmp_path, captions=[None if row % 50 else text.encode() for row, text in enumerate(TEXTS)])
    [hits] = await store.search(CAPTIONS, VECTORS[:1], 3)
    best = 50 * np.argsort(-VECTORS[::50] @ VECTORS[0])[:3]
    assert [hit.record.payload["text"] for hit in hits] == [TEXTS[row] for row in best]
    assert await store.counts(CAPTIONS) == {"": 14}


async def test_another_size_of_vector_is_refused(tmp_path):
    with pytest.raises(IncompatibleStoreError, match=r"16 dimensions.*Wide makes 768"):
        await write_index(tmp_path).bind(VectorSpace("wide", 768, "Wide"))


async def test_missing_rows_are_refused(tmp_path):
    with pytest.raises(IncompatibleStoreError, match="700 vectors but 650 rows"):
        await write_index(tmp_path, captions=TEXTS[:650]).bind(SPACE)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "text.index").write_bytes(b"IxFI"), "Cannot read"),
        (lambda folder: (folder / "metadata" / "a.hdf5").write_bytes(b"\x89HDF\r\n"), "neither Parquet nor Arrow"),
        (
            lambda folder: pq.write_table(pa.table({"url": ["u"]}), folder / "metadata" / "a.parquet"),
            "'caption' column",
        ),
        (lambda folder: (folder / "metadata").rename(folder / "elsewhere"), "no Parquet or Arrow files"),
    ],
)
async def test_a_broken_folder_names_the_cause(tmp_path, damage, message):
    store = write_index(tmp_path)
    damage(tmp_path)
    with pytest.raises(StoreError, match=message):
        await store.bind(SPACE)
