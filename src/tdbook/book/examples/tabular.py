# %%
import tempfile
import warnings

import numpy as np

from tdbook import envs, tabular

corridor = envs.corridor()
walk = envs.random_walk(3)
acting = dict(alpha=0.5, epsilon=0.2, gamma=0.9, episodes=50)
watching = dict(alpha=0.1, gamma=1.0, episodes=100)


# %% control
def hopeful(q, reward, next_state, next_action, epsilon, gamma):
    return reward + 1 + gamma * q[next_state].max()


for rule in (tabular.q_learning, hopeful):
    runs = tabular.control(corridor, rule, runs=10, max_steps=20, **acting)
    print(runs.q[:, 0].mean(axis=0).round(1))

# %% sarsa
runs = tabular.control(corridor, tabular.sarsa, **acting)
print(runs.q[0, :3, 1].round(2))

# %% q_learning
runs = tabular.control(corridor, tabular.q_learning, **acting)
print(runs.q[0, :3, 1].round(2))

# %% expected_sarsa
runs = tabular.control(corridor, tabular.expected_sarsa, **acting)
print(runs.q[0, :3, 1].round(2))

# %% double_q_learning
runs = tabular.control(corridor, tabular.double_q_learning, **acting)
print(runs.q[0, :3, 1].round(2))

# %% n_step_sarsa
runs = tabular.control(corridor, tabular.n_step_sarsa, n=3, **acting)
print(runs.q[0, :3, 1].round(2))

# %% sarsa_lambda
runs = tabular.control(corridor, tabular.sarsa_lambda, lam=0.8, **acting)
print(runs.q[0, :3, 1].round(2))

# %% mc_control
runs = tabular.control(corridor, tabular.mc_control, **acting)
print(runs.q[0, :3, 1].round(2))

# %% off_policy_mc_control
runs = tabular.control(corridor, tabular.off_policy_mc_control, epsilon=0.2, gamma=0.9, episodes=50)
print(runs.q[0, :3, 1].round(2))

# %% curious_q_learning
runs = tabular.control(corridor, tabular.curious_q_learning, **acting)
print(runs.q[0, :3, 1].round(2))

# %% Control
runs = tabular.control(corridor, tabular.q_learning, runs=4, **acting)
print(runs.returns.shape, runs.policy(run=0))
print(runs.act(0), runs.evaluate(episodes=5).mean())

# %% predict
runs = tabular.predict(walk, tabular.td_zero, runs=50, **watching)
print(runs.errors[:, [0, -1]].mean(axis=0).round(3))

# %% first_visit_mc
runs = tabular.predict(walk, tabular.first_visit_mc, **watching)
print(runs.v[0, :3].round(2))

# %% every_visit_mc
runs = tabular.predict(walk, tabular.every_visit_mc, **watching)
print(runs.v[0, :3].round(2))

# %% td_zero
runs = tabular.predict(walk, tabular.td_zero, **watching)
print(runs.v[0, :3].round(2))

# %% n_step_td
runs = tabular.predict(walk, tabular.n_step_td, n=3, **watching)
print(runs.v[0, :3].round(2))

# %% td_lambda
runs = tabular.predict(walk, tabular.td_lambda, lam=0.8, **watching)
print(runs.v[0, :3].round(2))

# %% replacing_td_lambda
runs = tabular.predict(walk, tabular.replacing_td_lambda, lam=0.8, **watching)
print(runs.v[0, :3].round(2))

# %% true_online_td
runs = tabular.predict(walk, tabular.true_online_td, lam=0.8, **watching)
print(runs.v[0, :3].round(2))

# %% offline_lambda_return
runs = tabular.predict(walk, tabular.offline_lambda_return, lam=0.8, **watching)
print(runs.v[0, :3].round(2))

# %% offline_td_lambda
runs = tabular.predict(walk, tabular.offline_td_lambda, lam=0.8, **watching)
print(runs.v[0, :3].round(2))

# %% online_lambda_return
runs = tabular.predict(walk, tabular.online_lambda_return, lam=0.8, **watching)
print(runs.v[0, :3].round(2))

# %% batch_td
runs = tabular.predict(walk, tabular.batch_td, gamma=1.0, episodes=100)
print(runs.v[0, :3].round(2))

# %% batch_mc
runs = tabular.predict(walk, tabular.batch_mc, gamma=1.0, episodes=100)
print(runs.v[0, :3].round(2))

# %% predict_batch
runs = tabular.predict_batch(walk, tabular.batch_td, gamma=1.0, episodes=5)
print(runs.history[0, :, 1].round(2))

# %% Prediction
runs = tabular.predict(walk, tabular.td_zero, runs=4, snapshots=[10, 100], **watching)
print(runs.errors.shape, runs.history.shape)

# %% load
with tempfile.TemporaryDirectory() as folder:
    tabular.control(corridor, tabular.q_learning, **acting).save(f"{folder}/corridor.npz")
    earlier = tabular.load(f"{folder}/corridor.npz")
runs = tabular.control(envs.corridor(noise=1), tabular.q_learning, initial=earlier, **acting)
print(runs.lengths[0, :5])

# %% tune
grid = {"alpha": [0.05, 0.5], "epsilon": [0.01, 0.3]}
print(tabular.tune(envs.cliff(), tabular.sarsa, grid, gamma=1.0, episodes=100).best)

# %% DivergenceWarning
with warnings.catch_warnings(action="ignore", category=tabular.DivergenceWarning):
    longer = envs.random_walk(19)
    runs = tabular.predict(longer, tabular.td_lambda, lam=1, alpha=1, gamma=1, episodes=10)
print(runs.diverged)

# %% per_visit
runs = tabular.predict(walk, tabular.td_zero, **watching | {"alpha": tabular.per_visit(0.7)})
print(runs.v[0, :3].round(2))

# %% linear
print(tabular.linear(1.0, 0.0, episodes=4).by_episode(6))

# %% exponential
print(tabular.exponential(1.0, decay=0.5, floor=0.2).by_episode(5))


# %% visit
def last_reward(v, episode, alpha, gamma):
    for s in episode.states[:-1]:
        v[s] += tabular.visit(alpha, s) * (episode.rewards[-1] - v[s])


print(tabular.predict(walk, last_reward, **watching).v[0, :3].round(2))

# %% sample_episodes
(episode,) = tabular.sample_episodes(walk, episodes=1)
print(episode.states, episode.rewards)

# %% off_policy_returns
ratios, returns = tabular.off_policy_returns(corridor, [1, 1, 1, 1], gamma=0.9, episodes=2000)
print(tabular.weighted_importance(ratios, returns)[0, -1].round(2))

# %% ordinary_importance
print(tabular.ordinary_importance(np.array([4.0, 1.0]), np.array([1.0, 0.0])))

# %% weighted_importance
print(tabular.weighted_importance(np.array([4.0, 1.0]), np.array([1.0, 0.0])))

# %% collect_log
print(tabular.collect_log(walk, episodes=1).columns.tolist())

# %% evaluate_log
log = tabular.collect_log(corridor, episodes=500)
print(tabular.evaluate_log(log, {0: 1, 1: 1, 2: 1}, gamma=0.9))

# %% Evaluation
log = tabular.collect_log(corridor, episodes=500)
found = tabular.evaluate_log(log, lambda state: 1, gamma=0.9)
print(round(found.weighted.value, 2), round(found.effective_episodes))

# %% offline_q_learning
print(tabular.offline_q_learning(tabular.collect_log(corridor, episodes=20), gamma=0.9).q.round(2))

# %% OfflineQ
found = tabular.offline_q_learning(tabular.collect_log(corridor, episodes=20), gamma=0.9)
print(found.policy.to_dict(), found.uncovered)
