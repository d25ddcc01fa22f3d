# %%
import tempfile

import numpy as np

from tdbook import envs, linear

star = linear.baird()
car = envs.mountain_car()
driving = dict(epsilon=0.0, gamma=1.0, episodes=50)

# %% tile_coding
print(linear.tile_coding([0, 0], [1, 1], tiles=4, tilings=8).size)  # its number of weights

# %% tiled_td
walk = envs.random_walk(50, reach=5)
tiling = linear.tile_coding(0, 49, tiles=4)
runs = linear.tiled_td(walk, tiling, np.arange(50), alpha=0.1, gamma=1.0, episodes=100)
print(runs.errors[0, [0, -1]].round(2))

# %% tiled_sarsa
runs = linear.tiled_sarsa(car, alpha=0.5, **driving)
print(runs.returns[0, [0, -1]])


# %% TiledPrediction
def with_the_swing(observation):
    return 2 if observation[1] >= 0 else 0


runs = linear.tiled_td("MountainCar-v0", policy=with_the_swing, alpha=0.5, gamma=0.9, episodes=20)
print(isinstance(runs, linear.TiledPrediction), round(runs.value([-0.5, 0.0]), 1))

# %% TiledControl
runs = linear.tiled_sarsa(car, alpha=0.5, **driving)
print(isinstance(runs, linear.TiledControl), runs.act([-0.5, 0.02]), runs.evaluate(episodes=3))

# %% load
with tempfile.TemporaryDirectory() as folder:
    linear.tiled_sarsa(car, alpha=0.5, **driving).save(f"{folder}/car.npz")
    earlier = linear.load(f"{folder}/car.npz")
print(linear.tiled_sarsa(car, alpha=0.5, initial=earlier, **driving).returns[0, 0])

# %% tune
print(linear.tune(car, linear.tiled_sarsa, {"alpha": [0.1, 0.5], "tiles": [4, 8]}, **driving).best)

# %% Chain
print(star.features.shape, star.error(star.initial).round(2))

# %% baird
print(linear.baird(on_policy=True).weighting)

# %% random_chain
print(linear.random_chain(np.random.default_rng(0), states=5, weights=2, gamma=0.9).features.shape)

# %% sweep
print(linear.sweep(star, linear.semi_gradient_td, alpha=0.01, sweeps=100).shape)

# %% semi_gradient_td
weights = linear.sweep(star, linear.semi_gradient_td, alpha=0.01, sweeps=1000)
print(star.error(weights[[0, -1]]).round(2))

# %% gradient_mc
weights = linear.sweep(star, linear.gradient_mc, alpha=0.01, sweeps=1000)
print(star.error(weights[[0, -1]]).round(2))

# %% tdc
weights = linear.sweep(star, linear.tdc, alpha=0.005, beta=0.05, sweeps=1000)
print(star.error(weights[[0, -1]]).round(2))

# %% emphatic_td
weights = linear.sweep(star, linear.emphatic_td, alpha=0.03, sweeps=1000)
print(star.error(weights[[0, -1]]).round(2))

# %% fixed_point
chain = linear.random_chain(np.random.default_rng(0), states=5, weights=2, gamma=0.9)
for lam in (0, 1):
    print(lam, chain.error(linear.fixed_point(chain, lam)).round(2))

# %% spiral
print(linear.spiral(alpha=0.005, sweeps=9600)[[0, -1]].round(1))
