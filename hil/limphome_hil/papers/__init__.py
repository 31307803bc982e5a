"""The two papers' experiments, run again with our default planner beside them."""
