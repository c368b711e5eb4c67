"""An operator's side of a running fleet: its status, and live interventions."""
