import numpy as np

RIGHT = {
    "expected_reward": [
        lambda probs, rewards: probs @ rewards,
        lambda probs, rewards: sum(p * r for p, r in zip(probs, rewards, strict=True)),
        lambda probs, rewards: np.average(rewards, weights=probs),
    ]
}
