import published_table
import pytest

pytestmark = pytest.mark.once


def test_all_27_rates_agree_within_monte_carlo_error():
    table = published_table.compare(published_table.study(10_000))
    assert len(table) == 27
    assert table.gap.abs().max() < 3
