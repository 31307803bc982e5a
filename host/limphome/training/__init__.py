"""Neuroevolution: tasks, their fitness, and training that can be stopped and resumed."""
