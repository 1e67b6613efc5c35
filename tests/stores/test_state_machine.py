"""Any sequence of calls leaves a store agreeing with a plain dict."""

import itertools
from collections import Counter

import numpy as np
import pytest
from anyio.from_thread import start_blocking_portal
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from vocabfree.arrays import unit
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id
from vocabfree_adapters.folder import FolderStore
from vocabfree_adapters.folder.tuning import Tuning

SPACE = VectorSpace("abc123", 8, "tiny-model")
VECTORS = unit(np.random.default_rng(0).normal(size=(12, 8)).astype(np.float32))
PARTITIONS = [Partition("a", "captions"), Partition("b", "captions"), Partition("a", "memories")]
HALF_PRECISION = 2e-3

partitions = st.sampled_from(PARTITIONS)
ids = st.sampled_from([record_id(str(n)) for n in range(6)])
vectors = st.integers(0, len(VECTORS) - 1).map(lambda n: VECTORS[n])
domain = st.sampled_from(["", "x", "y"])
domains = st.none() | st.lists(domain, max_size=2)
records = st.builds(Record, ids, vectors, st.fixed_dictionaries({"text": st.text(max_size=3)}), domain)


class StoreAgainstDict(RuleBasedStateMachine):
    def __init__(self, new_store, call):
        super().__init__()
        self.new_store, self.call = new_store, call
        self.store = new_store()
        self.model = {partition: {} for partition in PARTITIONS}
        call(self.store.bind, SPACE)

    def teardown(self):
        self.call(self.store.aclose)

    def held(self, partition, domains):
        return {id_: held for id_, held in self.model[partition].items() if domains is None or held.domain in domains}

    def assert_held(self, partition, found):
        expected = self.model[partition][found.id]
        assert (found.payload, found.domain) == (expected.payload, expected.domain)
        np.testing.assert_allclose(found.vector, expected.vector, atol=HALF_PRECISION)

    @rule(partition=partitions, batch=st.lists(records, min_size=1, max_size=6))
    def put(self, partition, batch):
        self.call(self.store.put, partition, batch)
        self.model[partition] |= {record.id: record for record in batch}

    @rule(partition=partitions, unwanted=st.lists(ids, max_size=3))
    def delete(self, partition, unwanted):
        removed = sum(self.model[partition].pop(id_, None) is not None for id_ in unwanted)
        assert self.call(self.store.delete, partition, unwanted) == removed

    @rule(partition=partitions, domains=domains)
    def clear(self, partition, domains):
        removed = [self.model[partition].pop(id_) for id_ in self.held(partition, domains)]
        assert self.call(self.store.clear, partition, domains) == len(removed)

    @rule()
    def reopen(self):
        self.call(self.store.aclose)
        self.store = self.new_store(same_as=self.store)
        self.call(self.store.bind, SPACE)

    @rule(partition=partitions, wanted=st.lists(ids, max_size=4))
    def get(self, partition, wanted):
        found = self.call(self.store.get, partition, wanted)
        assert set(found) == set(wanted) & set(self.model[partition])
        for record in found.values():
            self.assert_held(partition, record)

    @rule(partition=partitions, query=vectors, k=st.integers(1, 7), domains=domains)
    def search(self, partition, query, k, domains):
        (hits,) = self.call(self.store.search, partition, query[None], k, domains)
        scores = {id_: held.vector @ query for id_, held in self.held(partition, domains).items()}
        best = pytest.approx(sorted(scores.values(), reverse=True)[:k], abs=HALF_PRECISION)
        assert [hit.similarity for hit in hits] == best
        assert [scores.pop(hit.record.id) for hit in hits] == best
        for hit in hits:
            self.assert_held(partition, hit.record)

    @rule(partition=partitions, domains=domains, limit=st.integers(1, 4))
    def scan(self, partition, domains, limit):
        found, cursor = self.call(self.store.scan, partition, domains, None, limit)
        while cursor is not None:
            page, cursor = self.call(self.store.scan, partition, domains, cursor, limit)
            found += page
        assert sorted(record.id for record in found) == sorted(self.held(partition, domains))
        for record in found:
            self.assert_held(partition, record)

    @invariant()
    def counts_agree(self):
        assert sorted(self.call(self.store.shelves)) == sorted(
            partition for partition in PARTITIONS if self.model[partition]
        )
        for partition, held in self.model.items():
            assert self.call(self.store.counts, partition) == Counter(record.domain for record in held.values())


def run_against_dict(new_store, examples):
    with start_blocking_portal() as portal:
        run_state_machine_as_test(
            lambda: StoreAgainstDict(new_store, portal.call),
            settings=settings(max_examples=examples, stateful_step_count=25),
        )


def test_a_store_behaves_like_a_dict(new_store):
    run_against_dict(new_store, examples=8)


def test_a_folder_that_indexes_at_every_turn_behaves_like_a_dict(tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())

    def new_store(same_as=None):
        return FolderStore(same_as.path if same_as else next(folders), tuning=Tuning(exact_rows=2, segment_rows=3))

    run_against_dict(new_store, examples=6)
