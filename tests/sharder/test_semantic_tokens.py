"""Semantic tokens need neither the trainer nor Python."""

import numpy as np
import pytest

ALONE = {"SHARDWAVE_TRAINER": "/nowhere", "SHARDWAVE_PYTHON": "/nowhere"}


@pytest.mark.parametrize("seed", range(6))
def test_each_token_is_the_nearest_of_centroids_that_are_the_means_of_their_frames(shardwave, tmp_path, seed):
    rng = np.random.default_rng(seed)
    frames, width, clusters = rng.integers(130, 300), rng.integers(1, 40), rng.integers(2, 40)
    points = rng.normal(size=(2, frames, width)).astype(np.float32)
    np.save(tmp_path / "points.npy", points)
    (column,) = shardwave.json("inspect", tmp_path / "points.npy")["splits"]["train"]["columns"]
    options = ["--semantic", clusters, "--features", column]
    shardwave("encode", tmp_path / "points.npy", tmp_path / "out", *options, env=ALONE)
    centroids = np.load(tmp_path / "out/centroids.npy")
    tokens = np.array([shardwave.array(tmp_path / "out", row, "--column", "semantic") for row in range(2)])
    distances = np.square(points[:, :, None].astype(float) - centroids).sum(3)
    np.testing.assert_array_equal(tokens, distances.argmin(2))
    for token in np.unique(tokens):
        np.testing.assert_allclose(centroids[token], points[tokens == token].mean(0), atol=1e-5)
