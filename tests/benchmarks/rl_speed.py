"""How fast the RL methods train on CUBE at budget 5, with one update on 512 samples for each 512 environment steps.

The floor is the time of the network passes alone, on the states of a real rollout, in the batches that training uses.

- JAFA and OL. Acting: the Q network on each decision's state. Rewards: the classifier on each state, for OL through
  its thinned networks. Targets: the target network on each sample's next state. Update: the Q network on each sample's
  state and next state; backward from the first's values and from the class logits of both.
- ODIN. Acting: the actor on each decision's state. Rewards: the classifier on each state. Targets: the critic on each
  decision's state. Update: the actor and the critic on each sample, forward and backward.

Only the update records gradients, and sums stand in for its losses. The floor leaves out the episodes, masking, replay,
losses, the optimiser, the target network's averaging, validation and building the algorithm. The measured time has all
of them. Neither has the imports of RLlib and torch's optimisers, which a process makes once. The floor is timed just
before and just after the training, since a shared machine's speed drifts.
"""

import time
from statistics import harmonic_mean

import torch

from afaray.methods.fitting import Fitted, train_stage
from afaray.methods.jafa import Jafa
from afaray.methods.odin_mb import OdinMb
from afaray.methods.odin_mf import OdinMf
from afaray.methods.ol import Ol
from afaray.methods.ol_mask import OlMask
from afaray.methods.state import pack
from afaray.problem import Budget
from afaray.rl.algorithm import BATCHES_PER_ROLLOUT
from afaray.rl.environment import Environment
from afaray.shards import Shards
from tests.problems import built_in, training_data

STEPS_PER_SECOND = {Jafa: 8000, OdinMf: 3500, OdinMb: 3500, Ol: 2000, OlMask: 2000}
BUDGET = Budget(5.0)
BATCH_SIZE = 512
FLOOR_SECONDS = 1.5


def q_learning_passes(method, agent, rollout, batches):
    states, following = rollout.states, rollout.states[rollout.following]
    pairs = [(states[index], following[index]) for index in batches]

    def passes():
        with torch.no_grad():
            for step in rollout.steps:
                agent.estimates(states[step])
            if isinstance(method, Ol):
                agent.classifier.confidence(states, method.settings.dropout_samples)
            else:
                agent.classifier(states[:, :-1])
        for now, after in pairs:
            with torch.no_grad():
                agent.estimates(after)  # the target network has the agent's shape
            (values, logits), (_, next_logits) = agent.estimates(now), agent.estimates(after)
            (values.sum() + logits.sum() + next_logits.sum()).backward()
            agent.zero_grad()

    return passes


def ppo_passes(_, agent, rollout, batches):
    states = rollout.states
    inputs = states[:, : agent.encoder.n_inputs].contiguous()
    # A dense layer's time does not depend on its inputs' values.
    critic_inputs = torch.rand(len(rollout), agent.critic[0].in_features)
    pairs = [(states[index], critic_inputs[index]) for index in batches]

    def passes():
        with torch.no_grad():
            for step in rollout.steps:
                agent.classifier(inputs[step])
                agent.actor(states[step])
            agent.classifier(inputs[len(rollout) :])
            agent.critic(critic_inputs)
        for for_actor, for_critic in pairs:
            (agent.actor(for_actor).sum() + agent.critic(for_critic).sum()).backward()
            agent.zero_grad()

    return passes


def needed_passes(fitted, rows):
    """A call that makes the passes of one rollout and its updates, and the number of environment steps in those."""
    method, generator = fitted.method, torch.Generator().manual_seed(0)
    agent = method.trained_agent(fitted.context(BUDGET)).requires_grad_()
    environment = Environment(fitted.problem, rows, BUDGET, agent, generator, method.settings.noise)
    rollout = environment.sample(BATCHES_PER_ROLLOUT * BATCH_SIZE, agent.greedy)
    batches = torch.randint(len(rollout), (BATCHES_PER_ROLLOUT, BATCH_SIZE), generator=generator)
    passes = ppo_passes if isinstance(method, OdinMf) else q_learning_passes
    return passes(method, agent, rollout, batches), len(rollout)


def steps_per_second(passes, n_steps):
    passes()
    start, n_calls = time.process_time(), 0
    while (seconds := time.process_time() - start) < FLOOR_SECONDS:
        passes()
        n_calls += 1
    return n_calls * n_steps / seconds


def measure_method(cls):
    method, rows = cls(batch_size=BATCH_SIZE, reuse=1), training_data(built_in("cube"))
    start = time.process_time()
    pretrained = {need.name: pack(train_stage(need, rows, Budget(), {}, Shards())[0]) for need in method.needs()}
    pretraining = time.process_time() - start

    # One update makes all the imports, and gives an agent whose episodes are as long as a trained one's.
    state, _ = train_stage(cls(steps=1), rows, BUDGET, pretrained, Shards())
    work = needed_passes(Fitted(method, rows.problem, rows.seed, pretrained, pack(state)), rows.train)

    before = steps_per_second(*work)
    start = time.process_time()
    _, notes = train_stage(method, rows, BUDGET, pretrained, Shards())
    training = time.process_time() - start
    floor = harmonic_mean([before, steps_per_second(*work)])
    speed = notes.curves["environment_steps"][-1][1] / training
    return [
        (f"{cls.name}: environment steps per CPU-second", f"at least {STEPS_PER_SECOND[cls]:,}", f"{speed:,.0f}"),
        (f"{cls.name}: the same at the floor", "", f"{floor:,.0f}"),
        (f"{cls.name}: time over the floor's", "at most 2.5", f"{floor / speed:.2f}"),
        (f"{cls.name}: CPU-seconds to pretrain and train", "under 60", f"{pretraining + training:.1f}"),
    ]


def measure():
    return [line for cls in STEPS_PER_SECOND for line in measure_method(cls)]


GOALS = {"rl": measure}
