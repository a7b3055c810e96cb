import pytest

from afaray.sweep.stages.choose import nearest_alpha, search_alpha, target_met


@pytest.mark.parametrize("scale", [1e-7, 1e-2, 1.0, 1e3])
def test_the_search_finds_the_alpha_of_a_known_curve_from_far_off(scale):
    assert search_alpha(lambda alpha: 20 / (1 + alpha / scale), 4, start=0.02) == pytest.approx(4 * scale, rel=0.03)


def test_a_target_out_of_reach_gets_the_nearest_spend():
    def spend(alpha):
        return 9 if alpha < 0.1 else 2

    assert [spend(search_alpha(spend, target, start=0.02)) for target in (50, 7, 4, 0.1)] == [9, 9, 2, 2]


def test_of_trained_alphas_the_nearest_is_taken():
    assert nearest_alpha({0.1: 9, 0.2: 4.5, 0.3: 3}.get, 4, [0.1, 0.2, 0.3]) == 0.2


def test_a_target_is_met_within_ten_percent():
    assert [target_met(spend, 4) for spend in (3.5, 3.6, 4.4, 4.5)] == [False, True, True, False]
