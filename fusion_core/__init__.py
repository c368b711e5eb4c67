"""What at least two of the other packages share: rules, models, scenarios, messages and logs."""
