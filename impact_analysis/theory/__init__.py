"""Closed forms for the mean of the fused log-ratio λ = log μ(truth)/μ(θ), and for impact."""
