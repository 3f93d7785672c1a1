import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_summarizer.arrays import median, quantile


@given(st.lists(st.integers(0, 255), min_size=1), st.floats(0, 1))
def test_quantiles_of_pixels_are_numpys(values, share):
    assert quantile(np.uint8(values), share) == pytest.approx(np.quantile(np.uint8(values), share))


@given(st.lists(st.floats(0.125, 1000, width=32), min_size=1))
def test_the_median_is_numpys_to_the_last_bit(values):
    assert median(np.float32(values)) == np.median(np.float32(values))
