"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) on the networks' inputs."""
