"""DQN and PQN from pixels, done in other ways. As in `peers`, each function returns a job."""

from functools import partial

import numpy as np

GAMMA, BATCH, EVERY = 0.99, 32, 4
PONG_STEPS, PONG_WARMUP, PONG_RATE = 1200, 200, 1e-4
DQN_STEPS, DQN_WARMUP, DQN_RATE = 8000, 500, 0.001
PQN_STEPS, PQN_RATE, ENVS, ROLLOUT, MINIBATCHES, EPOCHS, LAM = 51_200, 0.002, 32, 32, 8, 2, 0.65
COPY_EVERY, LAST_EPSILON, EXPLORATION = 500, 0.02, 0.25


def epsilon(progress, maximum=max):
    return maximum(LAST_EPSILON, 1 - (1 - LAST_EPSILON) * progress / EXPLORATION)


def pong():
    import ale_py  # noqa: F401 (which registers its ids)
    import gymnasium as gym

    frames = gym.wrappers.AtariPreprocessing(gym.make("ALE/Pong-v5", frameskip=1))
    return gym.wrappers.FrameStackObservation(frames, 4)


def stable_baselines(runs):
    from stable_baselines3 import DQN

    def job(steps=PONG_STEPS):
        DQN(
            "CnnPolicy",
            pong(),
            learning_rate=PONG_RATE,
            buffer_size=PONG_STEPS,
            learning_starts=PONG_WARMUP,
            batch_size=BATCH,
            train_freq=EVERY,
            target_update_interval=COPY_EVERY,
            exploration_fraction=EXPLORATION,
            exploration_final_eps=LAST_EPSILON,
            seed=0,
            device="cpu",
        ).learn(steps)

    job(PONG_WARMUP + 2 * EVERY)  # to load all that it needs
    return job


def plain_torch(runs):
    """The Nature network from `nn.Conv2d`, with channels last and fused Adam."""
    import copy

    import torch
    from torch import nn

    def as_input(stacks):
        return torch.from_numpy(stacks).permute(0, 3, 1, 2).float().div_(255)

    def job(steps=PONG_STEPS):
        env, rng = pong(), np.random.default_rng(0)
        layers = []
        for sizes in ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)):
            layers += [nn.Conv2d(*sizes), nn.ReLU(inplace=True)]
        head = [nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(inplace=True), nn.Linear(512, 6)]
        online = nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)
        target = copy.deepcopy(online)
        optimizer = torch.optim.Adam(online.parameters(), PONG_RATE, fused=True)
        seen = np.zeros((PONG_STEPS + 1, 84, 84, 4), np.uint8)
        actions, (rewards, ends) = torch.zeros(PONG_STEPS, dtype=int), torch.zeros(2, PONG_STEPS)
        seen[0] = env.reset(seed=0)[0].transpose(1, 2, 0)
        for t in range(steps):
            with torch.no_grad():
                explore = rng.random() < epsilon(t / PONG_STEPS)
                action = rng.integers(6) if explore else online(as_input(seen[t : t + 1])).argmax()
            stack, reward, terminated, truncated, _ = env.step(int(action))
            actions[t], rewards[t], ends[t] = action, reward, terminated
            seen[t + 1] = (env.reset()[0] if terminated or truncated else stack).transpose(1, 2, 0)
            if t >= PONG_WARMUP and t % EVERY == 0:
                i = rng.integers(t, size=BATCH)
                with torch.no_grad():
                    aim = rewards[i] + GAMMA * (1 - ends[i]) * target(as_input(seen[i + 1])).amax(1)
                values = online(as_input(seen[i])).gather(1, actions[i, None])[:, 0]
                optimizer.zero_grad()
                nn.functional.huber_loss(values, aim).backward()
                nn.utils.clip_grad_norm_(online.parameters(), 10.0)
                optimizer.step()
            if t % COPY_EVERY == 0:
                target.load_state_dict(online.state_dict())

    job(PONG_WARMUP + 2 * EVERY)
    return job


def _first_weights(key):
    import jax

    shapes = [(36, 16), (1024, 128), (128, 3)]
    draw = partial(jax.random.uniform, minval=-1)
    return [
        (draw(k, shape) / shape[0] ** 0.5, draw(k, shape[1:]) / shape[0] ** 0.5)
        for k, shape in zip(jax.random.split(key, 3), shapes, strict=True)
    ]


def _values(weights, x, tuned, norm):
    """Tuned for a CPU, patches and a product take the place of XLA's own convolution."""
    import jax
    import jax.numpy as jnp

    def hidden(x, layer):
        x = x + layer[1]
        if norm:
            x = jax.nn.standardize(x) * layer[2] + layer[3]
        return jax.nn.relu(x)

    if tuned:
        shifts = [x[:, i : i + 8, j : j + 8] for i in range(3) for j in range(3)]
        y = jnp.concatenate(shifts, axis=-1).reshape(-1, 36).astype(float) @ weights[0][0]
    else:
        kernel, axes = weights[0][0].reshape(3, 3, 4, 16), ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x.astype(float), kernel, (1, 1), "VALID", None, None, axes)
    features = hidden(y, weights[0]).reshape(len(x), -1)
    return hidden(features @ weights[1][0], weights[1]) @ weights[2][0] + weights[2][1]


def _compiled(run, runs, tuned):
    """Compiled beforehand. Tuned for a CPU, runs go one after another, and not under `vmap`."""
    import jax

    keys = jax.random.split(jax.random.key(0), runs)
    if not tuned:
        program = jax.jit(jax.vmap(run)).lower(keys).compile()
        return lambda: np.mean([*map(_late_return, *program(keys), strict=True)])
    program = jax.jit(run).lower(keys[0]).compile()
    return lambda: np.mean([_late_return(*program(key)) for key in keys])


def _late_return(rewards, ends):
    """The mean return of the episodes that end in the last quarter of (time, copies) arrays."""
    late = []
    for own, ended in zip(np.asarray(rewards).T, np.asarray(ends).T, strict=True):
        times = np.flatnonzero(ended)
        late.extend(np.diff(own.cumsum()[times], prepend=0)[times >= 0.75 * len(own)])
    return np.mean(late)


def jax_dqn(runs, tuned=False):
    """The whole of training under one jit, with gymnax's Breakout inside it."""
    import gymnax
    import jax
    import jax.numpy as jnp
    import optax

    env, optimizer = gymnax.make("Breakout-MinAtar")[0], optax.adam(DQN_RATE)
    q = partial(_values, tuned=tuned, norm=False)

    def loss(w, target, before, actions, rewards, ends, after):
        aim = rewards + GAMMA * (1 - ends) * q(target, after).max(axis=1)
        return ((q(w, before)[jnp.arange(BATCH), actions] - aim) ** 2).mean()

    def run(key):
        def cycle(carry, t):
            w, target, moments, buffer, seen, state = carry

            def act(carry, key):
                (seen, state), u = carry, jax.random.uniform(key, (2,))
                explore = u[0] < epsilon(t / DQN_STEPS, jnp.maximum)
                action = jnp.where(explore, (3 * u[1]).astype(int), q(w, seen[None]).argmax())
                after, state, reward, ended, *_ = env.step(key, state, action)
                return (after, state), (seen > 0, action, reward, ended, after > 0)

            keys = jax.random.split(jax.random.fold_in(key, t), EVERY + 1)
            (seen, state), steps = jax.lax.scan(act, (seen, state), keys[1:])
            write = partial(jax.lax.dynamic_update_slice_in_dim, start_index=t, axis=0)
            buffer = jax.tree.map(write, buffer, steps)
            drawn = jax.random.randint(keys[0], (BATCH,), 0, t + EVERY)
            batch = [column[drawn] for column in buffer]

            def learn(w, moments):
                change, moments = optimizer.update(jax.grad(loss)(w, target, *batch), moments)
                return optax.apply_updates(w, change), moments

            w, moments = jax.lax.cond(t >= DQN_WARMUP, learn, lambda *same: same, w, moments)
            target = jax.lax.cond(t % COPY_EVERY == 0, lambda: w, lambda: target)
            return (w, target, moments, buffer, seen, state), None

        w, frames = _first_weights(key), jnp.zeros((DQN_STEPS, 10, 10, 4), bool)
        buffer = (frames, *(jnp.zeros(DQN_STEPS, kind) for kind in (int, float, bool)), frames)
        start = (w, w, optimizer.init(w), buffer, *env.reset(key))
        buffer = jax.lax.scan(cycle, start, jnp.arange(0, DQN_STEPS, EVERY))[0][3]
        return buffer[2][:, None], buffer[3][:, None]

    return _compiled(run, runs, tuned)


def jax_pqn(runs, tuned=False):
    import gymnax
    import jax
    import jax.numpy as jnp
    import optax

    env, split = gymnax.make("Breakout-MinAtar")[0], jax.random.split
    q = partial(_values, tuned=tuned, norm=True)
    optimizer = optax.chain(optax.clip_by_global_norm(10.0), optax.adam(PQN_RATE))

    def loss(w, seen, actions, aims):
        return ((q(w, seen)[jnp.arange(len(actions)), actions] - aims) ** 2).mean()

    def learn(carry, batch):
        change, moments = optimizer.update(jax.grad(loss)(carry[0], *batch), carry[1])
        return (optax.apply_updates(carry[0], change), moments), None

    def look_back(following, step):
        reward, ended, best = step
        return (reward + GAMMA * (1 - ended) * ((1 - LAM) * best + LAM * following),) * 2

    def run(key):
        def cycle(carry, t):
            w, moments, seen, state = carry

            def act(carry, key):
                (seen, state), u = carry, jax.random.uniform(key, (2, ENVS))
                values, explore = q(w, seen), u[0] < epsilon(t / PQN_STEPS, jnp.maximum)
                actions = jnp.where(explore, (3 * u[1]).astype(int), values.argmax(axis=1))
                after, state, rewards, ends, *_ = jax.vmap(env.step)(
                    split(key, ENVS), state, actions
                )
                return (after, state), (seen, actions, rewards, ends, values.max(axis=1))

            keys = split(jax.random.fold_in(key, t), ROLLOUT + EPOCHS)
            (seen, state), steps = jax.lax.scan(act, (seen, state), keys[EPOCHS:])
            before, actions, rewards, ends, best = steps
            best = jnp.concatenate([best[1:], q(w, seen).max(axis=1)[None]])
            aims = jax.lax.scan(look_back, best[-1], (rewards, ends, best), reverse=True)[1]
            orders = [jax.random.permutation(k, ROLLOUT * ENVS) for k in keys[:EPOCHS]]
            order = jnp.concatenate(orders).reshape(EPOCHS * MINIBATCHES, -1)
            batches = [a.reshape(-1, *a.shape[2:])[order] for a in (before, actions, aims)]
            (w, moments), _ = jax.lax.scan(learn, (w, moments), batches)
            return (w, moments, seen, state), (rewards, ends)

        *inner, last = _first_weights(key)
        w = [*((*layer, jnp.ones_like(layer[1]), 0 * layer[1]) for layer in inner), last]
        start = (w, optimizer.init(w), *jax.vmap(env.reset)(split(key, ENVS)))
        times = jnp.arange(0, PQN_STEPS, ROLLOUT * ENVS)
        return [a.reshape(-1, ENVS) for a in jax.lax.scan(cycle, start, times)[1]]

    return _compiled(run, runs, tuned)
