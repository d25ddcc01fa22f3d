"""One random stream a run, which depends on the seed and the run's index alone.

A stream is an array of one 64-bit word, advanced by SplitMix64 (Steele, Lea and Flood, 2014).
NumPy's generators cost more to create and to enter from numba than many of our runs cost in all.
"""

import math

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import allocating, compiled


def streams(seed: int, runs: int, purpose: int = 0) -> np.ndarray:
    """An array of (runs, 1) whose row i is run i's stream. Each `purpose` is independent."""
    entropy = np.random.SeedSequence(checks.count("seed", seed, least=0), spawn_key=(purpose,))
    return entropy.generate_state(checks.count("runs", runs), np.uint64).reshape(-1, 1)


@compiled
def uniform(rng: np.ndarray) -> float:
    """A draw from [0, 1)."""
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = rng[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@compiled
def integer(rng: np.ndarray, n: int) -> int:
    """A draw from 0, 1, ..., n - 1."""
    return int(uniform(rng) * n)


@compiled
def normal(rng: np.ndarray) -> float:
    """A standard normal draw, by the Box-Muller transform."""
    return math.sqrt(-2 * math.log(1 - uniform(rng))) * math.cos(2 * math.pi * uniform(rng))


@compiled
def pick(rng: np.ndarray, cumulative: np.ndarray, first: int, last: int) -> int:
    """An index from first to last, given their cumulative probabilities."""
    if first < last:
        u = uniform(rng)
        choices = last - first + 1
        while choices > 1:  # a binary search with no branch for the processor to mispredict
            half = choices >> 1
            first += half * (u >= cumulative[first + half - 1])
            choices -= half
    return first


@allocating
def uniforms(rngs: np.ndarray, n: int) -> np.ndarray:
    """The next n uniform draws of every stream, as (runs, n)."""
    draws = np.empty((len(rngs), n))
    for run in range(len(rngs)):
        for i in range(n):
            draws[run, i] = uniform(rngs[run])
    return draws
