"""Reinforcement learning on the batched episode loop. Only `algorithm`, `ppo` and `dqn` import RLlib."""
