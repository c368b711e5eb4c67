"""New runs made from known evidence, with no broker: counterfactual replays, and imports."""
