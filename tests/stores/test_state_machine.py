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
from vocabfree.stores.protocol import Record, Shelf, VectorSpace, record_id
from vocabfree_adapters.folder import FolderStore
from vocabfree_adapters.folder.tuning import Tuning

SPACE = VectorSpace("abc123", 8, "tiny-model")
VECTORS = unit(np.random.default_rng(0).normal(size=(12, 8)).astype(np.float32))
SHELVES = [Shelf("a", "captions"), Shelf("b", "captions"), Shelf("a", "memories")]
HALF_PRECISION = 2e-3

shelves = st.sampled_from(SHELVES)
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
        self.model = {shelf: {} for shelf in SHELVES}
        call(self.store.bind, SPACE)

    def teardown(self):
        self.call(self.store.aclose)

    def held(self, shelf, domains):
        return {id_: held for id_, held in self.model[shelf].items() if domains is None or held.domain in domains}

    def assert_held(self, shelf, found):
        expected = self.model[shelf][found.id]
        assert (found.payload, found.domain) == (expected.payload, expected.domain)
        np.testing.assert_allclose(found.vector, expected.vector, atol=HALF_PRECISION)

    @rule(shelf=shelves, batch=st.lists(records, min_size=1, max_size=6))
    def put(self, shelf, batch):
        self.call(self.store.put, shelf, batch)
        self.model[shelf] |= {record.id: record for record in batch}

    @rule(shelf=shelves, unwanted=st.lists(ids, max_size=3))
    def delete(self, shelf, unwanted):
        removed = sum(self.model[shelf].pop(id_, None) is not None for id_ in unwanted)
        assert self.call(self.store.delete, shelf, unwanted) == removed

    @rule(shelf=shelves, domains=domains)
    def clear(self, shelf, domains):
        removed = [self.model[shelf].pop(id_) for id_ in self.held(shelf, domains)]
        assert self.call(self.store.clear, shelf, domains) == len(removed)

    @rule()
    def reopen(self):
        self.call(self.store.aclose)
        self.store = self.new_store(same_as=self.store)
        self.call(self.store.bind, SPACE)

    @rule(shelf=shelves, wanted=st.lists(ids, max_size=4))
    def get(self, shelf, wanted):
        found = self.call(self.store.get, shelf, wanted)
        assert set(found) == set(wanted) & set(self.model[shelf])
        for record in found.values():
            self.assert_held(shelf, record)

    @rule(shelf=shelves, query=vectors, k=st.integers(1, 7), domains=domains)
    def search(self, shelf, query, k, domains):
        (hits,) = self.call(self.store.search, shelf, query[None], k, domains)
        scores = {id_: held.vector @ query for id_, held in self.held(shelf, domains).items()}
        best = pytest.approx(sorted(scores.values(), reverse=True)[:k], abs=HALF_PRECISION)
        assert [hit.similarity for hit in hits] == best
        assert [scores.pop(hit.record.id) for hit in hits] == best
        for hit in hits:
            self.assert_held(shelf, hit.record)

    @rule(shelf=shelves, domains=domains, limit=st.integers(1, 4))
    def scan(self, shelf, domains, limit):
        found, cursor = self.call(self.store.scan, shelf, domains, None, limit)
        while cursor is not None:
            page, cursor = self.call(self.store.scan, shelf, domains, cursor, limit)
            found += page
        assert sorted(record.id for record in found) == sorted(self.held(shelf, domains))
        for record in found:
            self.assert_held(shelf, record)

    @invariant()
    def counts_agree(self):
        assert sorted(self.call(self.store.shelves)) == sorted(shelf for shelf in SHELVES if self.model[shelf])
        for shelf, held in self.model.items():
            assert self.call(self.store.counts, shelf) == Counter(record.domain for record in held.values())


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
