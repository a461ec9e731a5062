import pytest
import torch

from roadsight.jobs.pavement.training.sparse import compute_log_odds


def test_log_odds_give_the_softmax_probabilities_of_a_single_label_classifier():
    """The exponentials are 6 and 3, and 1 for sound road."""
    log_odds = compute_log_odds(torch.tensor([[6.0, 3.0]]).log())
    assert log_odds.sigmoid()[0].tolist() == pytest.approx([0.6, 0.3])
