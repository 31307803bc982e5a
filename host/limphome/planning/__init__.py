"""Policies, costs, optimizers, allocation and the receding horizon."""
