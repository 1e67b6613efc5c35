import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from vocabfree.runtime.products import inner_products


@given(st.integers(0, 70), st.integers(0, 40), st.integers(1, 20))
@example(1500, 1500, 2)
def test_inner_products_equal_the_matrix_product(count, rows, dimensions):
    random = np.random.default_rng(0)
    queries, vectors = (random.standard_normal((each, dimensions), np.float32) for each in (count, rows))
    np.testing.assert_allclose(inner_products(queries, vectors), queries @ vectors.T, atol=1e-4, strict=True)
