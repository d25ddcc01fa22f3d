"""The library's side of the contests in `pixel_peers`, with the same settings."""

import pixel_peers as peers

SHARED = dict(
    scale_rewards=False,
    gamma=peers.GAMMA,
    decay=False,
    epsilon_end=peers.LAST_EPSILON,
    exploration=peers.EXPLORATION,
)
NATURE = dict(
    batch=peers.BATCH, update_every=peers.EVERY, target_every=peers.COPY_EVERY, double=False
)


def breakout():
    """As gymnax has it: three actions, none of them sticky, and a time limit."""
    import gymnasium as gym
    from minatar.gym import BaseEnv

    game = BaseEnv("breakout", use_minimal_action_set=True, sticky_action_prob=0)
    return gym.wrappers.TimeLimit(game, 1000)


def pong(runs):
    from tdbook import deep

    agent = deep.ATARI_DQN.but(
        learning_rate=peers.PONG_RATE, warmup=peers.PONG_WARMUP, **NATURE, **SHARED
    )

    def job():
        deep.train("ALE/Pong-v5", agent, steps=peers.PONG_STEPS)

    deep.train("ALE/Pong-v5", agent, steps=peers.PONG_WARMUP + peers.EVERY)  # to load and compile
    return job


def _on_breakout(agent, steps, runs):
    from tdbook import deep

    deep.train(breakout, agent, steps=peers.ENVS * peers.ROLLOUT, runs=runs)  # to load and compile
    return lambda: deep.train(breakout, agent, steps=steps, runs=runs).curves[:, -10:].mean()


def _dqn():
    from tdbook import deep

    own = dict(learning_rate=peers.DQN_RATE, warmup=peers.DQN_WARMUP, n_step=1)
    return deep.DQN(**own, **NATURE, **SHARED)


def dqn(runs):
    return _on_breakout(_dqn(), peers.DQN_STEPS, runs)


def rainbow(runs):
    from tdbook import deep

    return _on_breakout(
        deep.rainbow((0, 20), _dqn(), atoms=21, cut_traces=False), peers.DQN_STEPS, runs
    )


def pqn(runs):
    from tdbook import deep

    sizes = dict(envs=peers.ENVS, rollout=peers.ROLLOUT, minibatches=peers.MINIBATCHES)
    own = dict(learning_rate=peers.PQN_RATE, epochs=peers.EPOCHS, lam=peers.LAM, cut_traces=False)
    return _on_breakout(deep.PQN(**sizes, **own, **SHARED), peers.PQN_STEPS, runs)
