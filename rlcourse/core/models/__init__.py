"""The finite MDP, which serves both planning and sampling, and policies on it."""
