"""The sequence of steps, and the Prefect flow around it. Wiring only."""
