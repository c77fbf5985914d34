import numpy as np
import pytest
from PIL import Image
from scipy import stats

from labelsift.errors import LabelsiftError
from labelsift.noise import damage, plant, usable_outsiders

SIZES = (1000, 500, 200, 100)
TRUE = np.random.default_rng(0).permutation(np.repeat(range(4), SIZES))
PICTURE = np.random.default_rng(1).integers(1, 255, (64, 96, 3), dtype=np.uint8)


def per_class(mask):
    return np.bincount(TRUE[mask], minlength=4).tolist()


def test_symmetric_flips_take_a_share_of_each_class_and_spread_evenly():
    noise = plant(TRUE, {"symmetric": 0.6})
    assert per_class(noise.labels != TRUE) == [600, 300, 120, 60]
    assert np.array_equal(noise.kinds == "symmetric", noise.labels != TRUE)
    assert stats.chisquare(np.bincount(noise.labels[TRUE == 0])[1:]).pvalue > 0.01


def test_pair_flips_go_to_the_next_class_that_exists():
    assert plant([2, 5, 9], {"pair": 1}).labels.tolist() == [5, 9, 2]


def test_a_mixture_gives_each_image_one_kind_and_uses_no_outsider_twice():
    rates = {"symmetric": 0.1, "pair": 0.05, "outsider": 0.2, "gaussian": 0.15, "resolution": 0.3}
    noise = plant(TRUE, rates, pool_size=360)
    for kind, rate in rates.items():
        assert per_class(noise.kinds == kind) == [round(rate * size) for size in SIZES]
    assert np.array_equal(noise.labels != TRUE, np.isin(noise.kinds, ["symmetric", "pair"]))
    assert sorted(noise.outsiders[noise.kinds == "outsider"]) == list(range(360))
    assert set(noise.outsiders[noise.kinds != "outsider"]) == {-1}


def test_attributes_are_flipped_apart_and_replaced_together():
    true = np.stack([TRUE, np.arange(len(TRUE)) % 2], 1)
    noise = plant(true, {"symmetric": [0.4, 0.1], "corruption": 0.2})
    flipped = noise.labels != true
    assert flipped.mean(0).tolist() == [0.4, 0.1]
    assert 0.3 < flipped[flipped[:, 1], 0].mean() < 0.7
    assert np.array_equal(*(noise.kinds == "corruption").T)


def test_unlabelled_rows_and_the_input_are_left_alone():
    true = np.array([0, -1, 1, -1, 0, 1])
    assert plant(true, {"symmetric": 1}).labels.tolist() == [1, -1, 0, -1, 1, 0]
    assert true.tolist() == [0, -1, 1, -1, 0, 1]


def test_the_seed_decides():
    rates = {"symmetric": 0.2, "outsider": 0.2}
    first, same, other = (plant(TRUE, rates, pool_size=999, seed=seed) for seed in (1, 1, 2))
    for name in ("labels", "kinds", "outsiders"):
        assert np.array_equal(getattr(first, name), getattr(same, name))
        assert not np.array_equal(getattr(first, name), getattr(other, name))


@pytest.mark.parametrize(
    ("labels", "rates", "message"),
    [
        (TRUE, {"symetric": 0.1}, "no noise called"),
        (TRUE, {"symmetric": -0.1}, "from 0 to 1"),
        (TRUE, {"symmetric": float("nan")}, "from 0 to 1"),
        (TRUE, {"symmetric": "0.1"}, "from 0 to 1"),
        (TRUE, {"symmetric": [0.1, 0.2]}, "each attribute"),
        (TRUE, {"symmetric": 0.6, "gaussian": 0.6}, "add up to 1.2"),
        (TRUE, {"outsider": 0.1}, "180 outsiders are needed"),
        ([3, 3], {"pair": 0.5}, "only one class"),
        (["cat", "dog"], {}, "class numbers"),
        ([], {}, "class numbers"),
    ],
)
def test_bad_input_is_explained(labels, rates, message):
    with pytest.raises(LabelsiftError, match=message):
        plant(labels, rates)


def test_gaussian_damage_has_mean_a_fifth_and_variance_one_before_clipping():
    pixels = np.array(damage(Image.new("L", (200, 200), 102), "gaussian"))
    assert pixels.shape == (200, 200, 3)
    assert (pixels == 0).mean() == pytest.approx(stats.norm.cdf(0, 0.4 + 0.2), abs=0.01)
    assert (pixels == 255).mean() == pytest.approx(stats.norm.sf(1, 0.4 + 0.2), abs=0.01)


def test_corruption_paints_three_quarters_black_or_white():
    colours = set()
    for seed in range(10):
        pixels = np.array(damage(Image.fromarray(PICTURE), "corruption", seed=seed))
        changed = pixels != PICTURE
        assert changed.mean() == pytest.approx(0.75, abs=0.01)
        colours.add(tuple(np.unique(pixels[changed])))
    assert colours == {(0,), (255,)}


def test_resolution_damage_leaves_the_means_of_sixteen_blocks():
    pixels = np.array(damage(Image.fromarray(PICTURE), "resolution"))
    means = PICTURE.reshape(4, 16, 4, 24, 3).mean((1, 3))
    assert np.abs(pixels - means.repeat(16, 0).repeat(24, 1)).max() <= 1


def test_unknown_damage_is_refused():
    with pytest.raises(LabelsiftError, match="gaussian, corruption, resolution"):
        damage(Image.fromarray(PICTURE), "blur")


def test_outsiders_that_overlap_a_known_class_are_left_out():
    pool = ["Cat", "cattle", "pickup_truck", "truck stop", None, "sea lion", "lion"]
    assert usable_outsiders(pool, ["cat", "truck", "Sea_Lion"]).tolist() == [1, 3, 4, 6]
