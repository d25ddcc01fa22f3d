"""Learning with one estimate for each state, or for each state and action.

A first argument called `env` is a `FiniteMDP`, or any Gymnasium environment with discrete
observations: its id, the environment itself, or a function or class that makes it.
"""

from typing import TYPE_CHECKING

from tdbook._core.optional import on_first_use
from tdbook.tabular.batch import batch_mc, batch_td
from tdbook.tabular.curiosity import curious_q_learning
from tdbook.tabular.double import double_q_learning
from tdbook.tabular.episodes import sample_episodes
from tdbook.tabular.importance import off_policy_returns, ordinary_importance, weighted_importance
from tdbook.tabular.methods import control
from tdbook.tabular.monte_carlo import mc_control, off_policy_mc_control
from tdbook.tabular.multi_step import n_step_sarsa, sarsa_lambda
from tdbook.tabular.one_step import expected_sarsa, q_learning, sarsa
from tdbook.tabular.prediction import predict, predict_batch
from tdbook.tabular.prediction_rules import every_visit_mc, first_visit_mc, n_step_td, td_zero
from tdbook.tabular.results import Control, DivergenceWarning, Prediction, load
from tdbook.tabular.schedules import exponential, linear, per_visit, visit
from tdbook.tabular.trace_rules import (
    offline_lambda_return,
    offline_td_lambda,
    online_lambda_return,
    replacing_td_lambda,
    td_lambda,
    true_online_td,
)

if TYPE_CHECKING:
    from tdbook.tabular.logs.collecting import collect_log
    from tdbook.tabular.logs.evaluation import Evaluation, evaluate_log
    from tdbook.tabular.logs.offline import OfflineQ, offline_q_learning
    from tdbook.tabular.tuning import tune
else:  # the logs need pandas
    __getattr__ = on_first_use(
        __name__,
        {
            "tune": "tuning",
            "collect_log": "logs.collecting",
            "Evaluation": "logs.evaluation",
            "evaluate_log": "logs.evaluation",
            "OfflineQ": "logs.offline",
            "offline_q_learning": "logs.offline",
        },
    )

__all__ = [
    "control",
    "sarsa",
    "q_learning",
    "expected_sarsa",
    "double_q_learning",
    "n_step_sarsa",
    "sarsa_lambda",
    "mc_control",
    "off_policy_mc_control",
    "curious_q_learning",
    "Control",
    "predict",
    "first_visit_mc",
    "every_visit_mc",
    "td_zero",
    "n_step_td",
    "td_lambda",
    "replacing_td_lambda",
    "true_online_td",
    "offline_lambda_return",
    "offline_td_lambda",
    "online_lambda_return",
    "predict_batch",
    "batch_td",
    "batch_mc",
    "Prediction",
    "load",
    "tune",
    "DivergenceWarning",
    "per_visit",
    "linear",
    "exponential",
    "visit",
    "sample_episodes",
    "off_policy_returns",
    "ordinary_importance",
    "weighted_importance",
    "collect_log",
    "evaluate_log",
    "Evaluation",
    "offline_q_learning",
    "OfflineQ",
]
