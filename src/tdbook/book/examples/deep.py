# %%
import tempfile
from pathlib import Path

from tdbook import deep, envs

pole, small = envs.cartpole(), deep.DQN(hidden=(32,), warmup=100)
agents = deep.train(pole, small, steps=300, runs=2)  # far too few steps to learn

# %% train
print(deep.train(pole, small, steps=300, runs=4, snapshots=[100]).at(100).evaluate(5).shape)

# %% compare
print(deep.compare(pole, {"Plain": small, "Dueling": small.but(dueling=True)}, steps=300))

# %% tune
tuned = deep.tune(pole, small, {"learning_rate": [0.001, 0.01]}, steps=300, runs=2)
print(tuned.scores.shape, list(tuned.best))

# %% Agents
print(agents.curves.shape, agents.q([0.0, 0.0, 0.1, 0.0]).shape)

# %% load
with tempfile.TemporaryDirectory() as folder:
    agents.save(Path(folder, "pole.safetensors"))
    print(deep.load(Path(folder, "pole.safetensors"), pole))

# %% DQN
print(deep.train(pole, deep.DQN(n_step=3, double=False, warmup=100), steps=300))

# %% PQN
print(deep.train(pole, deep.PQN(envs=4, rollout=16), steps=320))

# %% rainbow
print(deep.train(pole, deep.rainbow(value_range=(0, 100), base=small), steps=300))

# %% Agent57
print(deep.train(envs.cue(), deep.Agent57(warmup=400), steps=480).arms.shape)

# %% MEME
print(deep.train(envs.cue(), deep.MEME(warmup=400), steps=480))

# %% BBF
print(deep.train(pole, deep.BBF(warmup=100), steps=130))

# %% CHAPTER_DQN
print(deep.count_weights(pole, deep.CHAPTER_DQN))

# %% ATARI_DQN
print(deep.ATARI_DQN.but(buffer=50_000).buffer)

# %% ATARI_HOUR
print(deep.ATARI_HOUR.convolutions)

# %% Optimizer
print(small.but(optimizer=deep.Optimizer("RMSprop", alpha=0.95, eps=0.01)).optimizer)

# %% probe
print(deep.probe(small) == deep.probe(small.but(gamma=0.5)))

# %% count_weights
print(deep.count_weights(pole, small))

# %% random_returns
print(deep.random_returns(pole, episodes=5))
