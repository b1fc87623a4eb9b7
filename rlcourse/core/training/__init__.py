"""What all learners share: the training driver, the episode loop, ε-greedy choice and results."""
